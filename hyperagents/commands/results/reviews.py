"""What a run changed, and what the user decided about it."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from hyperagents.commands.results.runs import SearchSummary
from hyperagents.spec.archive import Entry
from hyperagents.spec.events import ArmStanding
from hyperagents.spec.mutator import MutatorVersion
from hyperagents.spec.records import Record
from hyperagents.spec.scores import Gain, Scores


class MadeFile(Record):
    """A file that an agent made for a task."""

    name: str
    path: str  # of the copy that is kept, from the repository's root
    picture: str | None  # as a data URL, if it is a small one


class TaskChange(Record):
    domain: str
    question_id: str
    input: str
    before: float
    after: float
    output: str
    output_before: str
    files: list[MadeFile] = Field(default_factory=list)
    files_before: list[MadeFile] = Field(default_factory=list)


class Effect(Record):
    """What the search believed that one hunk adds to fitness, with a 95% interval."""

    id: str
    path: str
    old: str
    new: str
    generation: int
    mean: float
    low: float
    high: float
    fixed: list[str]  # tasks' ids
    broken: list[str]


class _Change(Record):
    generation: int
    chars: dict[Literal["before", "after"], int]
    usd: dict[Literal["before", "after"], float | None]  # for one task run
    is_sealed: bool
    counts: dict[Literal["fixed", "broken"], int]
    fixed: list[TaskChange]  # empty while sealed tasks are unopened, as is the next
    broken: list[TaskChange]
    stale: list[str]


class Diff(_Change):
    run_id: str
    verdict: str | None  # none for a variant that did not meet the baseline
    baseline: Scores | None
    best: Scores | None
    gain: Gain | None
    hunks: list[Effect]
    patch: str


class ShownHunk(Record):
    path: str
    line: int  # in the baseline, from 0
    old: str
    new: str
    above: str
    below: str
    effects: list[Effect]
    file: Literal["added", "deleted"] | None  # where the hunk is a whole file
    group: int  # the place of the first of the hunks that need each other. They are taken or left together.


class Evidence(_Change, SearchSummary):
    """All that the review page shows."""

    hunks: list[ShownHunk]
    applies: bool
    is_taken: bool
    decision: str | None
    notes: list[str]
    commit: str | None
    opened: bool
    pull_request: str | None  # the address of the last that was opened for it


class RecordedDecision(Record):
    run_id: str
    decision: str
    targets: list[str]
    commit: str | None
    note: str


class Accepted(RecordedDecision):
    stale: list[str]


class PullRequest(Record):
    """Its branch has been pushed. With no `url`, it has not been opened, and `problem` says why."""

    run_id: str
    remote: str
    branch: str
    base: str
    title: str
    body: str
    url: str | None
    problem: str | None


class Retest(Record):
    """Nothing was written. The chosen hunks go to a verdict of their own."""

    run_id: str
    decision: None = None
    retest: str  # the new run's id


class ArchiveListing(Record):
    run_id: str
    best: int
    variants: list[Entry]
    mutators: list[MutatorVersion] = Field(default_factory=list)
    best_mutator: int | None = None
    proposers: list[ArmStanding] = Field(default_factory=list)  # where they were chosen by their gains


class MutatorDiff(Record):
    run_id: str
    version: int
    folder: str
    patch: str  # from the version that the run began with


class AcceptedMutator(Record):
    run_id: str
    version: int
    folder: str
    changed: list[str]
    commit: str | None
