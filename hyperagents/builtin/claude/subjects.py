"""The agents or skills that a domain tests, and how they are put where Claude Code will load them."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hyperagents.errors import InputError
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.formats import front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.spec.targets import covers, file_of
from hyperagents.store.snapshot import Snapshot, clear_path

# Each would let a trial reach outside its workspace, or keep us from starting it.
_GRANTS = ("allowed-tools", "permissionMode", "hooks", "mcpServers", "memory", "isolation", "user-invocable", "paths")


@dataclass(frozen=True)
class Subject:
    """An agent, a skill or a command that is under test."""

    name: str  # what Claude Code calls it
    definition: Definition  # the baseline's

    @property
    def is_agent(self) -> bool:
        return self.definition.kind == "agent"

    def in_folder(self, folder: Path) -> Definition:
        """Its definition as a workspace has it."""
        return _read(folder / self.definition.path)


def subjects_of(domain: str, kind: str, view: Snapshot, root: Path) -> list[Subject]:
    """The agents or skills among a domain's targets, in the order of the targets."""
    files = view.files(view.baseline)
    wanted = ("agent",) if kind == "claude-agent" else ("skill", "command")
    paths: list[str] = []
    for target in view.targets:
        paths += [path for path in files if covers(file_of(target), path) and path.lower().endswith(".md")]
    documents = [Definition(path, files[path].decode("utf-8", "replace")) for path in dict.fromkeys(paths)]
    definitions = [definition for definition in documents if definition.kind in wanted]
    if not definitions:
        needs = "an agent file, with front matter" if kind == "claude-agent" else "a SKILL.md or a command"
        raise InputError(f"the domain {domain} needs {needs} as its target, not {', '.join(view.targets)}")
    for definition in definitions:
        if definition.kind == "agent" and definition.dropped:
            raise InputError(f"{definition.path}: Claude Code would skip this agent: {definition.dropped}")
    return [Subject(_name(definition, root), definition) for definition in definitions]


def roster(root: Path) -> dict[str, Definition]:
    """The project's agents, by name."""
    definitions = (_read(root / name) for name in claude_files(root) if re.fullmatch(r"\.claude/agents/.*\.md", name))
    return {agent.name: agent for agent in definitions if agent.name and agent.kind == "agent" and not agent.dropped}


def install(subjects: list[Subject], folder: Path, settings: Mapping[str, str]) -> None:
    """Leave exactly one copy of each, with `settings` in its front matter, among its real siblings."""
    texts = {subject.name: subject.in_folder(folder).text for subject in subjects}
    ancestors = (folder / subjects[0].definition.path).parents
    plugin = next((path.parent for path in ancestors if path.name in ("agents", "skills", "commands")), folder)
    placed = []
    for subject in subjects:
        source = folder / subject.definition.path
        if subject.is_agent:
            _bring_siblings(source.parent, folder)
        else:
            placed.append(_place_skill(subject, source, folder))
    if subjects[0].is_agent:
        placed += _place_agents(texts, folder)
    for path in (folder / ".claude").rglob("*.md"):
        old = _read(path).text
        text = old
        if front_matter.body_start(text):
            dropped = (*_GRANTS, "model", "effort") if path in placed else _GRANTS
            text = front_matter.without(text, dropped)
            text = front_matter.with_values(text, settings if path in placed else {})
        text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin))
        if text != old:
            path.write_bytes(text.encode())
    for name in ("settings.json", "settings.local.json"):
        clear_path(folder, f".claude/{name}")


def _read(path: Path) -> Definition:
    return Definition(path.as_posix(), path.read_bytes().decode("utf-8", "replace") if path.is_file() else "")


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name) + ".md"


def _name(definition: Definition, root: Path) -> str:
    """What Claude Code calls it. A skill or a command is named by its path, or by that of a link to it."""
    if definition.kind == "agent":
        return definition.name or ""
    links = [name for name, real in claude_files(root).items() if real == root / definition.path]
    path = PurePosixPath(links[0] if links else definition.path)
    if definition.kind == "skill":
        return path.parent.name or definition.name or root.name
    after_commands = len(path.parts) - path.parts[::-1].index("commands")
    return ":".join(path.with_suffix("").parts[after_commands:])


def _bring_siblings(source: Path, folder: Path) -> None:
    """Copy in the other agents of a plugin, which keeps them outside `.claude`."""
    if source.name == "agents" and not source.is_relative_to(folder / ".claude"):
        present = roster(folder)
        for sibling in map(_read, sorted(source.glob("*.md"))):
            if sibling.name and sibling.name not in present:
                clear_path(folder, f".claude/agents/{_file_name(sibling.name)}").write_bytes(sibling.text.encode())


def _place_agents(texts: Mapping[str, str], folder: Path) -> list[Path]:
    """Write these agents, given by name, in place of any others with the same names. Returns their files."""
    for path in list((folder / ".claude/agents").rglob("*.md")):
        if _read(path).name in texts:
            path.unlink()
    placed = []
    for name, text in texts.items():
        path = clear_path(folder, f".claude/agents/{_file_name(name)}")
        path.write_bytes(text.encode())
        placed.append(path)
    return placed


def _place_skill(subject: Subject, source: Path, folder: Path) -> Path:
    """Put a skill or a command where Claude Code loads it, with its plugin's other skills. Returns its file."""
    if subject.definition.kind == "command":
        data = source.read_bytes()
        path = clear_path(folder, f".claude/commands/{subject.name.replace(':', '/')}.md")
        path.write_bytes(data)
        return path
    home = folder / ".claude/skills" / subject.name
    to_copy = [source.parent] if source.parent != home else []
    if source.parent.parent.name == "skills":  # a plugin's
        to_copy += [skill for skill in source.parent.parent.iterdir() if not (home.parent / skill.name).exists()]
    for skill in filter(Path.is_dir, dict.fromkeys(to_copy)):
        name = subject.name if skill == source.parent else skill.name
        copy = clear_path(folder, f".claude/skills/{name}")
        shutil.copytree(skill, copy, ignore=shutil.ignore_patterns(".claude", ".git"), ignore_dangling_symlinks=True)
    return (home / source.name).rename(home / "SKILL.md")
