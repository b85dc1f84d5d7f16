"""What a run's journal holds, one event to a line."""

from __future__ import annotations

import time
from typing import Annotated, Any, Literal

from pydantic import Field

from hyperagents.spec.cells import Choice, Matrix
from hyperagents.spec.cost import Cost
from hyperagents.spec.figures import Figures
from hyperagents.spec.jobs import Failure, Job, JobResult, Remark
from hyperagents.spec.options import Options
from hyperagents.spec.records import Record
from hyperagents.spec.scores import HunkEffect, Pair, Scores, SequentialTest, Verdict

RunCommand = Literal["evolve", "evaluate", "compare", "ensemble", "doctor"]
# A resumed search works its hunks' ids out again. Another way needs another version, and the old way must stay.
# In 2, hunks of code that need each other share one id.
HUNK_IDS = 2

RESUMABLE = ("evolve", "compare")
Cause = Literal["generations", "budget", "perfect", "stall"]


class BaseEvent(Record):
    """One line of a journal or of the ledger."""

    at: float = 0.0  # seconds since the epoch, set by the journal


class UnknownEvent(BaseEvent):
    """Stands for an event that a newer release wrote."""

    event: str


class ScoredVersion(Record):
    """The git revision that a run of `evaluate` scores."""

    variant: str
    revision: str | None  # as the user named it. Older runs stored neither this nor the commit.
    commit: str | None


class RepoState(Record):
    """The user's repository, as a run found it."""

    head: str | None
    files: dict[str, str]  # the size and time of each that git could not tell us of later
    agents: list[str]


class RunStarted(BaseEvent):
    """A journal's first event. It holds all that is needed to resume the run."""

    event: Literal["run_started"] = "run_started"
    run_id: str
    command: RunCommand
    options: Options
    config: dict[str, Any]
    targets: list[str]
    baseline: str
    baseline_commit: str
    hosts: str  # blob: the files that hold string targets
    splits: dict[str, str]  # a blob for each domain of the run
    fingerprints: dict[str, str]
    conditions: dict[str, str]  # by domain, a digest of its scripts, their code and its model
    notes: list[str]
    memory: str  # the proposer's notes from the last run on these targets
    tried: list[str]  # what earlier searches on these targets tried, and how it went
    rejected: list[str]  # variants that the user has turned down
    warnings: list[str]
    matrix: Matrix | None = None  # a comparison's
    candidate: str | None = None  # goes straight to the verdict, with no search
    payers: dict[str, str] = Field(default_factory=dict)  # by role, who is billed
    surroundings: RepoState | None = None  # none where the repository is the run's own
    scored: ScoredVersion | None = None
    code: str | None = None  # a digest of the tracked files that its scripts may import, apart from the task files
    confirms: str | None = None  # the run whose finalist is the `candidate`
    retests: str | None = None  # the run of whose finalist the `candidate` is some hunks
    continues: str | None = None  # a run of the sequential test that this one goes on with
    sequential: bool = False  # whether its verdict may stop early. Otherwise, the verdict has a fixed size.
    hunk_ids: int = 1  # the version of the way in which they are worked out
    mutator: str | None = None  # a blob: the mutator's folder, where the run has one

    @property
    def date(self) -> str:
        return time.strftime("%Y-%m-%d", time.gmtime(self.at))


class Resumed(BaseEvent):
    """A new process has taken the run up again."""

    event: Literal["resumed"] = "resumed"
    options: Options
    warnings: list[str]


class Started(BaseEvent):
    """An attempt at a job. A retry has the same id."""

    event: Literal["started"] = "started"
    id: int
    job: Job
    reserved: Cost


class Held(BaseEvent):
    """Written before a model call that could take a job past its reservation. A lost job is charged this."""

    event: Literal["held"] = "held"
    id: int
    usd: float


class Failed(BaseEvent):
    """An attempt gave no result. The job stays open, unless it is replaced by `parts`."""

    event: Literal["failed"] = "failed"
    id: int
    failure: Failure
    cost: Cost
    parts: dict[int, Job] = Field(default_factory=dict)


class Finished(BaseEvent):
    """A job has its result."""

    event: Literal["finished"] = "finished"
    id: int
    result: JobResult


class Checkpoint(BaseEvent):
    """All that `status` needs of the jobs so far, so that it can pass over their events."""

    event: Literal["tally"] = "tally"
    spent: Cost
    open: dict[int, Cost]
    warnings: list[str]
    in_blocks: bool
    refused_call: str | None


class Exhausted(BaseEvent):
    """The search's share of the budget, or with `final` the whole, cannot pay for the next job. Open jobs end."""

    event: Literal["exhausted"] = "exhausted"
    final: bool


class Decision(BaseEvent):
    """An event that a plan asks for."""


class Proposed(Decision):
    """A new generation: a proposal that has come back, or a mix that the search made."""

    event: Literal["proposed"] = "proposed"
    generation: int
    parent: int
    variant: str | None  # none if the proposal was refused
    operator: str
    summary: str
    refusal: str | None = None
    hunks: list[str] = Field(default_factory=list)  # of a mix that the search made itself
    transcript: str | None = None  # a blob
    mutator: str | None = None  # the version that made it, where the run chooses
    model: str | None = None  # likewise


class MutatorProposed(Decision):
    """A new version of the mutator, which has rewritten itself."""

    event: Literal["mutator_proposed"] = "mutator_proposed"
    version: int
    parent: int
    variant: str | None  # none if it was refused
    summary: str
    refusal: str | None = None
    transcript: str | None = None


