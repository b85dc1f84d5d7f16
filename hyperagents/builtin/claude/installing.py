"""Putting subjects, with their real siblings, where Claude Code will load them in a workspace."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from hyperagents.builtin.claude.subjects import Subject, read_definition, roster
from hyperagents.evaluation.changes import is_inside
from hyperagents.formats import front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.formats.plugins import MANIFEST, PARTS, Plugin
from hyperagents.store.snapshot import clear_path, is_plain_file

_PLUGINS = ".claude/plugins"
# Each would let a trial reach outside its workspace, or keep us from starting it.
_GRANTS = ("allowed-tools", "permissionMode", "hooks", "mcpServers", "memory", "isolation", "user-invocable", "paths")
_NOT_COPIED = shutil.ignore_patterns(".claude", ".git", "evals")


def install(subjects: Sequence[Subject], helpers: Sequence[Subject], folder: Path, settings: Mapping[str, str]) -> None:
    """Leave exactly one copy of each. `settings` replace the model and effort in the subjects' front matter."""
    (folder / ".claude").mkdir(exist_ok=True)
    texts = {each: each.in_folder(folder).text for each in (*subjects, *helpers) if each.role != "instructions"}
    for plugin in {subject.plugin for subject in texts if subject.plugin}:
        _copy_plugin(plugin, folder)
    for home in {_home_of(subject, folder) for subject in texts if not subject.plugin}:
        _bring_siblings(home, folder)
    places = {subject: _place(subject, text, folder) for subject, text in texts.items()}
    placed = [places.get(subject) for subject in subjects]
    home = _home_of(subjects[0], folder)
    for path in loaded_files(folder):
        old = read_definition(path).text
        text = old
        if front_matter.body_start(text):
            text = front_matter.without(text, _GRANTS)
            if path in placed:
                text = front_matter.with_values(front_matter.without(text, ("model", "effort")), settings)
        text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(home))
        if text != old:
            path.write_bytes(text.encode())
    for name in ("settings.json", "settings.local.json"):
        clear_path(folder, f".claude/{name}")


def plugin_arguments(folder: Path) -> list[str]:
    """The flags that make Claude Code load the plugins that `install` has copied."""
    return [word for plugin in sorted((folder / _PLUGINS).glob("*")) for word in ("--plugin-dir", str(plugin))]


def loaded_files(folder: Path) -> list[Path]:
    """The Markdown of a workspace's agents, skills and commands, with those that a subfolder has."""
    tops = [folder / _PLUGINS, *(home / part for home in folder.rglob(".claude") for part in PARTS)]
    return [
        path
        for top in tops
        for path in sorted(top.rglob("*.md"))
        if is_inside(folder, str(path)) and is_plain_file(path)
    ]


def _home_of(subject: Subject, folder: Path) -> Path:
    """The folder that holds its `agents`, `skills` or `commands`."""
    ancestors = Path(subject.definition.path).parents
    return folder / next((path.parent for path in ancestors if path.name in PARTS), ".")


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def _copy_plugin(plugin: Plugin, folder: Path) -> None:
    """Copy only its agents, skills and commands: its hooks and servers would run outside the sandbox."""
    copy = clear_path(folder, f"{_PLUGINS}/{_plain(plugin.name)}")
    clear_path(copy, MANIFEST).write_text(json.dumps({"name": plugin.name}))
    for part in PARTS:
        if (source := folder / plugin.folder / part).is_dir():
            shutil.copytree(source, copy / part, ignore=_NOT_COPIED, ignore_dangling_symlinks=True)


def _bring_siblings(home: Path, folder: Path) -> None:
    """Copy in the agents, skills and commands that are kept beside a subject, outside `.claude`, with no manifest."""
    if home == folder / ".claude":
        return
    present = roster(folder)
    for sibling in map(read_definition, sorted(home.glob("agents/*.md"))):
        if sibling.name and sibling.name not in present:
            clear_path(folder, f".claude/agents/{_plain(sibling.name)}.md").write_bytes(sibling.text.encode())
    for source in (*home.glob("commands/*.md"), *(skill.parent for skill in home.glob("skills/*/SKILL.md"))):
        name = f".claude/{source.parent.name}/{source.name}"
        if not (folder / name).exists():
            _copy(source, clear_path(folder, name))


def _copy(source: Path, destination: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, destination, ignore=_NOT_COPIED, ignore_dangling_symlinks=True)
    else:
        shutil.copy2(source, destination)


def _place(subject: Subject, text: str, folder: Path) -> Path:
    """Write it in place of any other copy. Returns the file that Claude Code will load."""
    source = folder / subject.definition.path
    kind = subject.definition.kind
    if kind == "agent":
        name = f".claude/agents/{_plain(subject.name)}.md"
        for path in list((folder / ".claude/agents").rglob("*.md")):
            if read_definition(path).name == Definition("", text).name:
                path.unlink()
    elif kind == "command":
        name = f".claude/commands/{subject.name.replace(':', '/')}.md"
    else:
        name = f".claude/skills/{subject.name}"
    if subject.plugin:
        clear_path(folder, name)
        inner = source.relative_to(folder / subject.plugin.folder)
        return folder / _PLUGINS / _plain(subject.plugin.name) / inner
    if kind == "skill":
        if source.parent != folder / name:
            _copy(source.parent, clear_path(folder, name))
        return (folder / name / source.name).rename(folder / name / "SKILL.md")
    path = clear_path(folder, name)
    path.write_bytes(text.encode())
    return path
