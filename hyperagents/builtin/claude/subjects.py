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
    name: str  # what Claude Code calls it
    definition: Definition  # the baseline's

    @property
    def is_agent(self) -> bool:
        return self.definition.kind == "agent"

    def in_folder(self, folder: Path) -> Definition:
        return _read(folder / self.definition.path)


def subjects_of(domain: str, kind: str, view: Snapshot, root: Path) -> list[Subject]:
    """In the order of the targets."""
    files = view.files(view.baseline)
    wanted = ("agent",) if kind == "claude-agent" else ("skill", "command")
    paths = dict.fromkeys(path for target in view.targets for path in files if covers(file_of(target), path))
    found = [Definition(path, files[path].decode("utf-8", "replace")) for path in paths if path.lower().endswith(".md")]
    if not (own := [definition for definition in found if definition.kind in wanted]):
        needs = "an agent file, with front matter" if kind == "claude-agent" else "a SKILL.md or a command"
        raise InputError(f"the domain {domain} needs {needs} as its target, not {', '.join(view.targets)}")
    for definition in own:
        if definition.kind == "agent" and definition.dropped:
            raise InputError(f"{definition.path}: Claude Code would skip this agent: {definition.dropped}")
    return [Subject(_name(definition, root), definition) for definition in own]


def roster(root: Path) -> dict[str, Definition]:
    """The project's agents, by name."""
    found = (_read(root / name) for name in claude_files(root) if re.fullmatch(r"\.claude/agents/.*\.md", name))
    return {own.name: own for own in found if own.name and own.kind == "agent" and not own.dropped}


def install(subjects: list[Subject], folder: Path, settings: Mapping[str, str]) -> None:
    """Leave exactly one copy of each, with `settings` in its front matter, among its real siblings."""
    texts = {subject.name: subject.in_folder(folder).text for subject in subjects}
    above = (folder / subjects[0].definition.path).parents
    plugin = next((own.parent for own in above if own.name in ("agents", "skills", "commands")), folder)
    placed = []
    for subject in subjects:
        source = folder / subject.definition.path
        if subject.is_agent:
            _bring_siblings(source.parent, folder)
        else:
            placed.append(_place_skill(subject, source, folder))
    for path in list((folder / ".claude/agents").rglob("*.md")):
        if subjects[0].is_agent and _read(path).name in texts:
            path.unlink()
    for name, text in texts.items() if subjects[0].is_agent else ():
        placed.append(path := clear_path(folder, f".claude/agents/{_file_name(name)}"))
        path.write_bytes(text.encode())
    for path in (folder / ".claude").rglob("*.md"):
        text = old = _read(path).text
        if front_matter.body_start(text):
            text = front_matter.without(text, (*_GRANTS, *["model", "effort"] * (path in placed)))
            text = front_matter.with_values(text, settings if path in placed else {})
        if (text := text.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin))) != old:
            path.write_bytes(text.encode())
    for name in ("settings.json", "settings.local.json"):
        clear_path(folder, f".claude/{name}")


def _read(path: Path) -> Definition:
    return Definition(path.as_posix(), path.read_bytes().decode("utf-8", "replace") if path.is_file() else "")


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name) + ".md"


def _name(definition: Definition, root: Path) -> str:
    if definition.kind == "agent":
        return definition.name or ""
    links = [name for name, real in claude_files(root).items() if real == root / definition.path]
    path = PurePosixPath(links[0] if links else definition.path)
    if definition.kind == "skill":
        return path.parent.name or definition.name or root.name
    return ":".join(path.with_suffix("").parts[len(path.parts) - path.parts[::-1].index("commands") :])


def _bring_siblings(source: Path, folder: Path) -> None:
    """A plugin keeps its agents outside `.claude`."""
    if source.name == "agents" and not source.is_relative_to(folder / ".claude"):
        present = roster(folder)
        for own in map(_read, sorted(source.glob("*.md"))):
            if own.name and own.name not in present:
                clear_path(folder, f".claude/agents/{_file_name(own.name)}").write_bytes(own.text.encode())


def _place_skill(subject: Subject, source: Path, folder: Path) -> Path:
    if subject.definition.kind == "command":
        data = source.read_bytes()
        (path := clear_path(folder, f".claude/commands/{subject.name.replace(':', '/')}.md")).write_bytes(data)
        return path
    home = folder / ".claude/skills" / subject.name
    beside = [source.parent] if source.parent != home else []
    if source.parent.parent.name == "skills":  # a plugin's
        beside += [own for own in source.parent.parent.iterdir() if not (home.parent / own.name).exists()]
    for own in filter(Path.is_dir, dict.fromkeys(beside)):
        copy = clear_path(folder, f".claude/skills/{subject.name if own == source.parent else own.name}")
        shutil.copytree(own, copy, ignore=shutil.ignore_patterns(".claude", ".git"), ignore_dangling_symlinks=True)
    return (home / source.name).rename(home / "SKILL.md")
