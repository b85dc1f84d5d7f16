"""Every domain, with how its tasks are split."""

from __future__ import annotations

from typing import Any

from hyperagents.builtin.claude.surfaces import surfaces
from hyperagents.evaluation import splits
from hyperagents.spec.config import listed
from hyperagents.store.project import ProjectStore


def domain_listing(store: ProjectStore) -> list[dict[str, Any]]:
    config = store.config()
    domains = {
        part: domain
        for name, own in config.domains.items()
        for part, domain in surfaces(store.root, name, own, listed(own.target or config.target)).items()
    }
    resolved = splits.resolve({name: splits.load(store.root, own) for name, own in domains.items()})
    return [
        {"name": name, **own.model_dump(), "target": own.target or config.target, "splits": own.split_names}
        | {"tasks": {role: len(tasks) for role, tasks in resolved[name]}, "task_files": list(own.task_files.values())}
        for name, own in domains.items()
    ]
