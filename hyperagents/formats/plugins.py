"""Where Claude Code's files lie: in a project's `.claude`, or in a plugin."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hyperagents.errors import InputError
from hyperagents.formats.files import read_json

MANIFEST = ".claude-plugin/plugin.json"
PARTS = ("agents", "skills", "commands")
HOOKS = "hooks/hooks.json"
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.(?:md|mdx|txt))\b")
_INSTRUCTIONS = re.compile(r"(^|/)((CLAUDE|AGENTS)\.md|\.claude/rules/.+\.md)$")


@dataclass(frozen=True)
class Plugin:
    """A folder with a manifest. Claude Code calls what is in it `plugin:name`."""

    name: str
    folder: str  # from the repository's root


def plugin_of(root: Path, path: str) -> Plugin | None:
    """The plugin whose agents, skills, commands or hooks the file is among."""
    for part in PurePosixPath(path).parents:
        manifest = part.parent / MANIFEST
        if part.name in (*PARTS, "hooks") and (root / manifest).is_file():
            fields = read_json(root / manifest, str(manifest))
            name = fields.get("name") if isinstance(fields, dict) else None
            if not isinstance(name, str) or not name:
                raise InputError(f'{manifest} has no "name", so Claude Code would not load the plugin')
            return Plugin(name, str(part.parent))
    return None


def is_instructions(path: str) -> bool:
    """Whether it is a file of standing instructions: CLAUDE.md, AGENTS.md or a rule."""
    return bool(_INSTRUCTIONS.search(path))


def imported_prose(root: Path, names: Iterable[str]) -> list[str]:
    """The project's files of prose that those of `names` which are instructions import with `@`, however deeply."""
    pending = list(filter(is_instructions, names))
    found: list[str] = []
    while pending:
        path = root / pending.pop()
        for written in _IMPORT.findall(path.read_text("utf-8", "replace")) if path.is_file() else []:
            name = os.path.relpath(path.parent / written, root)
            if name not in found and not name.startswith("..") and (root / name).is_file():
                found.append(name)
                pending.append(name)
    return found
