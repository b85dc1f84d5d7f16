"""`domain list`, in which one broken domain hides no other."""

from __future__ import annotations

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
    for name, written in raw["domains"].items():
        try:
            domain = parse_user_config(raw | {"domains": {name: written}}).domains[name]
            parts = kind_of(domain).divide(name, domain, store.root, listed(domain.target or usual))
            listings |= {part: splits.load(store.root, config) for part, config in parts.items()}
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


def _broken(name: str, problem: str) -> DomainInfo:
    none = TaskCounts.of(Splits())
    return DomainInfo(
        name=name, builtin=None, harness=None, target=None, splits=[], tasks=none, task_files=[], problem=problem
    )
