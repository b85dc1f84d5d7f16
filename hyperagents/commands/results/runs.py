"""Where a run stands."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from hyperagents.commands.results.previews import Skipped
from hyperagents.spec.cells import Choice
from hyperagents.spec.cost import Spent
from hyperagents.spec.events import Cause
from hyperagents.spec.figures import Figures
from hyperagents.spec.jobs import Remark
from hyperagents.spec.records import Record
from hyperagents.spec.scores import Gain, Proof, Scores


class BaselineScores(Record):
    """Empty until it has been scored."""

    fitness: float | None = None
    domains: dict[str, float] = Field(default_factory=dict)
    split: str | None = None
    tasks: int = 0
    measures: dict[str, dict[str, float]] = Field(default_factory=dict)
    confusion: dict[str, dict[str, dict[str, int]]] = Field(default_factory=dict)
    commit: str | None = None


class BestScores(BaselineScores):
    generation: int = 0


class SearchStop(Record):
    stopped: Cause
    reason: str


class OutsideChanges(Record):
    """What changed in the repository, outside the targets, while the run went on."""

    changed: list[str]
    committed: list[str]
    your_commits: list[str]
    our_commits: list[str]
    agents_added: list[str]
    agents_removed: list[str]


class RunReport(Record):
    """What the result of any run that spends has."""

    run_id: str
    spent: Spent
    review: list[Remark]
    seam: OutsideChanges | None
    warnings: list[str]


class _Resumable(RunReport):
    status: str  # queued, running, paused, interrupted, failed or finished
    targets: list[str]
    verdict: str | None
    reasons: list[str]
    promoted_branch: str | None
    billed: dict[str, str]


class SearchSummary(_Resumable):
    baseline: BaselineScores
    best: BestScores
    gain: Gain | None
    level: float | None
    cumulative_risk: float | None
    more_tasks: int | None
    unproven_branch: str | None = None  # of a finalist that was neither proven nor ruled out
    proof: Proof | None = None
    search: SearchStop | None


class SearchStatus(SearchSummary):
    command: str
    started: float
    decision: str | None  # the user's
    stale: list[str]
    revision: str | None  # what a run of `evaluate` scored, if not the files on disk. `baseline` has its scores.
    purpose: str = ""  # what it was for, in a line
    follows: str | None = None  # the run whose finalist it tests further, whole or in part


class ComparisonSummary(Figures, _Resumable):
    date: str
    decision: Choice | None
    is_capped: bool
    evidence: str
    repeats: int
    task_runs: int
    judge: str | None


class ComparisonStatus(ComparisonSummary):
    command: str
    started: float
    purpose: str = ""


class DamagedRun(Record):
    """One whose journal cannot be read."""

    run_id: str
    status: Literal["failed"] = "failed"
    reasons: list[str]


RunStatus = SearchStatus | ComparisonStatus


class BatchSummary(Record):
    """Several runs under one cap."""

    runs: list[SearchSummary | ComparisonSummary]
    skipped: list[Skipped]
    spent: Spent


class FlakyTask(Record):
    domain: str
    question_id: str


class Evaluation(Scores, RunReport):
    revision: str | None
    repeats: int
    flaky: list[FlakyTask]


class VoteMethod(Record):
    method: str
    select: float
    sealed: float | None
    gain: Gain | None  # on sealed tasks, over the best member alone
    runs_a_task: int
    usd: float | None


class EnsembleResult(Record):
    run_id: str
    spent: Spent
    warnings: list[str]
    members: list[int]  # generations, the best first
    weights: dict[str, list[float]]
    methods: list[VoteMethod]
    chosen: str
