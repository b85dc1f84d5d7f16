"""What is known of a project and its domains, outside a search."""

from __future__ import annotations

from typing import Any

from pydantic import ConfigDict, Field

from hyperagents.commands.results.previews import SearchPrice, TaskCounts
from hyperagents.spec.cost import Cost, Spent
from hyperagents.spec.records import Record


class DomainInfo(Record):
    """It has the domain's other config keys too."""

    model_config = ConfigDict(extra="allow")

    name: str
    builtin: str | None
    harness: str | list[str] | None
    target: str | list[str] | None
    splits: list[str]
    tasks: TaskCounts
    task_files: list[str]
    made_of: str = Field(default="", exclude=True)  # its kind, or its harness
    problem: str | None = None  # why it cannot be read. Its counts are then 0.
    has_samples: bool = False  # whether its tasks are still the samples that we wrote


class ConfigChange(Record):
    """What an edit of the config has done."""

    changed: list[str]  # keys
    notes: list[str]


class BrowsedTask(Record):
    key: str  # of the task as its file has it
    question_id: str
    role: str  # learn, select, sealed, gates, dropped or "left out"
    input: str
    expected: str | None  # with any correction
    written: str | None  # as its file has it
    others: dict[str, Any]  # its other keys
    is_drafted: bool  # a model wrote its label
    decision: str | None  # the user's: approved, corrected or dropped


class TaskPage(Record):
    domain: str
    total: int
    hidden: int  # sealed tasks, until they are opened
    to_review: int  # drafted tasks on which the user has not decided
    can_correct: bool
    has_more: bool  # on later pages
    tasks: list[BrowsedTask]


class CheckedTask(Record):
    question_id: str
    score: float
    output: str
    feedback: str = ""


class DomainCheck(Record):
    domain: str
    problems: list[str]
    notes: list[str]
    tasks: list[CheckedTask]
    cost: Cost
    seconds: float
    request: dict[str, Any] | None = None  # the first that went to a model, exactly
    log: str = ""  # all that its programs printed


class CheckResult(Record):
    ok: bool
    domains: list[DomainCheck]


class Finding(Record):
    check: str
    message: str
    is_fatal: bool = False  # whether a run would be wasted


class TasksNeeded(Record):
    gain: float
    tasks: int  # in each domain, to show that gain


class Use(Record):
    """What a project's transcripts show of one target. For instructions, that is every session."""

    times: int
    tokens: int
    usd: float  # at API prices, for the models that have one


class Diagnosis(Record):
    """A figure is none where it was not measured."""

    targets: list[str]
    domains: list[str] = Field(default_factory=list)
    worth_it: bool | None = None
    fitness: float | None = None
    headroom: float | None = None
    noise: float | None = None
    blank: float | None = None  # the fitness of a blank prompt
    detectable_gain: float | None = None
    tasks_needed: TasksNeeded | None = None
    use: Use | None = None
    spent: Spent | None = None
    price: SearchPrice | None = None
    models: dict[str, str | None] = Field(default_factory=dict)
    billed: dict[str, str] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)


class AddedTasks(Record):
    domain: str
    file: str | None
    added: int
    notes: list[str]
    usd: float | None


class MinedTask(Record):
    input: str
    report: str


class MinedTasks(Record):
    agent: str
    tasks: list[MinedTask]
    calls: list[dict[str, Any]] = Field(default_factory=list)  # for a hook, whole tasks
