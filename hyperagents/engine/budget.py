"""What a run has spent and may still spend. It is rebuilt from the journal, so a resumed run keeps its cap."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hyperagents.errors import Unscored
from hyperagents.events import Ended, Failed, Finished, Resumed, Sized, Stamped, Started
from hyperagents.records import Cost, Job, Options, Proposal, Trial

PROPOSER = "the proposer"  # no domain's name has a space
_SLACK = 1e-9
_GROWTH = 1.5  # the finalist may cost more to run than the average variant did


@dataclass
class _Rate:
    """Dollars for one task run of a domain, or for one proposal."""

    usd: float = 0.0
    units: int = 0
    largest: float = 0.0
    priced: bool = False

    @property
    def likely(self) -> float:
        return min(self.largest, _GROWTH * self.usd / self.units) if self.units else 0.0


def _payer(job: Job) -> tuple[str, int]:
    if isinstance(job, Trial):
        return job.domain, len(job.tasks)
    return (PROPOSER, 1) if isinstance(job, Proposal) else ("the check", 0)


class Budget:
    """A job reserves the most that one like it has cost. Within a job, each model call is held at its upper bound."""

    def __init__(self, options: Options, verdict_runs: Mapping[str, int]) -> None:
        self.spent = Cost()
        self._max_usd, self._max_runs, self._verdict_runs = options.max_cost_usd, options.max_task_runs, verdict_runs
        self._rates: dict[str, _Rate] = defaultdict(_Rate)
        self._open: dict[int, Started] = {}
        self._metered: dict[int, float] = defaultdict(float)  # what open jobs' finished calls have cost
        self._held = self._largest_hold = 0.0
        self._changed = threading.Condition()

    def tell(self, event: Stamped) -> None:
        with self._changed:
            match event:
                case Started():
                    self._open[event.id] = event
                case Sized():
                    self._verdict_runs = event.kept_back
                case Failed():
                    self._settle(event.id, event.cost, typical=False)
                case Finished():
                    self._settle(event.id, event.result.cost, typical=not event.result.failure)
                case Ended() | Resumed():  # nobody knows what a lost job spent
                    for number, started in list(self._open.items()):
                        self._settle(number, started.reserved, typical=False)
            self._changed.notify_all()

    def reservation(self, job: Job) -> Cost:
        name, units = _payer(job)
        rate = self._rates[name]
        count = {"task_runs" if isinstance(job, Trial) else "proposals": units}
        return Cost(usd=rate.largest * units, unpriced=0 if rate.priced else units, **count)

    def charge_for_failure(self, number: int, cost: Cost) -> Cost:
        """A job that failed before it could report its cost is charged what it reserved."""
        reserved = self._open[number].reserved
        if not cost.unpriced or reserved.unpriced:
            return cost
        return cost.model_copy(update={"usd": max(cost.usd, reserved.usd), "unpriced": 0})

    def admits(self, job: Job) -> Literal["yes", "wait", "no"]:
        """A job waits while others are open, since they may cost less than they reserved, or show what one costs."""
        with self._changed:
            name, units = _payer(job)
            untried = self._max_usd is not None and units and not self._rates[name].units
            if untried and any(_payer(started.job)[0] == name for started in self._open.values()):
                return "wait"
            later: list[Mapping[str, int]] = [job.then_runs] if isinstance(job, Proposal) else []
            later += [] if job.final else [self._verdict_runs]
            need = sum((started.reserved for started in self._open.values()), self.spent + self.reservation(job))
            runs = need.task_runs + sum(sum(runs.values()) for runs in later)
            usd = need.usd + sum(map(self._price, later))
            if (self._max_runs is None or runs <= self._max_runs) and (
                self._max_usd is None or usd <= self._max_usd + _SLACK
            ):
                return "yes"
            return "wait" if self._open else "no"

    def hold(self, number: int, usd: float) -> None:
        with self._changed:
            job = self._open[number].job
            if isinstance(job, Trial):
                self._largest_hold = max(self._largest_hold, usd)
            while self._max_usd is not None and usd:
                taken = self.spent.usd + self._metered[number]
                taken += sum(max(s.reserved.usd, self._metered[n]) for n, s in self._open.items() if n != number)
                if not job.final:  # the verdict's last call must find room for its bound too
                    taken += self._price(self._verdict_runs) + self._largest_hold * bool(self._verdict_runs)
                if taken + self._held + usd <= self._max_usd + _SLACK:
                    break
                if self._held < _SLACK:
                    raise Unscored("budget", f"a model call could cost ${usd:.4f}, which the cap has no room for")
                self._changed.wait()
            self._held += usd

    def release(self, number: int, held: float, usd: float) -> None:
        with self._changed:
            self._held -= held
            self._metered[number] += usd
            self._changed.notify_all()

    def price_of(self, runs: Mapping[str, int]) -> float:
        """What these task runs, by domain, are likely to cost, as far as is known yet."""
        with self._changed:
            return self._price(runs)

    def _price(self, runs: Mapping[str, int]) -> float:
        return sum(self._rates[name].likely * count for name, count in runs.items())

    def _settle(self, number: int, cost: Cost, typical: bool) -> None:
        self.spent += cost
        self._metered.pop(number, None)
        if started := self._open.pop(number, None):
            name, units = _payer(started.job)
            if units and (typical or cost.usd):
                rate = self._rates[name]
                rate.usd, rate.units = rate.usd + cost.usd, rate.units + units
                rate.largest, rate.priced = max(rate.largest, cost.usd / units), rate.priced or not cost.unpriced


@dataclass(frozen=True)
class JobAccount:
    """One job's way to the budget, for its meter."""

    budget: Budget
    number: int

    def hold(self, usd: float) -> None:
        self.budget.hold(self.number, usd)

    def settle(self, held: float, usd: float) -> None:
        self.budget.release(self.number, held, usd)
