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
    def __init__(self, folder: Path) -> None:
        self._journal: Journal[BaseEvent] = Journal(folder / "ledger.jsonl", LedgerEvent, FORMAT)

    def claim(self, use: SealedUsed, generation: int) -> Claimed:
        """Record the use, and say what has been tried on these tasks before. Claiming again changes nothing.

        The same bytes under other conditions cannot be pooled, so they count as another finalist.
        """
        self._record_once(use)
        events = self._journal.read()
        clusters = set(use.clusters)
        uses = [e for e in events if isinstance(e, SealedUsed) and e.baseline == use.baseline]
        looks = {e.run_id: (e.finalist, digest_of(e.conditions)) for e in uses if not clusters.isdisjoint(e.clusters)}
        same = {run_id for run_id, look in looks.items() if look == looks[use.run_id]} - {use.run_id}
        earlier = [pair for e in events if isinstance(e, SealedScored) and e.run_id in same for pair in e.pairs]
        finalists = list(dict.fromkeys(looks.values()))
        rank = finalists.index(looks[use.run_id]) + 1
        return Claimed(generation=generation, rank=rank, finalists=len(finalists), earlier=earlier)

    def record_scores(self, run_id: str, pairs: Sequence[Pair]) -> None:
        def bare(runs: list[Outcome]) -> list[Outcome]:
            return [
                run.model_copy(update={"output": "", "output_blob": None, "feedback": "", "trace": ""}) for run in runs
            ]

        kept = [p.model_copy(update={"baseline": bare(p.baseline), "finalist": bare(p.finalist)}) for p in pairs]
        self._record_once(SealedScored(run_id=run_id, pairs=kept))

    def record_review(self, review: Reviewed) -> None:
        with self._locked():
            self._journal.append(review)

    def record_lessons(self, lessons: Learned) -> None:
        self._record_once(lessons)

    def reviews(self, targets: Sequence[str] | None = None) -> list[Reviewed]:
        """Oldest first. With `targets`, only the reviews of runs that shared one of them."""
        return [
            e for e in self._journal.read() if isinstance(e, Reviewed) and (not targets or _share(targets, e.targets))
        ]

    def decisions(self) -> dict[str, str]:
        """By run, the last."""
        return {own.run_id: own.decision for own in self.reviews() if own.decision not in ("noted", "opened")}

    def notes(self, targets: Sequence[str]) -> list[Reviewed]:
        return [own for own in self.reviews(targets) if own.note]

    def was_opened(self, run_id: str) -> bool:
        return any(own.decision == "opened" and own.run_id == run_id for own in self.reviews())

    def first_opened(self, targets: Sequence[str]) -> float:
        """When sealed tasks were first shown, in any run on these targets."""
        return min((own.at for own in self.reviews(targets) if own.decision == "opened"), default=math.inf)

    def lessons(self, targets: Sequence[str]) -> list[Learned]:
        return [e for e in self._journal.read() if isinstance(e, Learned) and _share(targets, e.targets)]

    def _locked(self) -> FileLock:
        self._journal.path.parent.mkdir(exist_ok=True)
        return FileLock(self._journal.path.with_suffix(".lock"))

    def _record_once(self, event: SealedUsed | SealedScored | Learned) -> None:
        with self._locked():
            if not any(isinstance(e, type(event)) and e.run_id == event.run_id for e in self._journal.read()):
                self._journal.append(event)


def _share(some: Sequence[str], others: Sequence[str]) -> bool:
    return any(covers(a, b) or covers(b, a) for a in some for b in others)
