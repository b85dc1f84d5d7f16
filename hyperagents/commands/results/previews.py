"""What a run would take, before anything is spent."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field

from hyperagents.spec.estimate import Estimate
from hyperagents.spec.figures import PlannedCell
from hyperagents.spec.options import Options
from hyperagents.spec.records import Record
from hyperagents.spec.tasks import Splits


class Rate(Record):
    """For one task run, or one proposal."""

    usd: float | None
    seconds: float | None
    source: Literal["measured", "tokens", "declared", "unknown"]
    least_usd: float = Field(default=0.0, exclude=True)  # it could hardly be cheaper than this


class SearchPrice(Record):
    """`usd` leaves out the `unpriced` roles. Either figure is none where too little is known."""

    usd: float | None
    seconds: int | None
    proposals: int
    unpriced: list[str]


class Forecast(SearchPrice):
    rates: dict[str, Rate]


class TaskCounts(Record):
    learn: int
    select: int
    sealed: int
    gates: int

    @classmethod
    def of(cls, splits: Splits, **more: object) -> Self:
        return cls.model_validate({role: len(tasks) for role, tasks in splits} | more)


class PlannedDomain(TaskCounts):
    model: str | None


class PlannedProposer(Record):
    model: str | None
    command: str | list[str] | None
    operators: list[str]
    other_models: list[str]
    has_mutator: bool
    self_improve: bool


class SearchPreview(Record):
    targets: list[str]
    domains: dict[str, PlannedDomain]
    proposer: PlannedProposer
    options: Options
    task_runs: Estimate
    estimate: Forecast
    judge: str | None
    billed: dict[str, str]
    cli_runs: int | None  # the most runs of Claude Code that a login would pay for
    warnings: list[str]
    terms: str  # changes if the run would be another


class ComparisonPreview(Record):
    targets: list[str]
    cells: list[PlannedCell]
    evidence: str
    tasks: int
    repeats: int
    judges: int
    task_runs: int
    judgements: int
    usd: float | None
    billed: dict[str, str]
    options: Options
    warnings: list[str]


class ConfirmationPreview(Record):
    """The most that `confirm` would take. A sequential test may stop sooner."""

    confirms: str  # the run whose finalist it tests
    tasks_done: int
    tasks_left: int
    task_runs: int
    usd: float | None
    options: Options
    billed: dict[str, str]
    warnings: list[str]
    terms: str  # changes if the run would be another


class Skipped(Record):
    """A target that a batch does not run."""

    targets: list[str]
    reason: str
    is_fault: bool  # it is none that a target is new, or unchanged


class BatchPreview(Record):
    """Several runs, and the caps that they share."""

    runs: list[SearchPreview | ComparisonPreview]
    skipped: list[Skipped]
    max_cost_usd: float | None
    max_task_runs: int | None
    terms: str = ""  # of searches
