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
    name: str
    kind: str
    target: str
    names: set[str] = field(default_factory=set)  # that an eval set may call it by
    tasks: dict[str, str] = field(default_factory=dict)  # as the config has them


def suggested_domains(repo: Repo, targets: Sequence[str]) -> list[SuggestedDomain]:
    """For the one target that is given, or else for all that `.claude` holds."""
    root = repo.root
    loaded = [real.relative_to(root).as_posix() for real in claude_files(root).values() if real.is_relative_to(root)]
    files = list(dict.fromkeys([*loaded, *repo.files()]))
    candidates = [name for name in files if covers(file_of(targets[0]), name)] if targets else loaded
    found = [
        *filter(None, (_offer(root, name, name in targets) for name in dict.fromkeys(candidates))),
        *_hooks(root, files),
    ]
    if targets:
        found = [
            own for own in found if covers(file_of(targets[0]), own.target) or covers(own.target, file_of(targets[0]))
        ]
        if len(targets) > 1 or len(found) != 1:
            return []
        found[0].target = targets[0]
    found = list({own.name: own for own in reversed(found)}.values())[::-1]
    for name in likely_task_files(files) if found else ():
        with contextlib.suppress(InputError):
            _match(root, name, found)
    return found


def likely_task_files(files: Sequence[str]) -> list[str]:
    return [
        name
        for name in files
        if name.lower().endswith(TASK_SUFFIXES)
        and not name.startswith(".hyperagents/")
        and re.search("eval|trigger|task|cases|calls", name.lower())
    ]


def _offer(root: Path, path: str, is_named: bool) -> SuggestedDomain | None:
    """A command is offered only to someone who names it."""
    with contextlib.suppress(InputError):
        own = Definition(path, read_text(root / path, path) if path.lower().endswith(".md") else "")
        names = {own.name or "", own.fallback_name}
        if own.kind == "skill" and own.fallback_name and not (root / path).with_name(".git").exists():
            return SuggestedDomain(_plain(own.fallback_name), "claude-skill", str(PurePosixPath(path).parent), names)
        if own.kind == "command" and is_named and ".claude" in PurePosixPath(path).parts:
            return SuggestedDomain(_plain(PurePosixPath(path).stem), "claude-skill", path, names)
        if own.kind == "agent" and own.name and not own.dropped and "agents" in PurePosixPath(path).parts:
            return SuggestedDomain(_plain(own.name), "claude-agent", path, names)
    return None


def _hooks(root: Path, files: Sequence[str]) -> Iterator[SuggestedDomain]:
    """The script that a hook runs is what should change, where it has one."""
    with contextlib.suppress(InputError):
        for handler in read_hooks(SETTINGS, read_json(root / SETTINGS, SETTINGS)).handlers:
            if handler.type == "command" and handler.event in EVENTS_THAT_BLOCK:
                words = re.sub(
                    r"""["']|\$\{?CLAUDE_PROJECT_DIR\}?["']?/""",
                    "",
                    " ".join(map(str, [handler.fields["command"], *handler.fields.get("args", [])])),
                ).split()
                script = next((name for word in words if (name := word.removeprefix("./")) in files), SETTINGS)
                yield SuggestedDomain(_plain(PurePosixPath(script).stem), "claude-hook", script)


def _match(root: Path, name: str, found: Sequence[SuggestedDomain]) -> None:
    tasks = read_tasks(root / name, name)
    said = evals.target_of(load(root / name, name))
    path = PurePosixPath(name)
    are_calls = all(task.get("expected") in ("block", "allow") for task in tasks)
    if are_calls and len(hooks := [own for own in found if own.kind == "claude-hook"]) == 1:
        hooks[0].tasks.setdefault("tasks", name)
        return
    for own in found:
        beside = name.startswith(f"{own.target}/") or own.name in (*path.parts, path.stem)
        if said in own.names if said else beside or (len(found) == 1 and path.stem == "evals"):
            own.tasks.setdefault("triggers" if all(map(is_trigger, tasks)) else "tasks", name)


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-") or "agent"
