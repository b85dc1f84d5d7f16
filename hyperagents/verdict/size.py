"""How large a verdict is: its runs in all, its looks, and what a search must keep back for it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping

from hyperagents.spec.options import Goal
from hyperagents.spec.tasks import Splits
from hyperagents.verdict.gates import GATE_RUNS

KNOWN_RUNS = 5  # a side, on each known task. With fewer, one task alone could hardly pass the test.
FIRST_LOOK = 20  # tasks of each domain
LEAST_STEP = 10  # between two looks
MOST_LOOKS = 10
RESERVED_SHARE = 0.15  # of a capped run, for a sequential verdict. The rest of it can be bought later.


def can_stop_early(splits: Mapping[str, Splits], goal: Goal) -> bool:
    """Whether the verdict can be sequential. The tests on known tasks, and for a cheaper prompt, have a fixed size."""
    return goal == "better" and all(domain.sealed for domain in splits.values() if domain.deciding)


def runs_a_side(splits: Mapping[str, Splits], repeats: Mapping[str, int] | None) -> dict[str, int]:
    """By domain, how many times each side runs each task."""
    repeats = repeats or {}
    return {name: repeats.get(name, 1) if splits[name].sealed else KNOWN_RUNS for name in splits}


def verdict_runs(splits: Mapping[str, Splits], repeats: Mapping[str, int] | None = None) -> dict[str, int]:
    """The task runs of a whole verdict. With several domains, that includes a second look at any one."""
    return _runs(splits, {name: len(domain.deciding) for name, domain in splits.items()}, repeats)


def reserved_runs(splits: Mapping[str, Splits], capped_runs: float) -> dict[str, int]:
    """What a run that can pay for so many task runs keeps back for a sequential verdict: at least its first look."""
    share = min(1.0, RESERVED_SHARE * capped_runs / max(1, sum(verdict_runs(splits).values())))
    sizes = {name: len(domain.deciding) for name, domain in splits.items()}
    return _runs(splits, {name: min(size, max(FIRST_LOOK, int(share * size))) for name, size in sizes.items()}, None)


def next_look(splits: Mapping[str, Splits], done: Collection[tuple[str, str]]) -> dict[str, list[str]]:
    """By domain, the next sealed tasks after those that are `done`, in the order in which they are listed.

    Near-duplicates are one unit, so they come in one look, whichever domains they are in.
    """
    left = {name: [task for task in domain.sealed if (name, task.key) not in done] for name, domain in splits.items()}
    done_in = Counter(name for name, _ in done)
    clusters = set()
    for name, tasks in left.items():
        step = max(LEAST_STEP, FIRST_LOOK - done_in[name], math.ceil(len(splits[name].sealed) / MOST_LOOKS))
        if len(tasks) - step < LEAST_STEP / 2:
            step = len(tasks)
        clusters |= {task.cluster for task in tasks[:step]}
    chosen = {name: [task.key for task in tasks if task.cluster in clusters] for name, tasks in left.items()}
    return {name: keys for name, keys in chosen.items() if keys}


def _runs(splits: Mapping[str, Splits], tasks: Mapping[str, int], repeats: Mapping[str, int] | None) -> dict[str, int]:
    sides = runs_a_side(splits, repeats)
    runs = {name: 2 * sides[name] * tasks[name] + GATE_RUNS * len(splits[name].gates) for name in splits}
    if sum(map(bool, tasks.values())) > 1:
        largest = max(tasks, key=tasks.__getitem__)
        runs[largest] += 2 * tasks[largest]
    return runs
