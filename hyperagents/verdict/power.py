"""The smallest true gain that the verdict would promote four times in five. Pure.

It supposes a finalist that mends a share of the tasks outright, and is the baseline on the rest. One that also breaks
some tasks is harder to detect.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

from hyperagents.spec.config import Bar
from hyperagents.verdict.plan import KNOWN_RUNS
from hyperagents.verdict.stats import POWER

_OF_ONE_TASK = 0.83  # a known task must pass four of its five runs. At this rate, it does so four times in five.
_STEPS = 1000
_MOST_TASKS = 100_000


@dataclass(frozen=True)
class BaselineSpread:
    """One domain's baseline."""

    headroom: float  # the mean of 1 less the score
    squared: float  # the mean of its square
    noise: float  # the variance of one task's score from run to run
    units: int  # in the verdict
    known: bool

    @classmethod
    def of(cls, first: Sequence[float], second: Sequence[float], units: int, known: bool) -> BaselineSpread:
        """From two runs of the same tasks."""
        misses = [1 - score for score in (*first, *second)]
        noise = fmean((a - b) ** 2 / 2 for a, b in zip(first, second, strict=True))
        return cls(fmean(misses), fmean(miss**2 for miss in misses), noise, units, known)

    def variances(self, mended: float) -> tuple[float, float]:
        """Of the mean gain: as the test sees it, and as it really varies."""
        noise = (2 - mended) * self.noise
        if self.known:  # shuffling two sides of `r` runs that differ by d gives a variance of d * d / (2r - 1)
            between = mended * (self.squared - self.noise) / (2 * KNOWN_RUNS - 1)
            return (noise / KNOWN_RUNS + between) / self.units, noise / KNOWN_RUNS / self.units
        square = mended * (self.squared - self.noise) + noise
        return square / self.units, max(0.0, square - (mended * self.headroom) ** 2) / self.units


def detectable(domains: Sequence[BaselineSpread], bar: Bar) -> float | None:
    """None if even mending every task would not do."""
    passing = NormalDist().inv_cdf(1 - bar.alpha)
    sure = NormalDist().inv_cdf(POWER)
    headroom = fmean(own.headroom for own in domains)
    units = sum(own.units for own in domains)
    if not any(own.known for own in domains) and 0.5**units > bar.alpha:
        return None
    one_task = [own.squared / own.headroom / own.units for own in domains if own.known and own.headroom]
    least = _OF_ONE_TASK * min(one_task, default=0.0) / len(domains)
    for mended in (step / _STEPS for step in range(1, _STEPS + 1)):
        null, real = (
            math.sqrt(sum(own)) / len(domains) for own in zip(*(own.variances(mended) for own in domains), strict=True)
        )
        if headroom and mended * headroom >= max(bar.min_gain, least, passing * null) + sure * real:
            return mended * headroom
    return None


def sealed_for(gain: float, domains: Sequence[BaselineSpread], bar: Bar) -> int | None:
    """How many sealed tasks in each domain would detect this gain."""
    units = 20
    while units < _MOST_TASKS:
        if (found := detectable([replace(own, units=units, known=False) for own in domains], bar)) and found <= gain:
            return units
        units = math.ceil(units * 1.1)
    return None
