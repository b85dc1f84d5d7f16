"""A group-sequential randomization test: it looks at the results now and then, and may pass at any look.

The level is shared out among the looks by an alpha-spending function (Lan and DeMets, 1983). Each look's boundary is
found by flipping the signs of the units' gains along the whole path, so the test is exact whatever the scores are, and
whenever the looks fall.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from hyperagents.spec.scores import Gain
from hyperagents.verdict.stats import DRAWS, Sample, estimate, standard_error

PLANNED_SHARE = 0.9  # of the level, for the tasks that there were at the start. The rest is for tasks added later.
EARLY_CONFIDENCE = 0.975  # a test stops early where its results are extreme, so that interval must be wider
HOPELESS = 0.02  # the chance of passing in the end, under which a test gives up
_TIE_BREAK = 1e-6  # of equal gains, the one that was ahead at the last look counts as the larger


def spent_share(progress: float) -> float:
    """The share of the level that is spent once this share of the planned tasks is in. It never reaches 1."""
    if progress <= 1:
        return PLANNED_SHARE * progress
    return 1 - (1 - PLANNED_SHARE) / progress**2


def sequential_estimate(samples: Sequence[Sample], planned: int, level: float) -> Gain:
    """The gain so far. Its p-value is adjusted for the looks: it is at most `level` if the test has passed at any."""
    gain = estimate(samples) if len(samples) == planned else estimate(samples, EARLY_CONFIDENCE)
    return gain.model_copy(update={"p": _adjusted_p(samples, planned, level)})


def is_hopeless(samples: Sequence[Sample], tasks: int, level: float, min_gain: float) -> bool:
    """Whether the rest of so many tasks would almost surely not make this a promotion, by predictive power."""
    progress = len(samples) / tasks
    if progress >= 1:
        return True
    gain = estimate(samples)
    error = standard_error(gain)
    needed = max(min_gain, NormalDist().inv_cdf(1 - level) * error * math.sqrt(progress))
    return 1 - NormalDist(gain.mean, error * math.sqrt(1 - progress)).cdf(needed) < HOPELESS


def _adjusted_p(samples: Sequence[Sample], planned: int, level: float) -> float:
    """The least, over the looks, of the stage-wise p-value over the share of the level that was spent by then."""
    domains = sorted({sample.domain for sample in samples})
    rng = np.random.default_rng(0)
    sums = np.zeros((1 + DRAWS, len(domains)))  # the first row is what was seen. The rest have signs flipped.
    counts = np.zeros(len(domains))
    statistics = np.zeros(1 + DRAWS)
    is_going = np.ones(1 + DRAWS, dtype=bool)  # the rows that have not passed yet
    least = 1.0
    for look in sorted({sample.look for sample in samples}):
        new = [sample for sample in samples if sample.look == look]
        sums += _flipped_sums(new, domains, rng)
        counts += [sum(sample.domain == name for sample in new) for name in domains]
        statistics = (sums / np.maximum(counts, 1)).mean(axis=1).round(11) + _TIE_BREAK * statistics
        smaller = np.searchsorted(np.sort(statistics[is_going]), statistics)
        adjusted = (1 - smaller / (1 + DRAWS)) / spent_share(counts.sum() / planned)
        least = min(least, float(adjusted[0]))
        if least <= level:
            break
        is_going &= adjusted > level
    return least


def _flipped_sums(samples: Sequence[Sample], domains: Sequence[str], rng: np.random.Generator) -> NDArray[np.float64]:
    """Each domain's total gain: as it was seen, and then in each draw of a sign for every unit."""
    units: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(domains)))
    for sample in samples:
        units[sample.unit][domains.index(sample.domain)] += sample.gain
    sums = np.zeros((1 + DRAWS, len(domains)))
    for gains, count in sorted(Counter(tuple(gains) for gains in units.values() if gains.any()).items()):
        sums += np.outer(np.append(count, 2 * rng.binomial(count, 0.5, DRAWS) - count), gains)
    return sums
