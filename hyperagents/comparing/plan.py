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
    """Collects the runs and the judges' opinions of a comparison. `Tables` turns them into a decision."""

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
        self.gates = {name: [task.key for task in splits[name].gates] for name in splits if splits[name].gates}
        self.evidence = TrialTracker(batch_limits, ["compare"])
        self.opinions: dict[tuple[str, ...], float] = {}  # by `Judgement.about`
        self.exhausted = False
        self._jobs: dict[int, Judgement] = {}
        self._asked: set[tuple[str, ...]] = set()
        self._questions: list[Judgement] | None = None
        self._rounds = [
            [
                TrialRequest(entrant.cell.key, name, keys, "compare", repeat, cell=entrant.cell)
                for entrant in matrix.entrants
            ]
            for repeat in range(matrix.repeats)
            for name, keys in (*matrix.tasks.items(), *self.gates.items())
        ]

    def ask(self, rng: Random) -> Step:
        if self.exhausted:
            return Signal.DONE
        rounds = [
            [request for request in requests if request.variant not in self.evidence.failures]
            for requests in self._rounds
        ]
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
            case Finished() if event.id in self._jobs:
                done = self._jobs.pop(event.id)
                if event.result.opinion is not None:
                    self.opinions[done.about] = event.result.opinion
        if isinstance(event, Finished) and self._questions is None and self.evidence.idle and self._is_run():
            self._questions = self._to_judge()

    def runs(self, entrant: Entrant, domain: str, key: str) -> list[Outcome]:
        """A cell's runs of one task so far."""
        repeats = (self.evidence.results(entrant.cell.key, domain, repeat) for repeat in range(self.matrix.repeats))
        return [outcomes[key] for outcomes in repeats if key in outcomes]

    def share_declined(self, entrant: Entrant) -> float:
        """Of a cell's pairs that were put to a judge, the share that got no opinion."""
        asked = [about for about in self._asked if about[0] == entrant.name]
        return sum(about not in self.opinions for about in asked) / max(1, len(asked))

    @property
    def scorable(self) -> list[Entrant]:
        """The entrants that could be scored."""
        return [entrant for entrant in self.matrix.entrants if entrant.cell.key not in self.evidence.failures]

    def _is_run(self) -> bool:
        """Whether every cell that can be scored has all its results."""
        failed = self.evidence.failures
        return all(
            self.evidence.has(request for request in requests if request.variant not in failed)
            for requests in reversed(self._rounds)
        )

    def _to_judge(self) -> list[Judgement]:
        """Every question for the judges."""
        incumbent = self.matrix.entrants[0]
        rivals = self.scorable[1:] if incumbent in self.scorable else []
        questions = []
        for name in self.judged:
            for key in self.matrix.tasks.get(name, ()):
                for judge in range(self.judges):
                    for rival in rivals:
                        questions += self._pair_questions(rival, name, key, judge)
                    questions += self._label_questions(name, key, judge)
        return questions

    def _pair_questions(self, rival: Entrant, domain: str, key: str, judge: int) -> list[Judgement]:
        """Ask whether the rival's output or the incumbent's is better.

        Each judge sees another run of each task, in both orders. Equal outputs tie without being shown.
        """
        repeat = judge % self.matrix.repeats
        old = self.runs(self.matrix.entrants[0], domain, key)[repeat]
        new = self.runs(rival, domain, key)[repeat]
        if not all_scored(old, new) or (old.output, old.output_blob) == (new.output, new.output_blob):
            return []
        orders = {"first": [new, old], "second": [old, new]}
        return [
            Judgement(domain=domain, task=key, shown=shown, about=(rival.name, domain, key, str(judge), place))
            for place, shown in orders.items()
        ]

    def _label_questions(self, domain: str, key: str, judge: int) -> list[Judgement]:
        """Ask whether each output that the user has labelled passes, to measure how far the judge agrees."""
        questions = []
        for number, label in enumerate(self.tasks[domain][key].data.get("labels") or []):
            shown = [Outcome(score=float(label["passed"]), output=label["output"])]
            about = ("", domain, key, str(judge), str(number))
            questions.append(Judgement(domain=domain, task=key, shown=shown, about=about))
        return questions
