"""The `claude-agent` and `claude-skill` kinds: what their configs leave unsaid, from their targets and tasks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from hyperagents.agents.claude_code import program
from hyperagents.builtin.claude.execution import ExecutionDomain
from hyperagents.builtin.claude.routing import RoutingDomain
from hyperagents.errors import InputError
from hyperagents.evaluation.domain import Domain
from hyperagents.evaluation.kind import BuiltInKind, TaskFiles
from hyperagents.formats.definitions import ALIASES, Definition
from hyperagents.formats.files import read_text
from hyperagents.formats.tasks import attachments, is_trigger, read_tasks
from hyperagents.models.catalog import DEFAULT_MODEL, on_shared_server
from hyperagents.models.local import is_local
from hyperagents.models.routing import goes_to_openai
from hyperagents.spec.config import DomainConfig, ModelChoice, listed
from hyperagents.spec.targets import file_of, key_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot

ROUTING = ".routing"  # ends the name of the routing domain, where there are both


class _ClaudeKind(BuiltInKind):
    """What the two kinds share. Each has two surfaces: routing, and execution."""

    keys = frozenset({"triggers", "surface", "tools", "rubric"})
    defaults: ClassVar = {"eval_timeout": 600.0, "max_tokens": 16_000}  # an agent takes far longer than one reply
    sample_tasks = "evals.json"
    judges_routing: ClassVar[bool]  # whether judges read the description in routing

    def traits(self, config: DomainConfig) -> DomainTraits:
        is_routing = config.surface == "routing"
        traits = DomainTraits(
            uses_model=True,
            has_judges=config.judged and (self.judges_routing or not is_routing),
            runs_agent=True,
            is_routing=is_routing,
            takes_drafted_tasks=True,
        )
        if not config.surface:
            return traits
        return replace(traits, untested_part="body" if is_routing else "description")

    def divide(self, name: str, config: DomainConfig, root: Path, targets: Sequence[str]) -> dict[str, DomainConfig]:
        """One domain for each surface that the tasks test.

        Execution and routing are scored apart. One that the targets cannot affect is not paid for.
        """
        if config.surface:
            return {name: config}
        tasks = [task for file in config.task_files.values() for task in read_tasks(root / file, file)]
        keys = {key_of(target) for target in targets}
        changes_only_description = bool(keys) and keys <= {"description", "when_to_use"}
        changes_only_body = keys == {"body"}
        parts = {}
        if config.tasks and not all(map(is_trigger, tasks)) and not changes_only_description:
            parts[name] = config.model_copy(update={"surface": "execution", "triggers": None})
        if (config.triggers or any(map(is_trigger, tasks))) and not changes_only_body:
            routing = {"surface": "routing", "tasks": config.triggers or config.tasks, "triggers": None}
            parts[name + ROUTING if parts else name] = config.model_copy(update=routing)
        if parts:
            return parts
        if changes_only_body:
            raise InputError(f"the tasks of the domain {name} have only triggers, which a body cannot change")
        raise InputError(f'the tasks of the domain {name} have no "should_trigger" to test a description by')

    def read_tasks(self, config: DomainConfig, root: Path) -> TaskFiles:
        files = super().read_tasks(config, root)
        if not config.surface:
            return files
        is_routing = config.surface == "routing"
        kept = {
            split: (file, [task for task in tasks if is_trigger(task) == is_routing])
            for split, (file, tasks) in files.items()
        }
        if not any(tasks for _, tasks in kept.values()):
            names = ", ".join(config.task_files.values())
            raise InputError(f'{names}: it has no {config.surface} task. Those with "should_trigger" test routing')
        return kept

    def input_files(self, config: DomainConfig, root: Path, tasks: Iterable[Task]) -> list[str]:
        files = []
        for task in tasks:
            for path in attachments(task.data, config, root).values():
                if path:
                    files += [file for file in (path, *path.rglob("*")) if file.is_file()]
        return [os.path.relpath(file, root) for file in files]

    def score_inputs(self, config: DomainConfig, root: Path) -> object:
        return program.stamp()

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> Domain[Any]:
        if config.surface == "routing":
            return RoutingDomain(name, config, root, view)
        return ExecutionDomain(name, config, root, view)


class SkillKind(_ClaudeKind):
    """The `claude-skill` kind, for skills and commands."""

    judges_routing = False


class AgentKind(_ClaudeKind):
    """The `claude-agent` kind, for subagents."""

    keys = _ClaudeKind.keys | {"parent_model"}
    judges_routing = True

    def resolve(self, name: str, config: DomainConfig, root: Path, shared: ModelChoice) -> DomainConfig:
        """An agent runs on its own model and effort. In routing, the model is the parent's."""
        if config.surface != "execution":
            return super().resolve(name, config, root, shared)
        config = on_shared_server(config, shared)  # before the agent's file names a model
        file = file_of(listed(config.target)[0])
        if (root / file).is_file():
            agent = Definition(file, read_text(root / file, file))
            model = config.model or (None if config.base_url else agent.model_id)
            config = config.model_copy(update={"model": model, "effort": config.effort or agent.effort})
        config = super().resolve(name, config, root, shared)
        parent = config.parent_model or _usual_parent(config, shared)
        return config.model_copy(update={"parent_model": ALIASES.get(parent, parent)})


def _usual_parent(agent: DomainConfig, shared: ModelChoice) -> str:
    """The model of an agent's parent, where the config names none. A parent is on its agent's server."""
    if shared.model and agent.base_url == shared.base_url:
        return shared.model
    if agent.model and (agent.base_url or goes_to_openai(agent) or is_local(agent.model)):
        return agent.model
    return DEFAULT_MODEL
