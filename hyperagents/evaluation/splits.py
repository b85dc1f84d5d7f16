"""Every task's role: `learn` is shown to the proposer, `select` ranks variants, and `sealed` decides the verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.evaluation.clusters import cluster
from hyperagents.evaluation.registry import kind_of
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.tasks import GROWN_FROM, Role, Splits, Task, origin_of, task_input
from hyperagents.spec.variant import digest_of

MIN_SEALED = 20


@dataclass(frozen=True)
class Listing:
    """A domain's tasks as the user gave them, each with the role that they chose for it, if they did."""

    config: DomainConfig
    tasks: list[tuple[dict[str, Any], Role | None]]
    warnings: list[str]


def load(root: Path, config: DomainConfig) -> Listing:
    return assign(config, kind_of(config).read_tasks(config, root))


def assign(config: DomainConfig, files: Mapping[str | None, tuple[str, list[dict[str, Any]]]]) -> Listing:
    """`files` gives the name and the tasks of each split's file."""
    names = config.split_names
    roles: dict[str, Role] = {"learn": "learn", "select": "select", "sealed": "sealed"}
    for place, listed in enumerate(names):
        roles[listed] = "learn" if place == 0 else "sealed" if place == len(names) - 1 else "select"
    tasks = []
    warnings = []
    for split, (file, listed_tasks) in files.items():
        unlisted: Counter[str] = Counter()
        for task in listed_tasks:
            name = task.get("split") or (split if split in roles else None)
            name = name if name in roles or not name else name.strip().lower()
            if name and name not in roles:
                unlisted[name] += 1
            else:
                tasks.append((task, roles[name] if name else None))
        warnings += [
            f'{file}: {n} tasks are left out: their split "{s}" is not in {names}' for s, n in unlisted.items()
        ]
    if not tasks:
        raise InputError(warnings[0])
    return Listing(config, tasks, warnings)


@dataclass(frozen=True)
class _Pool:
    tasks: list[Task]  # in the order of their clusters' names, which is arbitrary but stable
    chosen: dict[str, Role]  # by task key
    gates: list[Task]
    splits: int


def resolve(listings: Mapping[str, Listing]) -> dict[str, Splits]:
    """Split all domains at once, so that no input is sealed in one and seen in another."""
    clusters = cluster(task_input(task) for listing in listings.values() for task, _ in listing.tasks)
    every = [task for listing in listings.values() for task, _ in listing.tasks]
    if grown := [task for task in every if GROWN_FROM in task]:  # each goes wherever the task that it came from does
        origins = {origin_of(task): clusters[task_input(task)] for task in every}
        moved = {
            clusters[task_input(task)]: origins[own] for task in grown if (own := str(task[GROWN_FROM])) in origins
        }
        clusters = {text: moved.get(name, name) for text, name in clusters.items()}
    by_share = sorted(listings, key=lambda name: (len(listings[name].config.split_names), name))
    pools = {name: _pool(listings[name], clusters) for name in by_share}
    sealing = {name for name, pool in pools.items() if pool.splits > 1 or "sealed" in pool.chosen.values()}
    while True:
        sealed = _seal(pools, sealing)
        too_few = {name for name in sealing if sum(task.cluster in sealed for task in pools[name].tasks) < MIN_SEALED}
        if not too_few:
            break
        sealing -= too_few
    open_tasks = {name: [task for task in pool.tasks if task.cluster not in sealed] for name, pool in pools.items()}
    selected = {
        task.cluster: pool.chosen[task.key] == "select"
        for name, pool in pools.items()
        for task in open_tasks[name]
        if task.key in pool.chosen
    }
    splits = {}
    for name, pool in pools.items():
        tasks = open_tasks[name]
        divides = name in sealing and pool.splits > 2
        if divides:
            free = [task for task in tasks if task.key not in pool.chosen]
            _fill(free, selected, len(free) * (pool.splits - 2) // (pool.splits - 1))
        held_back = {
            task.key
            for task in tasks
            if (pool.chosen[task.key] != "learn" if task.key in pool.chosen else divides and selected[task.cluster])
        }
        learn = [task for task in tasks if task.key not in held_back]
        select = [task for task in tasks if task.key in held_back]
        splits[name] = Splits(
            learn=learn or tasks,
            select=select if divides and select else tasks,
            sealed=[task for task in pool.tasks if task.cluster in sealed],
            gates=pool.gates,
        )
    return {name: splits[name] for name in listings}


def _pool(listing: Listing, clusters: Mapping[str, str]) -> _Pool:
    tasks: dict[str, Task] = {}
    chosen: dict[str, Role] = {}
    for data, role in listing.tasks:
        task = Task(key=digest_of(data)[:16], cluster=clusters[task_input(data)], data=data)
        tasks[task.key] = task
        if role and chosen.get(task.key, "sealed") == "sealed":
            chosen[task.key] = role
    ordered = sorted(tasks.values(), key=lambda task: (task.cluster, task.key))
    gates = {task.key for task in ordered if listing.config.must_pass or task.data.get("must_pass")}
    return _Pool(
        [task for task in ordered if task.key not in gates],
        chosen,
        [task for task in ordered if task.key in gates],
        len(listing.config.split_names),
    )


def _seal(pools: Mapping[str, _Pool], sealing: set[str]) -> set[str]:
    """The sealed clusters. One that the search will see in any domain is sealed in none."""
    sealed: dict[str, bool] = {}
    for name, pool in pools.items():
        for task in pool.tasks:
            if name not in sealing or task.key in pool.chosen or pool.splits == 1:
                wanted = name in sealing and pool.chosen.get(task.key) == "sealed"
                sealed[task.cluster] = wanted and sealed.get(task.cluster, True)
    for pool in pools.values():
        free = [task for task in pool.tasks if task.key not in pool.chosen]
        _fill(free, sealed, len(free) // pool.splits)
    return {name for name, is_sealed in sealed.items() if is_sealed}


def _fill(tasks: list[Task], taken: dict[str, bool], quota: int) -> None:
    """Decide each cluster that is still undecided, taking clusters until `quota` tasks are taken."""
    count = sum(taken.get(task.cluster, False) for task in tasks)
    for name, size in Counter(task.cluster for task in tasks).items():
        if name not in taken:
            taken[name] = count < quota and count + size < len(tasks)
            count += size * taken[name]
