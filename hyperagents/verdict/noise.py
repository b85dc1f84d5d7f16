"""The plan that sizes the verdict, by running the baseline twice on a few `select` tasks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from random import Random
from statistics import fmean

from hyperagents.evaluation.tracker import SEARCH, BatchLimits, TrialRequest, TrialTracker, shuffled
from hyperagents.spec.config import Bar
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Exhausted, Finished, Sized
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.scores import all_scored
from hyperagents.spec.tasks import Splits
from hyperagents.verdict.size import reserved_runs, verdict_runs

PROBE_TASKS = 20
MOST_REPEATS = 4
MOST_SHARE = 0.2  # of the run, for the verdict's planned runs
NOISE_ALLOWED = 2 / 3  # the standard error that noise alone may add to the gain, as a share of `min_gain`


class NoisePlan:
    """Measures the test-retest variance of the scores, and from it how often to repeat each sealed task.

    The first run is part of the baseline's evaluation. The second is bought only if the run could afford repeats.
    """

    def __init__(
        self,
        batch_limits: Mapping[str, BatchLimits],
        splits: Mapping[str, Splits],
        baseline: str,
        options: Options,
        bar: Bar,
        most_runs: float,
        *,
        is_sequential: bool,
    ) -> None:
        self._is_sequential = is_sequential
        self.result: Sized | None = None
        self._tracker = TrialTracker(batch_limits, SEARCH)
        self._splits = splits
        self._baseline = baseline
        self._options = options
        self._bar = bar
        self._most_runs = most_runs
        self._tasks = {
            name: shuffled([task.key for task in domain_splits.select], options.seed)
            for name, domain_splits in splits.items()
            if domain_splits.sealed
        }
        self._spent = Cost()
        self._has_result = False
        self._exhausted = False

    def ask(self, rng: Random) -> Step:
        if self.result:
            return Signal.DONE
        for repeat in range(2):
            requests = [
                TrialRequest(self._baseline, name, keys, "full", repeat, PROBE_TASKS)
                for name, keys in self._tasks.items()
            ]
            lacks_price = self._is_sequential and self._options.max_cost_usd and not self._has_result
            if self._exhausted or (self._affordable() < 2 and not lacks_price):
                return Sized(noise={}, repeats={}, kept_back=self._kept_back())
            if not self._tracker.has(requests):
                return self._tracker.next_trial(requests) or Signal.WAIT
        noise = {name: self._noise(name) for name in self._tasks}
        allowed = len(noise) * (NOISE_ALLOWED * max(self._bar.min_gain, 0.02)) ** 2
        needed = {name: 2 * noise[name] / len(self._splits[name].sealed) / allowed for name in noise}
        repeats = {name: max(1, min(math.ceil(count), self._affordable())) for name, count in needed.items()}
        return Sized(noise=noise, repeats=repeats, kept_back=verdict_runs(self._splits, repeats))

    def tell(self, event: BaseEvent) -> None:
        self._tracker.tell(event)
        if isinstance(event, Finished) and event.result.outcomes and not self.result:
            self._spent += event.result.cost
            self._has_result = True
        if isinstance(event, Exhausted):
            self._exhausted = True
        if isinstance(event, Sized):
            self.result = event

    def _kept_back(self) -> dict[str, int]:
        if self._is_sequential and not self._tracker.in_blocks:
            return reserved_runs(self._splits, self._capped_runs())
        return verdict_runs(self._splits)

    def _capped_runs(self) -> float:
        """The task runs that the caps could pay for."""
        runs = self._options.max_task_runs or math.inf
        cap = self._options.max_cost_usd
        if cap is not None and self._spent.usd_a_run:
            runs = min(runs, cap / self._spent.usd_a_run + 1e-6)
        return runs

    def _affordable(self) -> int:
        """How many repeats of the sealed tasks the verdict's share of the budget could pay for."""
        runs = min(self._most_runs, self._capped_runs())
        once = 2 * sum(len(domain_splits.sealed) for domain_splits in self._splits.values())
        return int(min(MOST_REPEATS, MOST_SHARE * runs / once + 1e-6)) if once else 0

    def _noise(self, name: str) -> float:
        """The variance of one task's score from run to run, in this domain."""
        first = self._tracker.results(self._baseline, name, 0)
        second = self._tracker.results(self._baseline, name, 1)
        keys = [key for key in self._tasks[name][:PROBE_TASKS] if all_scored(first[key], second[key])]
        return fmean([(first[key].score - second[key].score) ** 2 / 2 for key in keys] or [0.0])
