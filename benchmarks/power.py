"""The gain that `doctor` calls detectable, beside the one that the verdict's test finds four times in five."""

from random import Random

from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.spec.config import Bar
from hyperagents.verdict.power import BaselineSpread, detectable
from hyperagents.verdict.size import KNOWN_RUNS
from hyperagents.verdict.stats import POWER, Sample, estimate

FITNESS = 0.4


def chance(is_noisy, rng):
    """That the baseline passes one task."""
    return rng.betavariate(2 * FITNESS, 2 * (1 - FITNESS)) if is_noisy else float(rng.random() < FITNESS)


def runs(probability, count, rng):
    return [float(rng.random() < probability) for _ in range(count)]


def spread_of(tasks, is_noisy):
    rng = Random(1)
    first, second = zip(*(runs(chance(is_noisy, rng), 2, rng) for _ in range(5000)), strict=True)
    return BaselineSpread.of(first, second, tasks, tasks < MIN_SEALED)


def simulated(gain, tasks, is_noisy, trials, rng):
    """How often a finalist with this true gain clears the bar. On known tasks, the gain is that on those tasks."""
    known, bar, cleared = tasks < MIN_SEALED, Bar(), 0
    for _ in range(trials):
        before = [chance(is_noisy, rng) for _ in range(tasks)]
        after, left = [], gain * tasks
        for own in before:
            rise = min(left, 1 - own) if known else (1 - own) * (rng.random() < gain / (1 - FITNESS))
            after, left = [*after, own + rise], left - rise
        count = KNOWN_RUNS if known else 1
        sides = enumerate(zip(before, after, strict=True))
        found = estimate([Sample("d", str(n), runs(a, count, rng), runs(b, count, rng), known) for n, (a, b) in sides])
        cleared += found.mean >= bar.min_gain - 1e-9 and found.p <= bar.alpha
    return cleared / trials


if __name__ == "__main__":
    print("| Tasks | Scores | `doctor` | Simulated | Ratio |\n|---|---|---|---|---|")
    for tasks, is_noisy in [(tasks, is_noisy) for tasks in (8, 20, 50, 200) for is_noisy in (False, True)]:
        said, low, high = detectable([spread_of(tasks, is_noisy)], Bar()), 0.0, 1 - FITNESS
        for _ in range(7):
            middle = (low + high) / 2
            low, high = (low, middle) if simulated(middle, tasks, is_noisy, 200, Random(0)) >= POWER else (middle, high)
        found = (low + high) / 2
        print(
            f"| {tasks} | {'noisy' if is_noisy else 'steady'} | {said:.3f} | {found:.3f} | {said / found:.2f} |",
            flush=True,
        )
