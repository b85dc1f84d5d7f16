"""`domain list`, and registering a domain from outside the repository."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hyperagents.commands.results.checks import DomainInfo
from hyperagents.commands.results.previews import TaskCounts
from hyperagents.engine.configuration import read_config
from hyperagents.errors import InputError
from hyperagents.evaluation import splits
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.registry import DOMAIN_KINDS, kind_of
from hyperagents.spec.config import DomainConfig, listed
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import normalize


def domain_listing(store: ProjectStore) -> list[DomainInfo]:
    config = read_config(store)
    domains: dict[str, DomainConfig] = {}
    for name, domain in config.domains.items():
        domains |= kind_of(domain).divide(name, domain, store.root, listed(domain.target or config.target))
    listings = {name: splits.load(store.root, domain) for name, domain in domains.items()}
    split = splits.resolve(listings, Past(store.past_tasks()))
    return [
        DomainInfo.model_validate(
            domain.model_dump()
            | {
                "name": name,
                "target": domain.target or config.target,
                "made_of": " ".join(listed(domain.harness)) or domain.kind_name,
                "splits": domain.split_names,
                "tasks": TaskCounts.of(split[name]),
                "task_files": list(domain.task_files.values()),
            }
        )
        for name, domain in domains.items()
    ]


def existing_files_only(store: ProjectStore, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a new domain for which nothing needs to be scaffolded, and whose paths stay in the repository."""
    kind = keys.get("builtin")
    if not (kind or (keys.get("harness") and keys.get("reporter"))):
        raise InputError("give a harness and a reporter, or a built-in domain")
    if kind and DOMAIN_KINDS.get(kind).sample_tasks and not keys.get("tasks"):
        raise InputError("a built-in domain needs a file of tasks")
    paths = {key: normalize(store.root, keys[key], what=key) for key in ("harness", "reporter", "tasks") if key in keys}
    return {**keys, **paths}
