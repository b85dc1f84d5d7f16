"""What happened in a run, job by job and task by task."""

from __future__ import annotations

from typing import Any

from hyperagents.commands.results.reviews import MadeFile
from hyperagents.spec.archive import Entry
from hyperagents.spec.cost import Spent
from hyperagents.spec.jobs import Failure
from hyperagents.spec.records import Record
from hyperagents.spec.transcript import Transcript


class JobInfo(Record):
    id: int
    what: str  # in a few words
    generation: int | None  # of the variant that it ran or made
    status: str  # running, done, failed or lost
    failures: list[Failure]  # of each attempt that gave no result
    spent: Spent
    seconds: float
    is_sealed: bool


class JobList(Record):
    run_id: str
    total: int
    has_more: bool  # on later pages
    jobs: list[JobInfo]


class TaskOutput(Record):
    domain: str
    task: str  # its key
    question_id: str
    generation: int | None
    score: float | None  # none if it was left out
    output: str
    feedback: str
    trace: str
    files: list[MadeFile]


class JobDetail(JobInfo):
    is_hidden: bool  # while it is of sealed tasks that have not been opened. The next three are then empty.
    log: str
    outputs: list[TaskOutput]
    transcript: Transcript


class VariantDetail(Record):
    run_id: str
    entry: Entry
    fate: str
    patch: str  # from what it was made from
    transcript: Transcript
    mutator: int | None  # the version that made it
    jobs: list[JobInfo]


class GridRow(Record):
    domain: str
    task: str
    question_id: str
    input: str
    scores: list[float | None]  # for each generation


class Grid(Record):
    """Tasks that are not sealed, by variants. Those on which the variants differ come first."""

    run_id: str
    generations: list[int]
    total: int
    has_more: bool  # on later pages
    rows: list[GridRow]


class TaskOutputs(Record):
    run_id: str
    domain: str
    task: str
    question_id: str
    input: str
    expected: str | None
    others: dict[str, Any]  # its other keys, such as a coding task's `setup` and `verify`
    outputs: list[TaskOutput]  # one for each generation that ran it
