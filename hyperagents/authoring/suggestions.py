"""What a repository's Claude Code files could be tested with: a domain for each, and any tasks that name it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from hyperagents.builtin.hook import SETTINGS
from hyperagents.errors import InputError
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.formats import evals
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import read_json, read_text
from hyperagents.formats.hooks import EVENTS_THAT_BLOCK, read_hooks
from hyperagents.formats.tasks import TASK_SUFFIXES, is_trigger, load, read_tasks
from hyperagents.spec.targets import covers, file_of
from hyperagents.system.git import Repo


@dataclass
class SuggestedDomain:
    """A domain that could test one agent, skill, command or hook."""

    name: str
    kind: str
    target: str
    names: set[str] = field(default_factory=set)  # that an eval set may call it by
    tasks: dict[str, str] = field(default_factory=dict)  # as the config has them


def suggested_domains(repo: Repo, targets: Sequence[str]) -> list[SuggestedDomain]:
    """Suggest a domain for the one target that is given, or else for all that `.claude` holds."""
    root = repo.root
    loaded = [real.relative_to(root).as_posix() for real in claude_files(root).values() if real.is_relative_to(root)]
    files = list(dict.fromkeys([*loaded, *repo.files()]))
    candidates = [name for name in files if covers(file_of(targets[0]), name)] if targets else loaded
    suggestions = []
    for name in dict.fromkeys(candidates):
        if suggestion := _for_definition(root, name, is_named=name in targets):
            suggestions.append(suggestion)
    suggestions += _for_hooks(root, files)
    if targets:
        file = file_of(targets[0])
        suggestions = [each for each in suggestions if covers(file, each.target) or covers(each.target, file)]
        if len(targets) > 1 or len(suggestions) != 1:
            return []
        suggestions[0].target = targets[0]
    if not suggestions:
        return []
    first_of_each_name = {suggestion.name: suggestion for suggestion in reversed(suggestions)}
    suggestions = list(reversed(first_of_each_name.values()))
    for name in likely_task_files(files):
        with contextlib.suppress(InputError):
            _assign_tasks(root, name, suggestions)
    return suggestions


def likely_task_files(files: Sequence[str]) -> list[str]:
    """The user's files whose paths suggest that they hold tasks."""
    return [
        name
        for name in files
        if name.lower().endswith(TASK_SUFFIXES)
        and not name.startswith(".hyperagents/")
        and re.search("eval|trigger|task|cases|calls", name.lower())
    ]


def _for_definition(root: Path, path: str, *, is_named: bool) -> SuggestedDomain | None:
    """The domain for an agent, a skill or a command. A command is offered only to someone who names it."""
    with contextlib.suppress(InputError):
        definition = Definition(path, read_text(root / path, path) if path.lower().endswith(".md") else "")
        names = {definition.name or "", definition.fallback_name}
        if definition.kind == "skill" and definition.fallback_name and not (root / path).with_name(".git").exists():
            return SuggestedDomain(
                _domain_name(definition.fallback_name), "claude-skill", str(PurePosixPath(path).parent), names
            )
        if definition.kind == "command" and is_named and ".claude" in PurePosixPath(path).parts:
            return SuggestedDomain(_domain_name(PurePosixPath(path).stem), "claude-skill", path, names)
        if (
            definition.kind == "agent"
            and definition.name
            and not definition.dropped
            and "agents" in PurePosixPath(path).parts
        ):
            return SuggestedDomain(_domain_name(definition.name), "claude-agent", path, names)
    return None


def _for_hooks(root: Path, files: Sequence[str]) -> Iterator[SuggestedDomain]:
    """A domain for each hook that can block. The script that a hook runs is what should change, where it has one."""
    with contextlib.suppress(InputError):
        for handler in read_hooks(SETTINGS, read_json(root / SETTINGS, SETTINGS)).handlers:
            if handler.type == "command" and handler.event in EVENTS_THAT_BLOCK:
                command = " ".join(map(str, [handler.fields["command"], *handler.fields.get("args", [])]))
                words = re.sub(r"""["']|\$\{?CLAUDE_PROJECT_DIR\}?["']?/""", "", command).split()
                paths = [word.removeprefix("./") for word in words]
                script = next((path for path in paths if path in files), SETTINGS)
                yield SuggestedDomain(_domain_name(PurePosixPath(script).stem), "claude-hook", script)


def _assign_tasks(root: Path, name: str, suggestions: Sequence[SuggestedDomain]) -> None:
    """Give a task file to each suggestion that it names or, if it names nothing, that it lies beside."""
    tasks = read_tasks(root / name, name)
    named_target = evals.target_of(load(root / name, name))
    path = PurePosixPath(name)
    are_calls = all(task.get("expected") in ("block", "allow") for task in tasks)
    hooks = [suggestion for suggestion in suggestions if suggestion.kind == "claude-hook"]
    if are_calls and len(hooks) == 1:
        hooks[0].tasks.setdefault("tasks", name)
        return
    key = "triggers" if all(map(is_trigger, tasks)) else "tasks"
    for suggestion in suggestions:
        if named_target:
            belongs = named_target in suggestion.names
        else:
            is_beside = name.startswith(f"{suggestion.target}/") or suggestion.name in (*path.parts, path.stem)
            belongs = is_beside or (len(suggestions) == 1 and path.stem == "evals")
        if belongs:
            suggestion.tasks.setdefault(key, name)


def _domain_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-") or "agent"
