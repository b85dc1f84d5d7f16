"""The one estimator of a paired gain. Pure functions: the same samples always give the same answer."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from hyperagents.spec.scores import Gain

DRAWS = 9999
POWER = 0.8
_TIE = 1e-12


@dataclass(frozen=True)
class Sample:
    """Every run of one task, on both sides."""

    domain: str
    unit: str  # tasks of one unit are not independent of each other
    baseline: Sequence[float]
    finalist: Sequence[float]
    known: bool = False  # the search saw this task, so the question is about this task, not about others like it
    look: int = 0  # of a sequential test: the first that took it in

    @property
    def gain(self) -> float:
        return fmean(self.finalist) - fmean(self.baseline)


@dataclass(frozen=True)
class _Part:
    """What some of the units add to the estimate."""

    variance: float
    freedom: float  # the degrees of freedom of `variance`
    null: NDArray[np.float64]  # their sum in each draw, were the two sides alike


def estimate(samples: Sequence[Sample], confidence: float = 0.95) -> Gain:
    """The mean over domains of the mean gain, with an interval and a one-sided randomization test.

    The test flips the sign of each new unit's gain, and permutes the runs within each known unit. It assumes nothing of
    the scores' distribution, so it holds for few, tied or binary scores and for domains of unequal size.

    Its p-value is a Monte Carlo estimate from `DRAWS` draws. The interval is Student's t, with Welch-Satterthwaite
    degrees of freedom.
    """
    from scipy.special import stdtrit

    sizes = Counter(sample.domain for sample in samples)
    weights = {domain: 1 / (len(sizes) * size) for domain, size in sizes.items()}
    mean = math.fsum(weights[sample.domain] * sample.gain for sample in samples)
    rng = np.random.default_rng(0)
    parts = []
    if new := [sample for sample in samples if not sample.known]:
        parts.append(_new_units(new, weights, rng))
    if known := [sample for sample in samples if sample.known]:
        parts.append(_known_units(known, weights, rng))
    variance = sum(part.variance for part in parts)
    freedom = variance**2 / sum(part.variance**2 / part.freedom for part in parts)  # Satterthwaite
    margin = float(stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(variance)
    if is_exact(samples):
        margin = 0.0
    as_large = int(np.count_nonzero(np.sum([part.null for part in parts], axis=0) >= mean - _TIE))
    return Gain(
        mean=mean,
        low=max(-1.0, mean - margin),
        high=min(1.0, mean + margin),
        tasks=len(samples),
        p=(1 + as_large) / (1 + DRAWS),
    )


def is_exact(samples: Sequence[Sample]) -> bool:
    """Whether the gain is known without error: every task is known, and its graded score is the same on every run.

    Passes and failures can agree by chance, so they never show this.
    """
    sides = [side for sample in samples for side in (sample.baseline, sample.finalist)]
    return (
        all(sample.known for sample in samples)
        and all(len(side) > 2 and len(set(side)) == 1 for side in sides)
        and any(side[0] not in (0, 0.5, 1) for side in sides)
    )


def no_worse(samples: Sequence[Sample], margin: float) -> Gain:
    """A non-inferiority z-test: the same estimate, with the p-value for "the finalist is worse by `margin`, or more".

    Ties cannot show this: a loss of 5% may be one task in twenty that fails outright, and a small sample may lack it.
    So the variance is taken to be at least what such a loss would give, and half a task is given away.
    """
    gain = estimate(samples)
    least, half_task = _floors(samples, margin)
    return gain.model_copy(
        update={"p": NormalDist().cdf(-(gain.mean + margin - half_task) / max(least, standard_error(gain)))}
    )


def more_tasks_for_no_worse(samples: Sequence[Sample], margin: float, level: float) -> int:
    """How many more tasks that come out as these did would pass the non-inferiority test. It is 0 if these do."""
    gain = estimate(samples)
    least, half_task = _floors(samples, margin)
    z = NormalDist().inv_cdf(1 - level)
    room = max(gain.mean + margin, 0.001)
    error = z * max(least, standard_error(gain))
    growth = ((error + math.sqrt(error**2 + 4 * room * half_task)) / (2 * room)) ** 2
    return max(0, math.ceil(gain.tasks * (growth - 1)))


def _floors(samples: Sequence[Sample], margin: float) -> tuple[float, float]:
    """For the non-inferiority test: the least standard error, and its continuity correction of half a task."""
    sizes = Counter(sample.domain for sample in samples)
    units: dict[str, float] = defaultdict(float)
    for sample in samples:
        runs = len(sample.finalist) if sample.known else 1
        units[sample.unit] += 1 / (len(sizes) * sizes[sample.domain] * math.sqrt(runs))
    return math.sqrt(margin * (1 - margin) * sum(share**2 for share in units.values())), max(units.values()) / 2


def standard_error(gain: Gain) -> float:
    """The standard error that the gain's interval implies."""
    return max(gain.high - gain.mean, gain.mean - gain.low) / NormalDist().inv_cdf(0.975)