class ArmStanding(Record):
    """How the proposals of one version of the mutator, one operator or one model did."""

    kind: Literal["mutator", "operator", "model"]
    name: str
    proposals: int
    gain: float  # the mean of their estimated gains, in which one that was refused or did harm counts as 0
    usd: float | None  # for one proposal


class ArmsRanked(Decision):
    """What a search that chose its proposers by their gains had found when it ended."""

    event: Literal["arms_ranked"] = "arms_ranked"
    standings: list[ArmStanding]
    best: int  # the version of the mutator


class MutatorCommitted(BaseEvent):
    """A version of the mutator has been recorded as a commit on a branch."""

    event: Literal["mutator_committed"] = "mutator_committed"
    version: int
    branch: str
    commit: str


class Chosen(Decision):
    """A pooled search has chosen a mix, and a block of tasks to run it on."""

    event: Literal["chosen"] = "chosen"
    variant: str
    hunks: list[str]
    tasks: dict[str, list[str]]
    leader: list[str]  # the hunks of the mix that was thought best at the time
    believed: float  # what that mix was thought to gain


class StrategyNote(Decision):
    """Whatever a strategy must remember of its own choices. It is told the note again when its run resumes."""

    event: Literal["strategy_note"] = "strategy_note"
    strategy: str
    data: dict[str, Any]


class Sized(Decision):
    """How many runs a side the verdict will make of each sealed task, given how noisy the scores are."""

    event: Literal["sized"] = "sized"
    noise: dict[str, float]  # by domain, the variance of one task's score from run to run
    repeats: dict[str, int]
    kept_back: dict[str, int]  # task runs


class Dropped(Decision):
    """A generation goes no further, and has no full evaluation."""

    event: Literal["dropped"] = "dropped"
    generation: int
    stage: Literal["staged", "invalid", "budget", "pooled"]  # `pooled`: its hunks go on without it
    reason: str
    standing: Scores | None = None

    @property
    def joins_pool(self) -> bool:
        """Whether its hunks go on in a pooled search."""
        return self.stage == "pooled"


class Evaluated(Decision):
    """A generation has been scored in full."""

    event: Literal["evaluated"] = "evaluated"
    generation: int
    standing: Scores


class SearchEnded(Decision):
    """The search is over, and names its finalists."""

    event: Literal["search_ended"] = "search_ended"
    cause: Cause
    reason: str
    finalists: list[int]  # best first: the first to pass the gates meets the baseline
    tried: list[str] = Field(default_factory=list)
    memory: str = ""
    gains: dict[int, float] = Field(default_factory=dict)  # by finalist, as the search estimates them
    effects: dict[int, list[HunkEffect]] = Field(default_factory=dict)  # by finalist


class Screened(Decision):
    """A variant has been through the gates and the `check` command."""

    event: Literal["screened"] = "screened"
    variant: str
    failures: list[str]
    complete: bool = True  # false if the budget ran out first


class Judged(Decision):
    """The verdict is in."""

    event: Literal["judged"] = "judged"
    verdict: Verdict


class Inspected(Decision):
    """The review team has read a variant."""

    event: Literal["inspected"] = "inspected"
    variant: str
    remarks: list[Remark]
    complete: bool  # false if the budget ran out first, or a reviewer gave no review


class Compared(Decision):
    """A comparison has its decision and its figures."""

    event: Literal["compared"] = "compared"
    choice: Choice
    figures: Figures


class Claimed(BaseEvent):
    """The ledger's answer when the finalist came to the verdict."""

    event: Literal["claimed"] = "claimed"
    generation: int
    rank: int  # this is the k-th test on these tasks
    finalists: int  # how many there have been in all
    earlier: list[Pair]  # the same finalist's, which a test of fixed size pools
    test: SequentialTest | None = None  # the same finalist's, which a sequential test goes on with
    risk: float | None = None  # the sum of the levels of the tests that count


class Committed(BaseEvent):
    """A variant has been recorded as a commit on a branch."""

    event: Literal["committed"] = "committed"
    generation: int | None  # none for the run's result
    branch: str
    commit: str
    unproven: bool = False  # of a result that is no promotion


class RepoChanges(BaseEvent):
    """What has changed outside the targets since the run began."""

    event: Literal["seam"] = "seam"
    changed: list[str]  # on disk, and not by a commit
    committed: list[str]
    your_commits: list[str]
    our_commits: list[str]  # by a script that a run started, or by `accept`
    agents_added: list[str]
    agents_removed: list[str]


class Ended(BaseEvent):
    """The run's process has stopped, for good or until it is resumed."""

    event: Literal["ended"] = "ended"
    status: Literal["finished", "paused", "failed", "interrupted"]
    reason: str = ""


Event = Annotated[
    RunStarted
    | Resumed
    | Started
    | Held
    | Checkpoint
    | Failed
    | Finished
    | Exhausted
    | Proposed
    | MutatorProposed
    | ArmsRanked
    | MutatorCommitted
    | Chosen
    | StrategyNote
    | Sized
    | Dropped
    | Evaluated
    | SearchEnded
    | Screened
    | Judged
    | Inspected
    | Compared
    | Claimed
    | Committed
    | RepoChanges
    | Ended,
    Field(discriminator="event"),
]
GOING = ("queued", "running")
