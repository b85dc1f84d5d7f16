"""Jobs and their results. A change here is a change of the journal format."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from hyperagents.errors import FailureKind
from hyperagents.spec.cells import Cell
from hyperagents.spec.cost import Cost
from hyperagents.spec.records import Record
from hyperagents.spec.scores import Outcome

Purpose = Literal["learn", "staged", "full", "gate", "verdict", "evaluate", "compare", "control"]
COMBINE = "combine"  # the operator of a mix that the search made itself


class Failure(Record):
    """Why a job gave no result."""

    kind: FailureKind
    message: str


class Trial(Record):
    """A job that runs one cell on some tasks of one domain."""

    kind: Literal["trial"] = "trial"
    cell: Cell
    domain: str
    tasks: list[str]
    purpose: Purpose
    repeat: int = 0
    as_block: bool = False
    final: bool = False  # paid from the verdict's share of the budget
    given: dict[str, Outcome] | None = None  # by task, an output that is only to be scored


class ExampleRef(Record):
    """A task, by its key, and its outcome, to be shown to the proposer."""

    domain: str
    task: str
    outcome: Outcome


class ProposalJob(Record):
    """A job that asks for a changed version of a parent."""

    kind: Literal["proposal"] = "proposal"
    generation: int
    parent: int
    variant: str  # the parent's
    operators: list[str]  # the first that has anything to offer is used
    examples: list[ExampleRef]
    tried: list[str]  # what was tried before, and how it ended
    memory: str = ""  # the proposer's own notes, as it last wrote them
    seen: list[str]  # variants that must not be proposed again
    then_runs: dict[str, int]  # task runs, by domain, without which the proposal would be wasted
    seed: int
    hunks: list[str] = Field(default_factory=list)  # the parent's, in a pooled search
    final: Literal[False] = False
    mutator: str | None = None  # the version of the mutator that is to make it, if not the run's first
    model: str | None = None  # if not the proposer's usual one


class Credit(Record):
    """What came of one proposal, for the mutator to learn from."""

    version: int  # of the mutator that made it
    summary: str
    before: str
    after: str | None  # none if it was refused
    gain: float | None  # as the search estimates it. None if it was refused or dropped.
    reason: str = ""  # for that


class RewriteJob(Record):
    """A job in which a version of the mutator rewrites itself."""

    kind: Literal["rewrite"] = "rewrite"
    version: int  # the new one's number
    parent: int
    variant: str  # the parent's
    credits: list[Credit]
    seen: list[str]
    seed: int
    final: Literal[False] = False


class CheckJob(Record):
    """A run of the bar's `check` command."""

    kind: Literal["check"] = "check"
    variant: str
    final: bool = False


class Probe(Record):
    """Shows that a role works, before the baseline is paid for."""

    kind: Literal["probe"] = "probe"
    role: str
    final: Literal[False] = False


class Judgement(Record):
    """One judge's opinion: of two outputs, whether the first is better; of one, whether it passes."""

    kind: Literal["judgement"] = "judgement"
    domain: str
    task: str
    shown: list[Outcome]
    about: tuple[str, ...]  # for the plan that asks. The judge never sees it.
    final: Literal[False] = False


class Inspection(Record):
    """One reviewer's reading of a change."""

    kind: Literal["inspection"] = "inspection"
    reviewer: str
    before: str
    variant: str
    final: Literal[True] = True


class Remark(Record):
    """A problem that reviewers found in a change, with the words that it is about."""

    reviewers: list[str]
    quote: str
    problem: str
    blocking: bool


Job = Annotated[
    Trial | ProposalJob | RewriteJob | CheckJob | Probe | Judgement | Inspection, Field(discriminator="kind")
]


class JobResult(Record):
    """What any job returns. Each kind of job fills in its own fields."""

    cost: Cost = Cost()
    seconds: float = 0.0
    failure: Failure | None = None
    outcomes: dict[str, Outcome] = Field(default_factory=dict)  # a trial's, by task key
    variant: str | None = None  # a proposal's
    operator: str | None = None
    summary: str = ""
    memory: str | None = None  # the proposer's notes, if it rewrote them
    transcript: str | None = None  # a proposal's or a rewrite's, as a blob
    trial_cost: Cost | None = None  # the part of a proposal's cost that went to trying it on tasks
    refusal: str | None = None  # why a proposal was refused, or a check failed
    opinion: float | None = None  # a judgement's
    remarks: list[Remark] = Field(default_factory=list)  # an inspection's
    warnings: list[str] = Field(default_factory=list)