def _new_units(samples: Sequence[Sample], weights: dict[str, float], rng: np.random.Generator) -> _Part:
    """What sealed tasks add: a cluster-robust variance, and the null distribution of a sign-flip test."""
    domains = {sample.domain for sample in samples}
    means = {name: fmean(sample.gain for sample in samples if sample.domain == name) for name in domains}
    units: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(3))
    for sample in samples:
        units[sample.unit] += weights[sample.domain] * np.array([sample.gain, sample.gain - means[sample.domain], 1])
    gains, residuals, shares = np.array([units[name] for name in sorted(units)]).T
    effective = float(np.sum(shares**2) ** 2 / np.sum(shares**4))
    freedom = max(1.0, effective - 1)
    # One more task is taken to have flipped, so that tasks that all agree do not give an interval of no width.
    unseen = max(weights[name] for name in means) ** 2
    null = np.zeros(DRAWS)
    for size, count in Counter(np.abs(gains[np.abs(gains) > _TIE]).tolist()).items():
        null += size * (2 * rng.binomial(count, 0.5, DRAWS) - count)
    return _Part(float(np.sum(residuals**2)) * effective / freedom + unseen, freedom, null)


def _known_units(samples: Sequence[Sample], weights: dict[str, float], rng: np.random.Generator) -> _Part:
    """What known tasks add: the variance between runs, and the null distribution of a stratified permutation test."""
    units: dict[tuple[str, str, int, int], NDArray[np.float64]] = {}
    for sample in samples:
        key = sample.domain, sample.unit, len(sample.baseline), len(sample.finalist)
        runs = weights[sample.domain] * np.array([*sample.baseline, *sample.finalist])
        units[key] = units[key] + runs if key in units else runs
    variance = (
        max(weights[sample.domain] / len(sample.finalist) for sample in samples) ** 2
    )  # as above, for one more run
    null = np.zeros(DRAWS)
    for (_, _, cut, _), runs in sorted(units.items()):
        variance += sum(float(side.var(ddof=1)) / len(side) for side in (runs[:cut], runs[cut:]) if len(side) > 1)
        if np.ptp(runs) > _TIE:
            shuffled = rng.permuted(np.tile(runs, (DRAWS, 1)), axis=1)
            null += shuffled[:, cut:].mean(axis=1) - shuffled[:, :cut].mean(axis=1)
    return _Part(variance, max(1, sum(len(runs) - 2 for runs in units.values())), null)


def more_tasks(gain: Gain, difference: float, level: float) -> int:
    """About how many more tasks like these would show a true difference of this size, four times in five."""
    normal = NormalDist()
    growth = ((normal.inv_cdf(1 - level) + normal.inv_cdf(POWER)) * standard_error(gain) / max(difference, 0.01)) ** 2
    return max(1, math.ceil(gain.tasks * (growth - 1)))
