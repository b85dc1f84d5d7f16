"""What a run may still spend. It is rebuilt from the journal, so a resumed run keeps its cap."""

from __future__ import annotations

import contextlib
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from hyperagents.errors import Unscored
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Checkpoint, Ended, Failed, Finished, Held, Resumed, Sized, Started
from hyperagents.spec.jobs import Job, JobResult, ProposalJob, RewriteJob, Trial
from hyperagents.spec.options import Options
from hyperagents.spec.spending import Spending

PROPOSER = "the proposer"  # no domain's name has a space
DEFAULT_CAP_USD = 10.0
_SLACK = 1e-9
_GROWTH = 1.5  # the finalist may cost more to run than the average variant did
Units = Mapping[str, int]  # by payer: a domain's task runs, or the proposer's proposals


@dataclass(frozen=True)
class BudgetLimits:
    bounds: Mapping[str, float] = field(default_factory=dict)  # by payer, the most that the user says one unit costs
    verdict: Units = field(default_factory=dict)  # kept back
    least: Units = field(default_factory=dict)  # the smallest run that is a search
    review_usd: float = 0.0  # kept back too
    free_operators: Collection[str] = ()  # whose proposals say nothing of what the others cost
    proposal_runs: int = 0  # task runs that a proposal may make for itself


@dataclass
class _Rate:
    """Dollars for one unit."""

    bound: float | None = None
    usd: float = 0.0
    units: int = 0
    largest: float = 0.0
    priced: bool = False

    @property
    def is_known(self) -> bool:
        return self.bound is not None or self.largest > 0

    @property
    def most(self) -> float:
        return max(self.bound or 0.0, self.largest)

    @property
    def likely(self) -> float:
        return min(self.largest, _GROWTH * self.usd / self.units) if self.units else self.most


def payer_of(job: Job) -> tuple[str, int]:
    if isinstance(job, Trial) and not job.given:
        return job.domain, len(job.tasks)
    return (PROPOSER, 1) if isinstance(job, ProposalJob | RewriteJob) else (f"the {job.kind}", 0)


