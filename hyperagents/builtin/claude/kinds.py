"""The kinds of domain that run Claude Code: what their configs leave unsaid, from their targets and tasks."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from hyperagents.agents.claude_code import program
from hyperagents.builtin.claude.execution import ExecutionDomain
from hyperagents.builtin.claude.project_hooks import hook_files
from hyperagents.builtin.claude.routing import RoutingDomain
from hyperagents.builtin.claude.subjects import read_definition
from hyperagents.builtin.claude.tools import SESSION, tool_name
from hyperagents.builtin.grading import needs_judge
from hyperagents.errors import InputError
from hyperagents.evaluation.domain import Domain
from hyperagents.evaluation.kind import BuiltInKind, TaskFiles
from hyperagents.formats.definitions import ALIASES, Definition
from hyperagents.formats.files import read_text
from hyperagents.formats.inspection import skill_file
from hyperagents.formats.mcp_servers import server_files
from hyperagents.formats.plugins import plugin_of
from hyperagents.formats.tasks import attached, find_files, is_trigger, read_tasks
from hyperagents.models.catalog import DEFAULT_MODEL, is_anthropic_model, on_shared_server
from hyperagents.models.local import is_local
from hyperagents.models.routing import goes_to_openai
from hyperagents.spec.coding import files_for_work
from hyperagents.spec.config import DomainConfig, ModelChoice, listed
from hyperagents.spec.targets import file_of, key_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.sandbox import has_sandbox

ROUTING = ".routing"  # ends the name of the routing domain, where there are both


class _ClaudeKind(BuiltInKind):
    """What these kinds share. An agent or a skill has two surfaces: routing, and execution."""

    keys = frozenset({"triggers", "surface", "tools", "recorded_tools", "hooks", "rubric"})
    # An agent takes far longer than one reply.
    defaults: ClassVar[Mapping[str, object]] = {"eval_timeout": 600.0, "max_tokens": 16_000}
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
            names = list(attached(task.data).values())
            with contextlib.suppress(InputError):  # the domain reports it, with the task's name
                names += files_for_work(task.data)
            for path in filter(None, find_files(names, config, root).values()):
                files += [os.path.relpath(file, root) for file in (path, *path.rglob("*")) if file.is_file()]
        plugin = plugin_of(root, file_of(listed(config.target)[0]))
        if config.recorded_tools:
            files += server_files(root, plugin)
        if config.hooks:
            files += hook_files(root, plugin)
        return files

    def score_inputs(self, config: DomainConfig, root: Path) -> object:
        return program.stamp()

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> Domain[Any]:
        if config.surface == "routing":
            return RoutingDomain(name, config, root, view)
        return ExecutionDomain(name, config, root, view)


class SkillKind(_ClaudeKind):
    """The `claude-skill` kind, for skills and commands."""

    judges_routing = False

    def resolve(self, name: str, config: DomainConfig, root: Path, shared: ModelChoice) -> DomainConfig:
        """A skill is run on its own model and effort, with the tools of a user's session.

        Without a sandbox, it has only the Bash that it asks for. A stored run with no "tools" has only its own.
        """
        if config.surface != "execution":
            return super().resolve(name, config, root, shared)
        files = [root / file_of(target) for target in listed(config.target)]
        paths = (skill_file(file) if file.is_dir() else file for file in files)
        definitions = (read_definition(path) for path in paths if path)
        skills = [definition for definition in definitions if definition.kind in ("skill", "command")]
        if config.tools is None:
            asked = [tool for skill in skills for tool in skill.tools or [] if tool_name(tool) == "Bash"]
            tools = SESSION if has_sandbox() else [*(tool for tool in SESSION if tool != "Bash"), *asked]
            config = config.model_copy(update={"tools": list(tools)})
        resolved = super().resolve(name, config, root, shared)
        if len(skills) != 1 or config.model or not is_anthropic_model(resolved):
            return resolved
        choice = {"model": skills[0].model_id or resolved.model, "effort": config.effort or skills[0].effort}
        return resolved.model_copy(update={key: value for key, value in choice.items() if value})


class SessionKind(_ClaudeKind):
    """The `claude-session` kind: a plain session, whose target is CLAUDE.md, AGENTS.md or a rules file."""

    keys = _ClaudeKind.keys - {"triggers", "surface"}
    defaults: ClassVar = {**_ClaudeKind.defaults, "eval_timeout": 1800.0, "max_turns": 60, "tools": list(SESSION)}
    sample_tasks = "session.json"
    judges_routing = False

    def traits(self, config: DomainConfig) -> DomainTraits:
        return replace(super().traits(config), is_always_loaded=True)

    def divide(self, name: str, config: DomainConfig, root: Path, targets: Sequence[str]) -> dict[str, DomainConfig]:
        return {name: config}

    def resolve(self, name: str, config: DomainConfig, root: Path, shared: ModelChoice) -> DomainConfig:
        """It has no rubric of its own, so it has judges only if something is there for them to judge."""
        tasks = [data for _, in_file in self.read_tasks(config, root).values() for data in in_file]
        if not config.rubric and not any(needs_judge(data, config) for data in tasks):
            config = config.model_copy(update={"judged": False})
        return super().resolve(name, config, root, shared)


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
