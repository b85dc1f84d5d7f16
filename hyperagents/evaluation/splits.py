"""Every task's role: `learn` is shown to the proposer, `select` ranks variants, and `sealed` decides the verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.evaluation.clusters import cluster
from hyperagents.evaluation.copies import with_copies_joined
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.registry import kind_of
from hyperagents.formats.corrections import Corrections, key_of
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.tasks import GROWN_FROM, Role, Splits, Task, expected_of, origin_of, task_input
from hyperagents.spec.variant import digest_of

MIN_SEALED = 20


@dataclass(frozen=True)
class Listing:
    """A domain's tasks as the user gave them, each with the role that they chose for it, if they did."""

    config: DomainConfig
    tasks: list[tuple[dict[str, Any], Role | None]]
    warnings: list[str]


def load(root: Path, config: DomainConfig) -> Listing:
    """Read a domain's tasks, with the roles that the user chose."""
    corrections = Corrections.read(root, config.corrections)
    files = kind_of(config).read_tasks(config, root)
    return assign(config, {split: (file, corrections.applied(tasks)) for split, (file, tasks) in files.items()})


def assign(config: DomainConfig, files: Mapping[str | None, tuple[str, list[dict[str, Any]]]]) -> Listing:
    """Give each task the role of the split that it names, or that its file stands for.

    `files` gives the name and the tasks of each split's file.
    """
    names = config.split_names
    roles = _roles_by_split(names)
    tasks = []
    warnings = []
    for split, (file, listed_tasks) in files.items():
        unlisted: Counter[str] = Counter()
        for task in listed_tasks:
            name = task.get("split") or (split if split in roles else None)
            if name and name not in roles:
                name = name.strip().lower()
            if name and name not in roles:
                unlisted[name] += 1
            else:
                tasks.append((task, roles[name] if name else None))
        for split_name, count in unlisted.items():
            warnings.append(f'{file}: {count} tasks are left out: their split "{split_name}" is not in {names}')
    if not tasks:
        raise InputError(warnings[0] if warnings else f"{config.corrections}: every task has been dropped")
    return Listing(config, _sampled(tasks, config.max_tasks), warnings)


def _sampled(
    tasks: list[tuple[dict[str, Any], Role | None]], most: int | None
) -> list[tuple[dict[str, Any], Role | None]]:
    """The same sample each time, which a larger one includes. Each role has an even share, and gates are all kept."""
    if most is None or len(tasks) <= most:
        return tasks
    places: Counter[Role | None] = Counter()
    ranked: list[tuple[int, int, dict[str, Any], Role | None]] = []
    for task, role in sorted(tasks, key=lambda entry: digest_of(["sample", task_input(entry[0])])):
        places[role] += 1
        ranked.append((0 if task.get("must_pass") else places[role], len(ranked), task, role))
    kept = max(most, sum(place == 0 for place, *_ in ranked))
    return [(task, role) for _, _, task, role in sorted(ranked, key=lambda entry: entry[:2])[:kept]]


def _roles_by_split(names: Sequence[str]) -> dict[str, Role]:
    """The first split is for learning and the last is sealed. A role's own name stands for it too."""
    roles: dict[str, Role] = {"learn": "learn", "select": "select", "sealed": "sealed"}
    for place, name in enumerate(names):
        if place == 0:
            roles[name] = "learn"
        elif place == len(names) - 1:
            roles[name] = "sealed"
        else:
            roles[name] = "select"
    return roles


@dataclass(frozen=True)
class _Pool:
    """One domain's tasks, before they are split."""

    tasks: list[Task]  # in the order of their clusters' names, which is arbitrary but stable
    chosen: dict[str, Role]  # the roles that the user chose, by task key
    gates: list[Task]  # those that must pass, which are in no split
    splits: int  # how many the config names


