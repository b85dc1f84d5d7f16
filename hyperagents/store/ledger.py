"""What outlives a run: uses of sealed tasks, their results, and the user's reviews. All worktrees share it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from hyperagents.spec.events import BaseEvent, Claimed
from hyperagents.spec.ledger_events import Learned, LedgerEvent, Reviewed, SealedScored, SealedUsed
from hyperagents.spec.scores import Outcome, Pair
from hyperagents.spec.targets import covers
from hyperagents.spec.variant import digest_of
from hyperagents.store.journal import Journal

FORMAT = 1  # worktrees on older releases share the file


class Ledger:
    """The repository's `ledger.jsonl`. Each write holds its lock, since several runs may be going at once."""

    def __init__(self, folder: Path) -> None:
        self._journal: Journal[BaseEvent] = Journal(folder / "ledger.jsonl", LedgerEvent, FORMAT)

    def claim(self, use: SealedUsed, generation: int) -> Claimed:
        """Record the use, and say what has been tried on these tasks before. Claiming again changes nothing.

        The same bytes under other conditions cannot be pooled, so they count as another finalist.
        """
        self._record_once(use)
        events = self._journal.read()
        clusters = set(use.clusters)
        uses = [event for event in events if isinstance(event, SealedUsed) and event.baseline == use.baseline]
        looks = {
            event.run_id: (event.finalist, digest_of(event.conditions))
            for event in uses
            if not clusters.isdisjoint(event.clusters)
        }
        same = {run_id for run_id, look in looks.items() if look == looks[use.run_id]} - {use.run_id}
        earlier = [
            pair for event in events if isinstance(event, SealedScored) and event.run_id in same for pair in event.pairs
        ]
        finalists = list(dict.fromkeys(looks.values()))
        rank = finalists.index(looks[use.run_id]) + 1
        return Claimed(generation=generation, rank=rank, finalists=len(finalists), earlier=earlier)

    def record_scores(self, run_id: str, pairs: Sequence[Pair]) -> None:
        """Record a verdict's results, without their outputs, feedback or traces."""

        def bare(runs: list[Outcome]) -> list[Outcome]:
            return [
                run.model_copy(update={"output": "", "output_blob": None, "feedback": "", "trace": ""}) for run in runs
            ]

        kept = [
            pair.model_copy(update={"baseline": bare(pair.baseline), "finalist": bare(pair.finalist)}) for pair in pairs
        ]
        self._record_once(SealedScored(run_id=run_id, pairs=kept))

    def record_review(self, review: Reviewed) -> None:
        with self._locked():
            self._journal.append(review)

    def record_lessons(self, lessons: Learned) -> None:
        self._record_once(lessons)

    def reviews(self, targets: Sequence[str] | None = None) -> list[Reviewed]:
        """The user's reviews, oldest first. With `targets`, only those of runs that shared one of them."""
        return [
            event
            for event in self._journal.read()
            if isinstance(event, Reviewed) and (not targets or _overlap(targets, event.targets))
        ]

    def decisions(self) -> dict[str, str]:
        """By run, the user's last decision."""
        return {
            review.run_id: review.decision for review in self.reviews() if review.decision not in ("noted", "opened")
        }

    def notes(self, targets: Sequence[str]) -> list[Reviewed]:
        """The reviews on these targets that have a note."""
        return [review for review in self.reviews(targets) if review.note]

    def was_opened(self, run_id: str) -> bool:
        """Whether this run's sealed tasks have been shown to the user."""
        return any(review.decision == "opened" and review.run_id == run_id for review in self.reviews())

    def first_opened(self, targets: Sequence[str]) -> float:
        """When sealed tasks were first shown, in any run on these targets."""
        return min((review.at for review in self.reviews(targets) if review.decision == "opened"), default=math.inf)

    def lessons(self, targets: Sequence[str]) -> list[Learned]:
        """What earlier searches on these targets learned, oldest first."""
        return [
            event for event in self._journal.read() if isinstance(event, Learned) and _overlap(targets, event.targets)
        ]

    def _locked(self) -> FileLock:
        self._journal.path.parent.mkdir(exist_ok=True)
        return FileLock(self._journal.path.with_suffix(".lock"))

    def _record_once(self, event: SealedUsed | SealedScored | Learned) -> None:
        """Append the event, unless its run already has one of that kind."""
        with self._locked():
            events = self._journal.read()
            if not any(isinstance(earlier, type(event)) and earlier.run_id == event.run_id for earlier in events):
                self._journal.append(event)


def _overlap(some: Sequence[str], others: Sequence[str]) -> bool:
    """Whether a target in one list is, or lies inside, a target in the other."""
    return any(covers(target, other) or covers(other, target) for target in some for other in others)
