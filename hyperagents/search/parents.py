"""Which variant the next proposal starts from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.spec.options import ParentSelection


@dataclass(frozen=True)
class Parent:
    fitness: float
    children: int
    scores: Sequence[float]  # on each `select` task, in the same order for every parent


def weights(method: ParentSelection, parents: Sequence[Parent]) -> list[float]:
    """How likely each parent is to be chosen. They are given oldest first."""
    places = range(len(parents))
    match method:
        case "random":
            return [1.0] * len(parents)
        case "latest":
            return [float(place == places[-1]) for place in places]
        case "best":
            best = max(places, key=lambda place: parents[place].fitness)
            return [float(place == best) for place in places]
        case "pareto":
            return _tasks_led(parents)
    middle = fmean(sorted(parent.fitness for parent in parents)[-3:])
    by_score = [1 / (1 + math.exp(-10 * (parent.fitness - middle))) for parent in parents]
    if method == "score_prop":
        return by_score
    # Taking out the smallest penalty changes no ratio, and keeps the weights from all rounding to 0.
    penalties = [(parent.children / 8) ** 3 for parent in parents]
    return [weight * math.exp(min(penalties) - penalty) for weight, penalty in zip(by_score, penalties, strict=True)]


def _tasks_led(parents: Sequence[Parent]) -> list[float]:
    """For each parent that no other dominates, the number of tasks on which none beats it."""
    tops = [max(column) for column in zip(*(parent.scores for parent in parents), strict=True)]

    def dominates(a: Parent, b: Parent) -> bool:
        return a.scores != b.scores and all(x >= y for x, y in zip(a.scores, b.scores, strict=True))

    return [
        0.0
        if any(dominates(other, parent) for other in parents)
        else float(sum(score == top for score, top in zip(parent.scores, tops, strict=True)))
        for parent in parents
    ]
