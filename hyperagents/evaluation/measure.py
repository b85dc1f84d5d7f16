"""The plan that scores one variant on one split: `evaluate`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from random import Random

from hyperagents.evaluation.tracker import BatchLimits, TrialRequest, TrialTracker
from hyperagents.spec.events import BaseEvent, Evaluated, Exhausted
from hyperagents.spec.plan import Signal, Step


class MeasurePlan:
    """Runs the wanted trials, and then reports their scores in one `Evaluated` event."""

    def __init__(self, batch_limits: Mapping[str, BatchLimits], wants: Sequence[TrialRequest], split: str) -> None:
        self.evidence = TrialTracker(batch_limits, [wants[0].purpose])
        self._wants = wants
        self._split = split
        self._over = False

    @property
    def failure(self) -> str | None:
        """Why there will be no score, if a trial has failed for good."""
        return next((f"there is no score in {failure}" for failure in self.evidence.failures.values()), None)

    def flaky(self) -> list[tuple[str, str]]:
        """The domain and key of each task whose repeats disagree."""
        scores = defaultdict(set)
        for want in self._wants:
            for key, outcome in self.evidence.results(want.variant, want.domain, want.repeat).items():
                if not outcome.left_out:
                    scores[want.domain, key].add(outcome.score)
        return [task for task, seen in scores.items() if len(seen) > 1]

    def ask(self, rng: Random) -> Step:
        if self._over or self.failure:
            return Signal.DONE
        if self.evidence.has(self._wants):
            return Evaluated(generation=0, standing=self.evidence.standing(self._wants, self._split))
        return self.evidence.next_trial(self._wants) or Signal.WAIT

    def tell(self, event: BaseEvent) -> None:
        self.evidence.tell(event)
        if isinstance(event, Evaluated | Exhausted):
            self._over = True
