"""The smallest true gain that the verdict would promote four times in five. Pure.

This is a power analysis: the minimum detectable effect at 80% power, by a normal approximation.

It supposes a finalist that mends a share of the tasks outright, and is the baseline on the rest. One that also breaks
some tasks is harder to detect.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

from hyperagents.spec.config import Bar
from hyperagents.verdict.size import KNOWN_RUNS
from hyperagents.verdict.stats import POWER

_OF_ONE_TASK = 0.83  # a known task must pass four of its five runs. At this rate, it does so four times in five.
_STEPS = 1000
_MOST_TASKS = 100_000


@dataclass(frozen=True)
class BaselineSpread:
    """How one domain's baseline scores vary, between tasks and from run to run."""

    headroom: float  # the mean of 1 less the score
    squared: float  # the mean of its square
    noise: float  # the variance of one task's score from run to run
    units: int  # in the verdict
    known: bool

    @classmethod
    def of(cls, first: Sequence[float], second: Sequence[float], units: int, known: bool) -> BaselineSpread:
        """Estimate it from two runs of the same tasks."""
        misses = [1 - score for score in (*first, *second)]
        noise = fmean((a - b) ** 2 / 2 for a, b in zip(first, second, strict=True))
        return cls(fmean(misses), fmean(miss**2 for miss in misses), noise, units, known)

    def variances(self, mended: float) -> tuple[float, float]:
        """The mean gain's variance if this share of tasks is mended: as the test sees it, and as it really is."""
        noise = (2 - mended) * self.noise
        if self.known:  # shuffling two sides of `r` runs that differ by d gives a variance of d * d / (2r - 1)
            between = mended * (self.squared - self.noise) / (2 * KNOWN_RUNS - 1)
            return (noise / KNOWN_RUNS + between) / self.units, noise / KNOWN_RUNS / self.units
        square = mended * (self.squared - self.noise) + noise
        return square / self.units, max(0.0, square - (mended * self.headroom) ** 2) / self.units


def detectable(domains: Sequence[BaselineSpread], bar: Bar) -> float | None:
    """The minimum detectable gain. None if even mending every task would not do."""
    passing = NormalDist().inv_cdf(1 - bar.alpha)
    sure = NormalDist().inv_cdf(POWER)
    headroom = fmean(domain.headroom for domain in domains)
    units = sum(domain.units for domain in domains)
    if not any(domain.known for domain in domains) and 0.5**units > bar.alpha:
        return None
    one_task = [
        domain.squared / domain.headroom / domain.units for domain in domains if domain.known and domain.headroom
    ]
    least = _OF_ONE_TASK * min(one_task, default=0.0) / len(domains)
    for mended in (step / _STEPS for step in range(1, _STEPS + 1)):
        variances = [domain.variances(mended) for domain in domains]
        null = math.sqrt(sum(as_tested for as_tested, _ in variances)) / len(domains)
        real = math.sqrt(sum(actual for _, actual in variances)) / len(domains)
        if headroom and mended * headroom >= max(bar.min_gain, least, passing * null) + sure * real:
            return mended * headroom
    return None


def sealed_for(gain: float, domains: Sequence[BaselineSpread], bar: Bar) -> int | None:
    """How many sealed tasks in each domain would detect this gain."""
    units = 20
    while units < _MOST_TASKS:
        smallest = detectable([replace(domain, units=units, known=False) for domain in domains], bar)
        if smallest and smallest <= gain:
            return units
        units = math.ceil(units * 1.1)
    return None
