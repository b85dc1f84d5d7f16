"""What outlives a run: uses of sealed tasks, their results, and the user's reviews. All worktrees share it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from pathlib import Path

from filelock import FileLock

from hyperagents.spec.events import BaseEvent, Claimed
from hyperagents.spec.ledger_events import Learned, LedgerEvent, Reviewed, SealedScored, SealedUsed
from hyperagents.spec.scores import Outcome, Pair, SequentialTest
from hyperagents.spec.targets import overlap
from hyperagents.store.journal import Journal
from hyperagents.store.looks import Looks

FORMAT = 1  # worktrees on older releases share the file


class Ledger:
    """The repository's `ledger.jsonl`. Each write holds its lock, since several runs may be going at once."""

    def __init__(self, folder: Path) -> None:
        self._journal: Journal[BaseEvent] = Journal(folder / "ledger.jsonl", LedgerEvent, FORMAT)

    def claim(
        self, use: SealedUsed, generation: int, continuable: Collection[str] = (), after: str | None = None
    ) -> Claimed:
        """Record the use, and say what has been tried on these tasks before. Claiming again changes nothing.

        It goes on with the same finalist's sequential test if every task of that is among the `continuable` keys. That
        is the test of the run `after`, or else the last one under the same conditions.
        """
        with self._locked():
            events = self._journal.read()
            looks = Looks(events)
            if not looks.use_by(use.run_id):
                test = looks.open_test(after or looks.last_like(use))
                if test and all(pair.task in continuable for pair in test.pairs):
                    use = use.model_copy(update={"continues": test.runs[0]})
                if use.alpha:
                    rank = Looks([*events, use]).claim(use.run_id, generation).rank
                    use = use.model_copy(update={"level": use.alpha / rank})
                self._journal.append(use)
        return Looks(self._journal.read()).claim(use.run_id, generation)

    def open_test(self, run_id: str) -> SequentialTest | None:
        """Where the sequential test that this run took part in stands now, if a run could go on with it."""
        return Looks(self._journal.read()).open_test(run_id)

    def record_scores(self, run_id: str, results: Sequence[Pair] | SequentialTest, *, passed: bool) -> None:
        """Record a verdict's results, without their outputs, feedback or traces."""
        if isinstance(results, SequentialTest):
            test = results.model_copy(update={"pairs": _bare(results.pairs)})
            self._record_once(SealedScored(run_id=run_id, pairs=[], test=test, passed=passed))
        else:
            self._record_once(SealedScored(run_id=run_id, pairs=_bare(results), passed=passed))

    def record_review(self, review: Reviewed) -> None:
        with self._locked():
            self._journal.append(review)

    def record_lessons(self, lessons: Learned) -> None:
        self._record_once(lessons)

    def reviews(self, targets: Sequence[str] | None = None) -> list[Reviewed]:
        """The user's reviews, oldest first. With `targets`, only those of runs that shared one of them."""
        return [
            event
            for event in self._journal.only("reviewed")
            if isinstance(event, Reviewed) and (not targets or overlap(targets, event.targets))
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

    def any_opened(self, targets: Sequence[str]) -> bool:
        return self.first_opened(targets) < math.inf

    def lessons(self, targets: Sequence[str]) -> list[Learned]:
        """What earlier searches on these targets learned, oldest first."""
        return [
            event
            for event in self._journal.only("learned")
            if isinstance(event, Learned) and overlap(targets, event.targets)
        ]

    def _locked(self) -> FileLock:
        self._journal.path.parent.mkdir(exist_ok=True)
        return FileLock(self._journal.path.with_suffix(".lock"))

    def _record_once(self, event: SealedScored | Learned) -> None:
        """Append the event, unless its run already has one of that kind."""
        with self._locked():
            events = self._journal.only(event.event)
            if not any(isinstance(earlier, type(event)) and earlier.run_id == event.run_id for earlier in events):
                self._journal.append(event)


def _bare(pairs: Sequence[Pair]) -> list[Pair]:
    def bare(runs: list[Outcome]) -> list[Outcome]:
        return [run.model_copy(update={"output": "", "output_blob": None, "feedback": "", "trace": ""}) for run in runs]

    return [
        pair.model_copy(update={"baseline": bare(pair.baseline), "finalist": bare(pair.finalist)}) for pair in pairs
    ]
