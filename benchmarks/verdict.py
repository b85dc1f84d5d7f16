"""Simulates the verdict alone, with no search and no model: how often it errs, and how often its interval is right."""

from __future__ import annotations

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from scipy.special import ndtr

from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.spec.config import Bar
from hyperagents.spec.scores import Outcome, Pair
from hyperagents.spec.tasks import Splits, Task
from hyperagents.verdict.plan import EXTRA_RUNS
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.size import KNOWN_RUNS

SIZES = [(3,), (8,), (20,), (100,), (500,), (3, 5), (20, 60), (6, 25, 40), (20, 30, 50, 200)]  # tasks, by domain
DIFFICULTY, QUIRK, NOISE = 1.2, 0.4, 0.5  # standard deviations: of a task, of a prompt on a task, and of one run
SPREAD = float(np.sqrt(DIFFICULTY**2 + QUIRK**2 + NOISE**2))


def play(
    sizes: tuple[int, ...], graded: bool, lifts: list[float], saved: float | None, seed: int
) -> tuple[str, bool, bool]:
    """One verdict: its outcome, whether its interval held the true gain, and whether a domain's fall rejected it."""
    rng, splits, pairs, truths = np.random.default_rng([seed, *sizes]), {}, [], []
    for number, (size, lift) in enumerate(zip(sizes, lifts, strict=True)):
        name, known = f"d{number}", size < MIN_SEALED
        tasks = [Task(key=f"{name}-{n}", cluster=f"{name}-{n}", data={}) for n in range(size)]
        splits[name] = Splits(select=tasks) if known else Splits(sealed=tasks)
        # A verdict on known tasks is about those very tasks, so there a quirk is a real difference, and is left out.
        quirks = rng.normal(0, QUIRK, (1 if known else 2, size))
        levels = rng.normal(0, DIFFICULTY, size) + quirks + np.array([[0.0], [lift]])
        runs = levels[:, :, None] + rng.normal(0, NOISE, (2, size, (KNOWN_RUNS if known else 1) + EXTRA_RUNS))
        scores = ndtr(runs) if graded else (runs > 0).astype(float)
        expected = ndtr(levels / np.hypot(NOISE, graded)).mean(axis=1)
        truths.append(expected[1] - expected[0] if known else ndtr(lift / np.hypot(SPREAD, graded)) - 0.5)
        pairs += [(name, task.key, old, new) for task, old, new in zip(tasks, *scores.tolist(), strict=True)]

    def made(more: list[str]) -> list[Pair]:
        return [
            Pair(domain=name, task=key, baseline=sides[0], finalist=sides[1])
            for name, key, *runs in pairs
            for sides in [[[Outcome(score=s) for s in side[: None if name in more else -EXTRA_RUNS]] for side in runs]]
        ]

    rule, planned = Rule(Bar(), splits, saved=saved), made([])
    doubted = rule.doubted(planned) if len(sizes) > 1 else []
    verdict = rule.judge(planned, made(doubted) if doubted else None)
    assert verdict.gain
    fell = verdict.outcome == "rejected" and "The domain" in verdict.reasons[0]
    return verdict.outcome, verdict.gain.low <= np.mean(truths) <= verdict.gain.high, fell


def row(sizes: tuple[int, ...], graded: bool, runs: int) -> str:
    def rates(lifts: list[float], saved: float | None = None) -> np.typing.NDArray[np.float64]:
        plays = [play(sizes, graded, lifts, saved, seed) for seed in range(runs)]
        return np.mean(
            [[o in ("promoted", "provisional"), o == "inconclusive", held, fell] for o, held, fell in plays], axis=0
        )

    alike = rates([0.0] * len(sizes))
    better = rates([1.0] * max(1, len(sizes) - 1) + [0.0] * (len(sizes) > 1))  # the last domain is unchanged
    loss = -0.1257 * float(np.hypot(SPREAD, graded))  # exactly min_gain, on new tasks
    cheaper = f"{rates([loss] * len(sizes), saved=0.5)[0]:.1%}" if min(sizes) >= MIN_SEALED else ""
    vetoed = f"{better[3]:.1%}" if len(sizes) > 1 else ""
    cells = [f"{alike[0]:.1%}", f"{alike[2]:.1%}", f"{better[2]:.1%}", f"{better[0]:.0%}", vetoed, cheaper]
    return f"| {' + '.join(map(str, sizes))} | {'graded' if graded else 'binary'} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="for each figure")
    runs = parser.parse_args().runs
    print("| Tasks | Scores | False promotions | Coverage, no gain | Coverage, gain ", end="")
    print("| Gain promoted | Gain vetoed | False cheaper |\n" + "|---" * 8 + "|", flush=True)
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(row, runs=runs), *zip(*product(SIZES, [False, True]), strict=True)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
