"""Counting the looks at sealed tasks that the ledger holds. Each is another chance to pass by luck."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from hyperagents.spec.events import BaseEvent, Claimed
from hyperagents.spec.ledger_events import Learned, Reviewed, SealedScored, SealedUsed
from hyperagents.spec.scores import SequentialTest
from hyperagents.spec.targets import overlap


class Looks:
    """The uses of sealed tasks, oldest first. Runs that go on with one sequential test are one look."""

    def __init__(self, events: Sequence[BaseEvent]) -> None:
        self._uses = {event.run_id: event for event in events if isinstance(event, SealedUsed)}
        self._scored = {event.run_id: event for event in events if isinstance(event, SealedScored)}
        # Older releases stored neither a use's targets nor whether it passed, but other events tell.
        self._targets = {event.run_id: event.targets for event in events if isinstance(event, Learned)}
        passed = {run_id for run_id, scored in self._scored.items() if scored.passed}
        for event in events:
            if isinstance(event, Reviewed) and event.decision == "accepted" and not event.unproven:
                passed.add(event.run_id)
        self._passed = {_test_of(use) for use in self._uses.values() if use.run_id in passed}

    def use_by(self, run_id: str) -> SealedUsed | None:
        return self._uses.get(run_id)

    def last_like(self, use: SealedUsed) -> str | None:
        """The last run that tested the same finalist against the same baseline, under the same conditions."""
        return next((other.run_id for other in reversed(self._uses.values()) if _is_like(other, use)), None)

    def open_test(self, run_id: str | None) -> SequentialTest | None:
        """None if the test's last run was abandoned: what that saw is not recorded, so the test cannot go on."""
        use = self._uses.get(run_id or "")
        return self._last_state(_test_of(use), list(self._uses.values())) if use else None

    def claim(self, run_id: str, generation: int) -> Claimed:
        use = self._uses[run_id]
        others = list(self._uses.values())
        before = others[: others.index(use)]
        tests = list(dict.fromkeys(_test_of(other) for other in others if self._counts_against(other, use)))
        test = self._last_state(use.continues, before) if use.continues else None
        rank = test.rank if test else tests.index(run_id) + 1
        alike = [other.run_id for other in before if _is_like(other, use) and other.run_id in self._scored]
        earlier = [pair for other in alike for pair in self._scored[other].pairs]
        return Claimed(
            generation=generation,
            rank=rank,
            finalists=max(rank, len(tests)),
            earlier=earlier,
            test=test,
            risk=self._risk(tests, use.alpha) if use.alpha else None,
        )

    def _risk(self, tests: Sequence[str], alpha: float) -> float:
        """The sum of these tests' levels. Older releases stored none, so theirs are worked out from `alpha`."""
        levels: dict[str, float] = defaultdict(float)
        for use in self._uses.values():
            levels[_test_of(use)] = max(levels[_test_of(use)], use.level or 0.0)
        return sum(levels[test] or alpha / rank for rank, test in enumerate(tests, start=1))

    def _last_state(self, test: str, uses: Sequence[SealedUsed]) -> SequentialTest | None:
        last = [use for use in uses if _test_of(use) == test][-1]
        return self._scored[last.run_id].test if last.run_id in self._scored else None

    def _counts_against(self, other: SealedUsed, use: SealedUsed) -> bool:
        """Whether the other was a look for the same target on any of the same tasks, whatever its baseline.

        One that passed no longer counts once the baseline has moved on. Either it was right, and so used up no risk, or
        the error that the levels guard against has already been made.
        """
        if set(use.clusters).isdisjoint(other.clusters):
            return False
        if other.baseline == use.baseline or (use.baseline_text and other.baseline_text == use.baseline_text):
            return True
        targets = other.targets or self._targets.get(other.run_id, [])
        return overlap(targets, use.targets) and _test_of(other) not in self._passed


def _test_of(use: SealedUsed) -> str:
    return use.continues or use.run_id


def _is_like(one: SealedUsed, other: SealedUsed) -> bool:
    return (one.baseline, one.finalist, one.conditions) == (other.baseline, other.finalist, other.conditions)
