"""Who should make the next proposal: a bandit over the mutator's versions, the operators and the models.

One Bayesian linear model explains each proposal's gain. A version starts from its parent's worth, so a child's results
count for its whole line. Gains shrink as a search goes on, whoever proposes, so the model has a term for that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

# Priors, in standard deviations of one proposal's measured gain.
_ARM_SPREAD = 0.5  # between two operators, two models, or a version and its parent
_REWRITE_MEAN = 0.25  # what a rewrite is first taken to add, so that a new version is tried
_REWRITE_SPREAD = 0.25  # how far rewrites as a whole may be from that
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Arm:
    operator: str
    model: str | None = None
    line: tuple[int, ...] = ()  # the mutator's version and its ancestors. Empty for an operator that reads none.


@dataclass(frozen=True)
class Pull:
    """One proposal whose fate is known."""

    arm: Arm
    gain: float
    usd: float


class Bandit:
    def __init__(self, arms: Sequence[Arm], pulls: Sequence[Pull], testing_usd: float) -> None:
        """`pulls` are in the order in which they were made. `testing_usd` is what testing any proposal costs."""
        self._arms = arms
        self._pulls = pulls
        self._testing_usd = testing_usd
        self._traits = list(
            dict.fromkeys(trait for arm in (*arms, *(pull.arm for pull in pulls)) for trait in _traits(arm))
        )
        gains = np.array([pull.gain for pull in pulls])
        noise = max(float(gains.std()) if len(pulls) > 1 else 0.0, _LEAST_NOISE)
        times = np.linspace(-1, 1, len(pulls))
        width = 3 + len(self._traits)
        rows = np.array([self._row(pull.arm, time) for pull, time in zip(pulls, times, strict=True)]).reshape(-1, width)
        prior = np.zeros(width)
        prior[0] = gains.mean() if pulls else noise
        prior[2] = _REWRITE_MEAN * noise
        spreads = np.array([2.0, 1.0, _REWRITE_SPREAD, *(_ARM_SPREAD for _ in self._traits)])
        covariance = np.linalg.inv(rows.T @ rows + np.diag(spreads**-2))
        self._mean = prior + covariance @ rows.T @ (gains - rows @ prior)
        self._root = noise * np.linalg.cholesky(covariance)

    def choose(self, seed: int) -> Arm:
        """By Thompson sampling: the arm with the most gain for the dollar, in one draw from what is believed."""
        gains = self._gains(self._draw(seed))
        return max(self._arms, key=lambda arm: (max(gains[arm], 0.0) / self._usd(arm), gains[arm]))

    def version_to_rewrite(self, seed: int) -> int:
        """The one whose clade, which is itself and its descendants, has the most gain in one draw."""
        gains = self._gains(self._draw(seed))
        return max(self._versions, key=lambda version: fmean(gains[arm] for arm in self._arms if version in arm.line))

    def best_version(self) -> int:
        """Of those that have made a proposal, the one that is believed to gain most."""
        gains = self._gains(self._mean)
        tried = {pull.arm.line[0] for pull in self._pulls if pull.arm.line}
        worth = {version: fmean(gains[arm] for arm in self._arms if arm.line[:1] == (version,)) for version in tried}
        return max(sorted(worth), key=worth.__getitem__, default=0)

    @property
    def _versions(self) -> list[int]:
        return sorted({arm.line[0] for arm in self._arms if arm.line})

    def _draw(self, seed: int) -> NDArray[np.float64]:
        draw: NDArray[np.float64] = self._mean + self._root @ np.random.default_rng(seed).standard_normal(
            len(self._mean)
        )
        return draw

    def _gains(self, weights: NDArray[np.float64]) -> dict[Arm, float]:
        return {arm: float(np.array(self._row(arm, 0.0)) @ weights) for arm in self._arms}

    def _row(self, arm: Arm, time: float) -> list[float]:
        traits = _traits(arm)
        return [1.0, time, max(0, len(arm.line) - 1), *(float(trait in traits) for trait in self._traits)]

    def _usd(self, arm: Arm) -> float:
        """What one of its proposals costs to make and test. An arm that has made none is taken to be the cheapest."""
        alike = [pull.usd for pull in self._pulls if (pull.arm.operator, pull.arm.model) == (arm.operator, arm.model)]
        making = fmean(alike) if alike else min((pull.usd for pull in self._pulls), default=0.0)
        dearest = max((pull.usd for pull in self._pulls), default=0.0)
        return making + (self._testing_usd or dearest or 1.0)  # tasks take time, even where they take no money


def _traits(arm: Arm) -> list[tuple[str, object]]:
    return [("operator", arm.operator), ("model", arm.model), *(("version", version) for version in arm.line[:-1])]
