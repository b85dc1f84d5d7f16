"""The agents, skills or instructions that a domain tests."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from hyperagents.errors import InputError
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.formats.definitions import Definition
from hyperagents.formats.plugins import Plugin, is_instructions, plugin_of
from hyperagents.spec.targets import covers, file_of
from hyperagents.store.snapshot import Snapshot

Role = Literal["agent", "skill", "instructions"]
_ROLES: dict[str, Role] = {"claude-agent": "agent", "claude-skill": "skill", "claude-session": "instructions"}
_NEEDS = {
    "agent": "an agent file, with front matter",
    "skill": "a SKILL.md or a command",
    "instructions": "CLAUDE.md, AGENTS.md or a rules file",
}


@dataclass(frozen=True)
class Subject:
    """An agent, a skill, a command or a file of instructions that is under test."""

    name: str
    definition: Definition  # the baseline's
    role: Role  # a command is a skill
    plugin: Plugin | None = None

    @property
    def is_agent(self) -> bool:
        return self.role == "agent"

    @property
    def called(self) -> str:
        """What Claude Code calls it."""
        return f"{self.plugin.name}:{self.name}" if self.plugin else self.name

    def in_folder(self, folder: Path) -> Definition:
        """Its definition as a workspace has it."""
        return read_definition(folder / self.definition.path)


def subjects_of(domain: str, kind: str, view: Snapshot, root: Path) -> list[Subject]:
    """Those among a domain's targets that its kind runs, in the order of the targets."""
    role = _ROLES[kind]
    subjects = subjects_in(view, root)
    if chosen := [subject for subject in subjects if subject.role == role]:
        return chosen
    hint = next((f". Its kind is {kind}" for kind in _ROLES if subjects and _ROLES[kind] == subjects[0].role), "")
    raise InputError(f"the domain {domain} needs {_NEEDS[role]} as its target, not {', '.join(view.targets)}{hint}")


def subjects_in(view: Snapshot, root: Path) -> list[Subject]:
    """All that the targets hold. Markdown that is named as a target, and is nothing else, is taken for instructions."""
    files = view.files(view.baseline)
    paths: list[str] = []
    for target in view.targets:
        paths += [path for path in files if covers(file_of(target), path) and path.lower().endswith(".md")]
    skill_folders = [
        str(PurePosixPath(path).parent) for path in paths if PurePosixPath(path).name.lower() == "skill.md"
    ]
    subjects = []
    for path in dict.fromkeys(paths):
        definition = Definition(path, files[path].decode("utf-8", "replace"))
        if definition.kind != "skill" and any(covers(folder, path) for folder in skill_folders):
            continue
        if is_instructions(path) or (definition.kind == "not_an_agent" and path in map(file_of, view.targets)):
            subjects.append(Subject(path, definition, "instructions"))
        elif definition.kind == "agent" and definition.dropped:
            raise InputError(f"{path}: Claude Code would skip this agent: {definition.dropped}")
        elif definition.kind != "not_an_agent":
            subjects.append(subject_for(definition, root))
    return subjects


def subject_for(definition: Definition, root: Path) -> Subject:
    """An agent, a skill or a command. One that `.claude` links to is the project's own, even if it is in a plugin."""
    links = [name for name, real in claude_files(root).items() if real == root / definition.path]
    path = PurePosixPath(links[0] if links else definition.path)
    plugin = None if links else plugin_of(root, definition.path)
    if definition.kind == "skill":
        is_nested = path.parent.parent.name != "skills"  # a plugin does not load such a one unless its manifest says
        return Subject(
            path.parent.name or definition.name or root.name, definition, "skill", None if is_nested else plugin
        )
    folder = "commands" if definition.kind == "command" else "agents"
    inner = path.parts[len(path.parts) - path.parts[::-1].index(folder) : -1] if folder in path.parts else ()
    if definition.kind == "command":
        return Subject(":".join([*inner, path.stem]), definition, "skill", plugin)
    return Subject(":".join([*(inner if plugin else ()), definition.name or ""]), definition, "agent", plugin)


def roster(root: Path) -> dict[str, Definition]:
    """The project's agents, by name."""
    names = (name for name in claude_files(root) if re.fullmatch(r"\.claude/agents/.*\.md", name))
    definitions = (read_definition(root / name) for name in names)
    return {agent.name: agent for agent in definitions if agent.name and agent.kind == "agent" and not agent.dropped}


def read_definition(path: Path) -> Definition:
    return Definition(path.as_posix(), path.read_bytes().decode("utf-8", "replace") if path.is_file() else "")
