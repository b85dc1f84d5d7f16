"""The `select` tasks on which a pooled search evaluates whole prompts: all of them or, under a tight cap, a few."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile

from hyperagents.evaluation.tracker import TrialRequest, TrialTracker, shuffled
from hyperagents.search.strategy import PERFECT, SearchContext

GROWTH = 5  # tasks, for as long as the baseline has passed them all


class EvaluationSample:
    """The first tasks of each domain, in the order that the seed gives. The baseline's evaluation fixes how many."""

    def __init__(self, context: SearchContext, tracker: TrialTracker) -> None:
        self._baseline = context.baseline
        self._tracker = tracker
        self._select = {name: shuffled(keys, context.options.seed) for name, keys in context.select.items()}
        self._sizes = {name: len(keys) for name, keys in self._select.items()}

    @property
    def size(self) -> int:
        return sum(self._sizes.values())

    @property
    def is_full(self) -> bool:
        """Whether it is all of `select`."""
        return self.size == sum(map(len, self._select.values()))

    def fix(self) -> None:
        """From now on, the sample is the tasks on which the baseline has been run."""
        self._sizes = self._run_on_baseline()

    def of_variant(self, variant: str) -> list[TrialRequest]:
        return self._requests(variant, self._sizes)

    def of_baseline(self, share: float) -> list[TrialRequest]:
        """At least this share of each domain. A baseline is not called perfect on a sample, so that goes on."""
        done = self._run_on_baseline()
        sizes = {name: max(done[name], math.ceil(share * len(keys) - 1e-6)) for name, keys in self._select.items()}
        requests = self._requests(self._baseline, sizes)
        if self._tracker.has(requests) and self._tracker.standing(requests, "select").fitness >= PERFECT:
            return self._requests(self._baseline, {name: size + GROWTH for name, size in sizes.items()})
        return requests

    def runs_missing(self, requests: Sequence[TrialRequest]) -> int:
        missing = 0
        for request in requests:
            done = self._tracker.results(request.variant, request.domain)
            missing += sum(key not in done for key in request.tasks)
        return missing

    def _run_on_baseline(self) -> dict[str, int]:
        """By domain, how many of the first tasks have a result."""
        counts = {}
        for name, keys in self._select.items():
            results = self._tracker.results(self._baseline, name)
            counts[name] = len(list(takewhile(results.__contains__, keys)))
        return counts

    def _requests(self, variant: str, sizes: Mapping[str, int]) -> list[TrialRequest]:
        return [TrialRequest(variant, name, keys[: sizes[name]], "full") for name, keys in self._select.items()]
