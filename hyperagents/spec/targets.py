"""Targets by name: a file, a folder, or `file::key` for a string inside a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

EVERY_DESCRIPTION = "*"  # as a key
_PROSE = ("", ".md", ".mdx", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".hbs", ".tmpl", ".xml")
_CODE = (
    *(".py", ".pyi", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"),
    *(".sh", ".bash", ".zsh", ".rb", ".php", ".pl", ".lua", ".r", ".jl", ".ex"),
    *(".go", ".rs", ".java", ".kt", ".scala", ".swift", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs"),
)


def file_of(target: str) -> str:
    return target.partition("::")[0]


def key_of(target: str) -> str:
    """The key of a string inside a file, or "" for any other target."""
    return target.partition("::")[2]


def is_prose(part: str) -> bool:
    """Whether it is a prompt, and not code or data."""
    return bool(key_of(part)) or PurePosixPath(part).suffix.lower() in _PROSE


def is_code(part: str) -> bool:
    """Whether it is the whole of a program's file."""
    return not key_of(part) and PurePosixPath(part).suffix.lower() in _CODE


def main_file_first(parts: Iterable[str]) -> list[str]:
    """The parts with `SKILL.md` first, which is the main file of a skill's folder."""
    return sorted(parts, key=lambda part: PurePosixPath(part).name.lower() != "skill.md")


def covers(target: str, other: str) -> bool:
    """Whether `other` is the target, or lies inside it."""
    if key_of(target) == EVERY_DESCRIPTION:
        return file_of(other) == file_of(target) and bool(re.search(r"(description(@\d+)?|__doc__|\*)$", other))
    if key_of(target):
        return other == target or other.startswith(f"{target}.")
    return other == target or other.startswith((f"{target}/", f"{target}::"))


def overlap(some: Sequence[str], others: Sequence[str]) -> bool:
    """Whether a target in one list is, or lies inside, a target in the other."""
    return any(covers(target, other) or covers(other, target) for target in some for other in others)
