"""What each hunk does to the cost of a task, where the goal is a cheaper prompt: a ridge regression on log dollars."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

LEAST_CHANGE = 0.05  # in the logarithm. Less than this is left to the hunk's length.
ERRORS = 3.0  # standard errors, by which an effect must be clear
_RIDGE = 0.1


class CostModel:
    """log(dollars) = task + the effects of the hunks present."""

    def __init__(self) -> None:
        self._by_task: dict[int, list[tuple[frozenset[str], float]]] = defaultdict(list)
        self._fitted: tuple[tuple[str, ...], dict[str, float]] | None = None

    def observe(self, mix: frozenset[str], task: int, usd: float | None) -> None:
        if usd:
            self._by_task[task].append((mix, math.log(usd)))
            self._fitted = None

    def factors(self, hunks: Sequence[str]) -> dict[str, float]:
        """For each hunk that clearly changes a task's cost, what it multiplies that by."""
        if not self._fitted or self._fitted[0] != tuple(hunks):
            self._fitted = tuple(hunks), self._fit(hunks)
        return self._fitted[1]

    def _fit(self, hunks: Sequence[str]) -> dict[str, float]:
        groups = [results for results in self._by_task.values() if len(results) > 1]
        if not groups or not hunks:
            return {}
        # Each task's own cost drops out when its results are centred.
        blocks = (np.array([[*(name in mix for name in hunks), cost] for mix, cost in results]) for results in groups)
        table = np.vstack([block - block.mean(axis=0) for block in blocks])
        present = table[:, :-1]
        costs = table[:, -1]
        gram = present.T @ present + _RIDGE * np.eye(len(hunks))
        effects = np.linalg.solve(gram, present.T @ costs)
        freedom = len(costs) - len(groups) - np.linalg.matrix_rank(present)
        if freedom < 1:
            return {}
        noise = np.sum((costs - present @ effects) ** 2) / freedom
        # Each error is given the other hunks, so two that have only run together share an effect and do not hide it.
        least = np.maximum(LEAST_CHANGE, ERRORS * np.sqrt(noise / gram.diagonal()))
        return {
            name: math.exp(effect) for name, effect, bar in zip(hunks, effects, least, strict=True) if abs(effect) > bar
        }
