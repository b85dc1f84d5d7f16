"""The plan of `ensemble`: several variants answer each task, and the domain scores the answers that they vote for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from statistics import fmean

from hyperagents.evaluation.tracker import BatchLimits, TrialRequest, TrialTracker
from hyperagents.spec.cells import Cell
from hyperagents.spec.events import BaseEvent, Exhausted
from hyperagents.spec.jobs import Purpose
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.scores import Outcome, Scores, all_scored

METHODS = ("best", "majority", "weighted")  # the cheapest first, which wins a tie


def vote(answers: Sequence[Outcome], weights: Sequence[float]) -> Outcome:
    """The answer that wins a weighted plurality vote.

    Case and spacing make no answer another, and an empty one has no vote. Of equals, the earlier member's wins.
    """
    names = [answer.output_blob or " ".join(answer.output.casefold().split()) for answer in answers]
    votes = defaultdict[str, float](float)
    for name, weight in zip(names, weights, strict=True):
        votes[name] += weight if name else -1
    return answers[names.index(max(votes, key=lambda name: round(votes[name], 9)))]


class VotePlan:
    """Runs every member on one split, then has the winning answers of each method scored.

    `weights` has each domain's, for the members in their order, the best first.
    """

    def __init__(
        self,
        batch_limits: Mapping[str, BatchLimits],
        tasks: Mapping[str, Sequence[str]],
        members: Sequence[str],
        weights: Mapping[str, Sequence[float]],
        purpose: Purpose,
    ) -> None:
        self.evidence = TrialTracker(batch_limits, [purpose])
        self._tasks = tasks
        self._members = members
        self._weights = weights
        self._runs = [TrialRequest(member, name, keys, purpose) for name, keys in tasks.items() for member in members]
        self._methods = {METHODS[0]: [request for request in self._runs if request.variant == members[0]]}
        for method in METHODS[1:]:
            cell = Cell(variant=members[0], vote=method)
            self._methods[method] = [
                TrialRequest(cell.key, name, keys, purpose, cell=cell) for name, keys in tasks.items()
            ]
        self.exhausted = False

    def ask(self, rng: Random) -> Step:
        votes = [request for requests in self._methods.values() for request in requests]
        if self.exhausted or self.evidence.failures or self.evidence.has([*self._runs, *votes]):
            return Signal.DONE
        if not self.evidence.has(self._runs):
            return self.evidence.next_trial(self._runs) or Signal.WAIT
        trial = self.evidence.next_trial(votes)
        if not trial:
            return Signal.WAIT
        weights = self._weights[trial.domain] if trial.cell.vote == "weighted" else [1.0] * len(self._members)
        answers = [self.evidence.results(member, trial.domain) for member in self._members]
        winners = {key: vote([outcomes[key] for outcomes in answers], weights) for key in trial.tasks}
        return trial.model_copy(update={"given": winners})

    def tell(self, event: BaseEvent) -> None:
        self.evidence.tell(event)
        if isinstance(event, Exhausted):
            self.exhausted = True

    def standing(self, method: str, split: str) -> Scores:
        """A method's scores, on the tasks that every member has a score for, so that all methods have the same."""
        requests = []
        for request in self._methods[method]:
            members = [self.evidence.results(member, request.domain) for member in self._members]
            scored = [key for key in request.tasks if all_scored(*(runs[key] for runs in members))]
            requests.append(replace(request, tasks=scored))
        return self.evidence.standing(requests, split)

    def scores(self, method: str, domain: str) -> Mapping[str, Outcome]:
        """A method's outcome on each task of a domain."""
        return self.evidence.results(self._methods[method][0].variant, domain)

    def usd(self, method: str) -> float | None:
        """What a method costs for one task, if every run reported its cost."""
        members = self._members[:1] if method == METHODS[0] else self._members
        costs = []
        for member in members:
            for name, keys in self._tasks.items():
                outcomes = self.evidence.results(member, name)
                costs += [outcomes[key].cost_usd for key in keys]
        return None if None in costs else len(members) * fmean(cost or 0.0 for cost in costs)