class Budget:
    """A job reserves its declared bound, or else the most that one like it has cost.

    Within a job, each model call is held at its own upper bound.
    """

    def __init__(self, options: Options, limits: BudgetLimits) -> None:
        self._options = options
        self._limits = limits
        self._verdict = limits.verdict
        self._cap = math.inf if options.max_cost_usd is None else options.max_cost_usd + _SLACK
        self._spending = Spending()
        self._rates = defaultdict(_Rate, {payer: _Rate(bound) for payer, bound in limits.bounds.items()})
        self._jobs: dict[int, Job] = {}
        self._calls: dict[int, float] = defaultdict(float)  # by open job: its finished calls' costs, and its holds
        self._holds = Counter[int]()
        self._waiting = Counter[int]()
        self._largest_hold = 0.0
        self._has_proposed = False
        self._changed = threading.Condition()

    def tell(self, event: BaseEvent) -> None:
        with self._changed:
            if not isinstance(event, Checkpoint):  # which may lack a hold that is on its way to the journal
                self._spending.tell(event)
            match event:
                case Started():
                    self._jobs[event.id] = event.job
                    self._has_proposed |= isinstance(event.job, ProposalJob)
                case Sized():
                    self._verdict = event.kept_back
                case Failed():
                    self._settle(event.id, event.cost, typical=False)
                case Finished():
                    self._settle(
                        event.id,
                        event.result.cost,
                        typical=not (event.result.failure or event.result.operator in self._limits.free_operators),
                    )
                case Ended() | Resumed():
                    self._jobs.clear()
                    self._calls.clear()
            self._changed.notify_all()

    def reservation(self, job: Job) -> Cost:
        name, units = payer_of(job)
        rate = self._rates[name]
        count = {"task_runs" if isinstance(job, Trial) else "proposals": units}
        if isinstance(job, ProposalJob):
            count["task_runs"] = self._limits.proposal_runs
        return Cost(usd=rate.most * units, unpriced=0 if rate.is_known or rate.priced else units, **count)

    def charged(self, number: int, result: JobResult) -> JobResult:
        """The result with its full cost: what it did not report is charged at the rate that it reserved."""
        name, units = payer_of(self._jobs[number])
        cost = result.cost
        rate = self._rates[name]
        warnings = list(result.warnings)
        key = "max_proposal_cost_usd" if name == PROPOSER else "max_task_cost_usd"
        if rate.bound is not None and cost.usd - cost.assumed_usd > rate.bound * units + _SLACK:
            warnings.append(f'{name} cost more than its "{key}", so the cap is not hard for it.')
        unpriced = cost.unpriced - (result.trial_cost.unpriced if result.trial_cost else 0)
        if unpriced and rate.is_known:
            more = rate.most * unpriced
            cost += Cost(usd=more, assumed_usd=more, unpriced=-unpriced)
        return result.model_copy(update={"cost": cost, "warnings": warnings})

    def admits(self, job: Job) -> Literal["yes", "wait", "no"]:
        """A job waits while others are open, since they may cost less than they reserved, or show what one costs."""
        with self._changed:
            name, units = payer_of(job)
            rate = self._rates[name]
            untried = self._cap < math.inf and units and rate.bound is None and not rate.units
            if self._waiting.total() or (untried and any(payer_of(job)[0] == name for job in self._jobs.values())):
                return "wait"
            if self._fits(job):
                return "yes"
            return "wait" if self._jobs else "no"

    def trimmed(self, job: Job) -> Job:
        """As much of a batch as the cap has room for. A loose bound may leave room for few tasks at a time."""
        if isinstance(job, Trial) and not job.as_block and self._rates[job.domain].bound is not None:
            with self._changed:
                parts = (job.model_copy(update={"tasks": job.tasks[:size]}) for size in range(len(job.tasks), 0, -1))
                return next(filter(self._fits, parts), job)
        return job

    def hold(self, number: int, usd: float) -> Held | None:
        """Waits while another call or job could free some room. Returns what the journal must be told, if anything."""
        with self._changed:
            self._waiting[number] += 1
            try:
                while not self._has_room(number, usd):
                    if not self._holds.total() and all(self._waiting[other] for other in self._jobs):
                        raise Unscored("budget", f"a model call could cost ${usd:.4f}, which the cap has no room for")
                    self._changed.wait()
            finally:
                self._waiting[number] -= 1
            if usd:  # one of nothing frees no room when it ends, so no call should wait for it
                self._holds[number] += 1
            self._calls[number] += usd
            if self._calls[number] <= self._spending.open[number].usd:
                return None
            self._spending.tell(held := Held(id=number, usd=self._calls[number]))
            return held

    @contextlib.contextmanager
    def queued(self, number: int) -> Iterator[None]:
        """While the job waits for another, it can free no room, so no call should wait for it."""
        with self._changed:
            self._waiting[number] += 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._waiting[number] -= 1

    def release(self, number: int, held: float, usd: float) -> None:
        with self._changed:
            if held:
                self._holds[number] -= 1
            self._calls[number] += usd - held
            self._changed.notify_all()

    def lose(self, number: int) -> None:
        """The job will never settle, so no call should wait for it. Its reservation stands."""
        with self._changed:
            del self._jobs[number]
            self._changed.notify_all()

    @property
    def least_usd(self) -> float:
        """What the smallest search would cost, at the average prices so far."""
        rates = ((self._rates[name], units) for name, units in self._limits.least.items())
        return sum(rate.usd / rate.units * units for rate, units in rates if rate.units)

    @property
    def usd_a_run(self) -> float | None:
        """What a task run has cost on average. None if that is unknown."""
        rates = [rate for name, rate in self._rates.items() if name != PROPOSER and rate.units]
        if not rates or not all(rate.priced for rate in rates):
            return None
        return sum(rate.usd for rate in rates) / sum(rate.units for rate in rates)

    def _fits(self, job: Job) -> bool:
        reserved = self.reservation(job)
        options = self._options
        spending = self._spending
        later: list[Units] = [job.then_runs] if isinstance(job, ProposalJob) else []
        if not job.final:
            later.append(self._verdict)
        runs = reserved.task_runs + sum(sum(units.values()) for units in later)
        usd = spending.committed("usd") + reserved.usd + sum(map(self._price, later)) + self._headroom(job)
        hopeless = not self._has_proposed and self.least_usd - spending.spent.saved_usd > self._cap
        return (
            usd <= self._cap
            and not hopeless
            and spending.committed("task_runs") + runs <= (options.max_task_runs or math.inf)
            and (
                not reserved.unpriced
                or spending.committed("unpriced") + runs <= (options.max_unpriced_runs or math.inf)
            )
        )

    def _has_room(self, number: int, usd: float) -> bool:
        if not (job := self._jobs.get(number)):
            raise Unscored("cancelled", "the run was interrupted")
        if isinstance(job, Trial):
            self._largest_hold = max(self._largest_hold, usd)
        more = self._calls[number] + usd - self._spending.open[number].usd
        kept = 0.0 if job.final else self._price(self._verdict) + self._headroom(job)
        return more <= 0 or self._spending.committed("usd") + more + kept <= self._cap

    def _headroom(self, job: Job) -> float:
        """The verdict's last call must find room for its bound, and not only for its likely cost."""
        if job.final or not self._verdict:
            return 0.0
        rates = [self._rates[name] for name in self._verdict]
        return self._limits.review_usd + max(
            [self._largest_hold, *(rate.most - rate.likely for rate in rates if rate.bound is not None)]
        )

    def _price(self, units: Units) -> float:
        return sum(self._rates[name].likely * count for name, count in units.items())

    def _settle(self, number: int, cost: Cost, typical: bool) -> None:
        self._calls.pop(number, None)
        if job := self._jobs.pop(number, None):
            name, units = payer_of(job)
            rate = self._rates[name]
            usd = cost.usual_usd + cost.saved_usd
            if isinstance(job, Trial):
                units = cost.task_runs or units
            if units and ((typical and not cost.cached) or (usd and not cost.assumed_usd)):
                rate.usd += usd
                rate.units += units
                rate.largest = max(rate.largest, usd / units)
                rate.priced = rate.priced or not cost.unpriced


@dataclass(frozen=True)
class JobAccount:
    """One job's way to the budget, for its meter."""

    budget: Budget
    number: int
    note: Callable[[Held], None]

    def hold(self, usd: float) -> None:
        if held := self.budget.hold(self.number, usd):
            try:
                self.note(held)
            except BaseException:
                self.settle(usd, 0.0)
                raise

    def settle(self, held: float, usd: float) -> None:
        self.budget.release(self.number, held, usd)
