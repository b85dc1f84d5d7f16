"""The plan of a comparison: every cell runs every task in turn, then judges see pairs of the outputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from random import Random

from hyperagents.evaluation.tracker import BatchLimits, TrialRequest, TrialTracker
from hyperagents.spec.cells import Entrant, Matrix
from hyperagents.spec.events import BaseEvent, Exhausted, Finished, Resumed, Started
from hyperagents.spec.jobs import Judgement
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.scores import Outcome, all_scored
from hyperagents.spec.tasks import Splits


class ComparisonPlan:
    def __init__(
        self,
        matrix: Matrix,
        batch_limits: Mapping[str, BatchLimits],
        splits: Mapping[str, Splits],
        judged: Collection[str],
        judges: int,
    ) -> None:
        """`judged` names the domains that have judges."""
        self.matrix = matrix
        self.judged = judged
        self.judges = judges
        self.tasks = {name: splits[name].by_key for name in splits}
        self.gates = {name: [task.key for task in own.gates] for name, own in splits.items() if own.gates}
        self.evidence = TrialTracker(batch_limits, ["compare"])
        self.opinions: dict[tuple[str, ...], float] = {}
        self.exhausted = False
        self._jobs: dict[int, Judgement] = {}
        self._asked: set[tuple[str, ...]] = set()
        self._questions: list[Judgement] | None = None
        self._rounds = [
            [TrialRequest(own.cell.key, name, keys, "compare", repeat, cell=own.cell) for own in matrix.entrants]
            for repeat in range(matrix.repeats)
            for name, keys in (*matrix.tasks.items(), *self.gates.items())
        ]

    def ask(self, rng: Random) -> Step:
        if self.exhausted:
            return Signal.DONE
        rounds = [[want for want in wants if want.variant not in self.evidence.failures] for wants in self._rounds]
        if self._questions is None and (trial := self.evidence.in_turn(rounds)):
            return trial
        waiting = (question for question in self._questions or () if question.about not in self._asked)
        return next(waiting, Signal.WAIT if self._jobs or self._questions is None else Signal.DONE)

    def tell(self, event: BaseEvent) -> None:
        self.evidence.tell(event)
        match event:
            case Started(job=Judgement() as job):
                self._jobs[event.id] = job
                self._asked.add(job.about)
            case Exhausted():
                self.exhausted = True
                self._jobs = {}
                self._asked = set(self.opinions)
            case Resumed():  # perhaps with a higher cap
                self.exhausted = False
            case Finished() if done := self._jobs.pop(event.id, None):
                if event.result.opinion is not None:
                    self.opinions[done.about] = event.result.opinion
        if isinstance(event, Finished) and self._questions is None and self.evidence.idle and self._is_run():
            self._questions = self._to_judge()

    def runs(self, entrant: Entrant, domain: str, key: str) -> list[Outcome]:
        found = (self.evidence.results(entrant.cell.key, domain, repeat) for repeat in range(self.matrix.repeats))
        return [own[key] for own in found if key in own]

    def share_declined(self, entrant: Entrant) -> float:
        """Of its pairs that were put to a judge."""
        asked = [about for about in self._asked if about[0] == entrant.name]
        return sum(about not in self.opinions for about in asked) / max(1, len(asked))

    @property
    def standing(self) -> list[Entrant]:
        """Those that could be scored."""
        return [own for own in self.matrix.entrants if own.cell.key not in self.evidence.failures]

    def _is_run(self) -> bool:
        failed = self.evidence.failures
        return all(self.evidence.has(w for w in wants if w.variant not in failed) for wants in reversed(self._rounds))

    def _to_judge(self) -> list[Judgement]:
        """Each judge sees another run of each task, in both orders. Equal outputs tie without being shown."""
        questions = []
        incumbent = self.matrix.entrants[0]
        for name in self.judged:
            for key in self.matrix.tasks.get(name, ()):
                for judge in range(self.judges):
                    for rival in self.standing[1:] if incumbent in self.standing else ():
                        old, new = (
                            self.runs(own, name, key)[judge % self.matrix.repeats] for own in (incumbent, rival)
                        )
                        orders = {"first": [new, old], "second": [old, new]}
                        questions += [
                            Judgement(
                                domain=name, task=key, shown=shown, about=(rival.name, name, key, str(judge), place)
                            )
                            for place, shown in orders.items()
                            if all_scored(old, new) and (old.output, old.output_blob) != (new.output, new.output_blob)
                        ]
                    for number, label in enumerate(self.tasks[name][key].data.get("labels") or []):
                        shown = [Outcome(score=float(label["passed"]), output=label["output"])]
                        questions.append(
                            Judgement(
                                domain=name, task=key, shown=shown, about=("", name, key, str(judge), str(number))
                            )
                        )
        return questions
