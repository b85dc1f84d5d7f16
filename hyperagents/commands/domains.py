"""Every domain, with how its tasks are split."""

from __future__ import annotations

from typing import Any

from hyperagents.builtin.claude.surfaces import surfaces
from hyperagents.evaluation import splits
from hyperagents.spec.config import listed
from hyperagents.store.project import Project


def domain_listing(project: Project) -> list[dict[str, Any]]:
    config = project.config()
    domains = {
        part: domain
        for name, own in config.domains.items()
        for part, domain in surfaces(project.root, name, own, listed(own.target or config.target)).items()
    }
    resolved = splits.resolve({name: splits.load(project.root, own) for name, own in domains.items()})
    return [
        {"name": name, **own.model_dump(), "target": own.target or config.target, "splits": own.split_names}
        | {"tasks": {role: len(tasks) for role, tasks in resolved[name]}, "task_files": list(own.task_files.values())}
        for name, own in domains.items()
    ]
