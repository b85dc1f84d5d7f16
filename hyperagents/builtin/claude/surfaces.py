"""What a Claude Code domain leaves unsaid, worked out from its target and its tasks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import read_text
from hyperagents.formats.tasks import is_trigger, read_tasks
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.targets import file_of, key_of

ROUTING = ".routing"
SETTINGS = ".claude/settings.json"


def surfaces(root: Path, name: str, domain: DomainConfig, targets: Sequence[str]) -> dict[str, DomainConfig]:
    """Execution and routing are scored apart, as two domains. One that the targets cannot affect is not paid for."""
    if not domain.runs_claude or domain.surface:
        return {name: domain}
    own = [task for file in domain.task_files.values() for task in read_tasks(root / file, file)]
    keys, found = {key_of(target) for target in targets}, {}
    if domain.tasks and not all(map(is_trigger, own)) and not (keys and keys <= {"description", "when_to_use"}):
        found[name] = domain.model_copy(update={"surface": "execution", "triggers": None})
    if (domain.triggers or any(map(is_trigger, own))) and keys != {"body"}:
        update = {"surface": "routing", "tasks": domain.triggers or domain.tasks, "triggers": None}
        found[name + ROUTING * bool(found)] = domain.model_copy(update=update)
    if not found:
        lacks = (
            "only triggers, which a body cannot change"
            if keys == {"body"}
            else 'no "should_trigger" to test a description by'
        )
        raise InputError(f"the tasks of the domain {name} have {lacks}")
    return found


def with_defaults(root: Path, domain: DomainConfig, targets: Sequence[str]) -> DomainConfig:
    """An agent runs on its own model and effort. In routing, the model is the parent's."""
    files = [file_of(target) for target in targets]
    if domain.builtin == "claude-hook" and not domain.settings:
        return domain.model_copy(update={"settings": next((f for f in files if f.endswith(".json")), SETTINGS)})
    if domain.builtin != "claude-agent" or domain.surface != "execution" or not (root / files[0]).is_file():
        return domain
    own = Definition(files[0], read_text(root / files[0], files[0]))
    model = None if domain.base_url else own.model_id
    return domain.model_copy(update={"model": domain.model or model, "effort": domain.effort or own.effort})
