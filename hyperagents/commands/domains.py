"""`domain list`, in which one broken domain hides no other."""

from __future__ import annotations

from typing import Any

from hyperagents.authoring.scaffold import has_samples
from hyperagents.commands.results.checks import DomainInfo
from hyperagents.commands.results.previews import TaskCounts
from hyperagents.engine.configuration import parse_user_config, read_config
from hyperagents.errors import InputError
from hyperagents.evaluation import splits
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.registry import kind_of
from hyperagents.spec.config import listed
from hyperagents.spec.tasks import Splits
from hyperagents.store.project import ProjectStore


def domain_listing(store: ProjectStore) -> list[DomainInfo]:
    raw = store.raw_config()
    if not isinstance(raw, dict) or not isinstance(raw.get("domains"), dict):
        read_config(store)  # which says what is wrong
    usual = parse_user_config(raw | {"domains": {}}).target
    listings: dict[str, splits.Listing] = {}
    listed_domains: dict[str, DomainInfo | None] = {}
    for name in raw["domains"]:
        try:
            _, parts = read_alone(store, raw, name)
            listings |= parts
            listed_domains |= dict.fromkeys(parts)
        except InputError as error:
            listed_domains[name] = _broken(name, str(error))
    split = splits.resolve(listings, Past(store.past_tasks()))
    for name, listing in listings.items():
        domain = listing.config
        listed_domains[name] = DomainInfo.model_validate(
            domain.model_dump()
            | {
                "name": name,
                "target": domain.target or usual,
                "made_of": " ".join(listed(domain.harness)) or domain.kind_name,
                "splits": domain.split_names,
                "tasks": TaskCounts.of(split[name]),
                "task_files": list(domain.task_files.values()),
                "has_samples": has_samples(store, raw["domains"].get(name, {})),
            }
        )
    return [info for info in listed_domains.values() if info]


def read_alone(store: ProjectStore, written: dict[str, Any], name: str) -> tuple[list[str], dict[str, splits.Listing]]:
    """One domain's targets, and the tasks of each part that its kind divides it into. Other domains may be broken."""
    config = parse_user_config(written | {"domains": {name: written["domains"][name]}})
    domain = config.domains[name]
    targets = listed(domain.target or config.target)
    parts = kind_of(domain).divide(name, domain, store.root, targets)
    return targets, {part: splits.load(store.root, parts[part]) for part in parts}


def _broken(name: str, problem: str) -> DomainInfo:
    none = TaskCounts.of(Splits())
    return DomainInfo(
        name=name, builtin=None, harness=None, target=None, splits=[], tasks=none, task_files=[], problem=problem
    )
