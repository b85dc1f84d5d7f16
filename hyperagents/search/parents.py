"""Which variant the next proposal starts from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.spec.options import ParentSelection


@dataclass(frozen=True)
class Parent:
    """What parent selection knows of one evaluated variant."""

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
            return [1.0 if place == places[-1] else 0.0 for place in places]
        case "best":
            best = max(places, key=lambda place: parents[place].fitness)
            return [1.0 if place == best else 0.0 for place in places]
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
    """For each parent on the Pareto front, the number of tasks on which none beats it. The others get 0."""
    tops = [max(column) for column in zip(*(parent.scores for parent in parents), strict=True)]
    counts = []
    for parent in parents:
        if any(_dominates(other, parent) for other in parents):
            counts.append(0.0)
        else:
            counts.append(float(sum(score == top for score, top in zip(parent.scores, tops, strict=True))))
    return counts


def _dominates(first: Parent, second: Parent) -> bool:
    """Whether the first is as good on every task, and better on some."""
    pairs = zip(first.scores, second.scores, strict=True)
    return first.scores != second.scores and all(ours >= theirs for ours, theirs in pairs)