def resolve(listings: Mapping[str, Listing], past: Past | None = None) -> dict[str, Splits]:
    """Split all domains at once, so that no input is sealed in one and seen in another, or by an earlier search."""
    clusters = _clusters_of([[task for task, _ in listing.tasks] for listing in listings.values()])
    by_share = sorted(listings, key=lambda name: (len(listings[name].config.split_names), name))
    pools = {name: _pool(listings[name], clusters) for name in by_share}
    sealing = {name for name, pool in pools.items() if pool.splits > 1 or "sealed" in pool.chosen.values()}
    seen = past.seen_clusters([task for pool in pools.values() for task in pool.tasks]) if past else set()
    while True:
        sealed = _seal(pools, sealing, seen)
        too_few = {name for name in sealing if sum(task.cluster in sealed for task in pools[name].tasks) < MIN_SEALED}
        if not too_few:
            break
        sealing -= too_few
    open_tasks = {name: [task for task in pool.tasks if task.cluster not in sealed] for name, pool in pools.items()}
    selected: dict[str, bool] = {}  # by cluster, whether it is held back for `select`. All domains share it.
    for name, pool in pools.items():
        for task in open_tasks[name]:
            if task.key in pool.chosen:
                selected[task.cluster] = pool.chosen[task.key] == "select"
    splits = {}
    for name, pool in pools.items():
        tasks = open_tasks[name]
        divides = name in sealing and pool.splits > 2
        if divides:
            free = [task for task in tasks if task.key not in pool.chosen]
            _fill(free, selected, len(free) * (pool.splits - 2) // (pool.splits - 1))
        learn = []
        select = []
        for task in tasks:
            if task.key in pool.chosen:
                is_held_back = pool.chosen[task.key] != "learn"
            else:
                is_held_back = divides and selected[task.cluster]
            if is_held_back:
                select.append(task)
            else:
                learn.append(task)
        splits[name] = Splits(
            learn=learn or tasks,
            select=select if divides and select else tasks,
            sealed=[task for task in pool.tasks if task.cluster in sealed],
            gates=pool.gates,
        )
    return {name: splits[name] for name in listings}


def resolve_with_warnings(listings: Mapping[str, Listing], past: Past) -> tuple[dict[str, Splits], list[str]]:
    """The splits, and what the user should know of why fewer tasks are sealed than they may think."""
    splits = resolve(listings, past)
    warnings = [warning for listing in listings.values() for warning in listing.warnings]
    for name, if_all_new in resolve(listings).items():
        sealed = splits[name].sealed
        if len(sealed) < 0.9 * len(if_all_new.sealed):
            tasks = list(splits[name].by_key.values())
            seen = past.seen_clusters(tasks)
            new = sum(task.cluster not in seen for task in tasks)
            warnings.append(
                f"{name}: an earlier search could see {len(tasks) - new} of these tasks, so they cannot be sealed. "
                f"Only {new} are new, and a proof needs at least {MIN_SEALED}."
            )
        if (units := len({task.cluster for task in sealed})) < len(sealed) / 2:
            warnings.append(
                f"{name}: the {len(sealed)} sealed tasks are near-copies of only {units} different ones, "
                "and the verdict counts each of those once."
            )
    return splits, warnings


def spare_tasks(config: DomainConfig, splits: Splits) -> list[Task]:
    """The `select` tasks that a search may learn from too, since it was not the user who held them back."""
    if isinstance(config.tasks, dict):
        return []
    return [task for task in splits.select if not task.data.get("split")]


def _clusters_of(domains: Sequence[Sequence[dict[str, Any]]]) -> dict[str, str]:
    """The cluster of each input. A grown task goes wherever the task that it came from does."""
    tasks = [task for in_domain in domains for task in in_domain]
    questions = [[(task_input(task), expected_of(task)) for task in in_domain] for in_domain in domains]
    clusters = with_copies_joined(cluster(map(task_input, tasks)), questions)
    grown = [task for task in tasks if GROWN_FROM in task]
    if not grown:
        return clusters
    origins = {origin_of(task): clusters[task_input(task)] for task in tasks}
    moved = {}
    for task in grown:
        origin = str(task[GROWN_FROM])
        if origin in origins:
            moved[clusters[task_input(task)]] = origins[origin]
    return {text: moved.get(name, name) for text, name in clusters.items()}


def _pool(listing: Listing, clusters: Mapping[str, str]) -> _Pool:
    """Give each task its key and its cluster. A task that is listed twice is kept once."""
    tasks: dict[str, Task] = {}
    chosen: dict[str, Role] = {}
    for data, role in listing.tasks:
        task = Task(key=key_of(data), cluster=clusters[task_input(data)], data=data)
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


def _seal(pools: Mapping[str, _Pool], sealing: set[str], seen: set[str]) -> set[str]:
    """The sealed clusters. One that the search will see in any domain is sealed in none."""
    sealed = dict.fromkeys(seen, False)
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
            if taken[name]:
                count += size
