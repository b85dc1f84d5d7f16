"""Calls of a harness that seem to have swallowed a fault. Twenty empty answers from one call are one event."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping

from hyperagents.spec.events import BaseEvent, Failed, Finished, Started
from hyperagents.spec.jobs import Trial
from hyperagents.spec.scores import Outcome

RETRIES = 2
LEAST_ALIKE = 5  # tasks with one wrong answer, for their call to be suspect
_Run = tuple[str, str, int, str]  # variant, domain, repeat and task


class SuspectCalls:
    """Finds the verdict's calls in which every task scored 0 with the same answer, so that they can be made again.

    An empty answer is suspect in any domain that reports answers. Another is, unless it is all that the prompt ever
    says. Both sides are treated alike, so the test stays fair.
    """

    def __init__(self, never_scored: Collection[tuple[str, str]]) -> None:
        """`never_scored` has each variant and domain with nothing but failures in the earlier runs of this test."""
        self._never_scored = never_scored
        self.repeated = 0  # calls
        self._trials: dict[int, Trial] = {}
        self._alike: list[tuple[Trial, Mapping[str, Outcome]]] = []  # the calls that have not been made again
        self._retries = Counter[_Run]()
        self._has_answered: set[tuple[str, str]] = set()  # by variant and domain, as is the next
        self._has_scored: set[tuple[str, str]] = set()
        # By variant, domain and answer: those that filled a call of the search, or every retry of a call.
        self._habits: set[tuple[str, str, str]] = set()

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Started(job=Trial() as trial):
                self._trials[event.id] = trial
            case Failed():
                self._trials |= {number: part for number, part in event.parts.items() if isinstance(part, Trial)}
            case Finished() if event.id in self._trials:
                self._take(self._trials.pop(event.id), event.result.outcomes)

    def take_for_retry(self) -> list[Trial]:
        """The suspect calls that should now be made again."""
        due = [call for call in self._alike if self._is_suspect(*call) and self._may_retry(call[0])]
        self._alike = [call for call in self._alike if call not in due]
        for trial, _ in due:
            self._retries.update(_runs_of(trial))
        self.repeated += len(due)
        return [trial for trial, _ in due]

    def lost(self) -> set[_Run]:
        """The runs of empty calls that must not count. Those of a prompt that never answers at all do."""
        lost = set()
        for trial, outcomes in self._alike:
            is_doubtful = self._may_retry(trial) or (trial.cell.variant, trial.domain) in self._has_answered
            if is_doubtful and _is_empty(outcomes) and self._is_suspect(trial, outcomes):
                lost.update(_runs_of(trial))
        return lost

    def _take(self, trial: Trial, outcomes: Mapping[str, Outcome]) -> None:
        side = trial.cell.variant, trial.domain
        if not _is_empty(outcomes):
            self._has_answered.add(side)
        if any(outcome.score > 0 for outcome in outcomes.values()):
            self._has_scored.add(side)
            return
        answers = {outcome.output.strip() for outcome in outcomes.values()}
        if len(answers) != 1 or len(outcomes) == 1 or any(outcome.left_out for outcome in outcomes.values()):
            return
        if trial.purpose == "verdict":
            self._alike.append((trial, outcomes))
        if trial.purpose != "verdict" or not self._may_retry(trial):
            self._habits.add((*side, answers.pop()))

    def _is_suspect(self, trial: Trial, outcomes: Mapping[str, Outcome]) -> bool:
        if _is_empty(outcomes):
            return any(domain == trial.domain for _, domain in self._has_answered)
        side = trial.cell.variant, trial.domain
        answer = next(iter(outcomes.values())).output.strip()
        is_usual = side in self._never_scored or (*side, answer) in self._habits
        return len(outcomes) >= LEAST_ALIKE and (side in self._has_scored or not is_usual)

    def _may_retry(self, trial: Trial) -> bool:
        return all(self._retries[run] < RETRIES for run in _runs_of(trial))


def _is_empty(outcomes: Mapping[str, Outcome]) -> bool:
    return not any(outcome.output.strip() for outcome in outcomes.values())


def _runs_of(trial: Trial) -> list[_Run]:
    return [(trial.cell.variant, trial.domain, trial.repeat, key) for key in trial.tasks]
