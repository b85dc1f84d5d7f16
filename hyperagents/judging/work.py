"""Assertions on what an agent did, and not on what it said: its tool calls, and the files that it left."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.util import limits
from hyperagents.util.patterns import is_found

Call = tuple[str, Mapping[str, Any]]  # a tool's name, and its input


@dataclass(frozen=True)
class Work:
    """What an agent did for one task."""

    folder: Path  # as it left it
    calls: Sequence[Call]  # in order, with those of its subagents
    created: Sequence[str]  # the files that were not there before
    events: str  # Claude Code's, as JSON Lines

    def text_of(self, name: str) -> str | None:
        """A file's text. There is none for a link that leads out of the folder."""
        path = self.folder / name
        if not path.is_file() or not path.resolve().is_relative_to(self.folder.resolve()):
            return None
        with path.open("rb") as file:
            return file.read(limits.FILE_BYTES).decode("utf-8", "replace")

    def files(self, glob: str) -> set[str]:
        return {path.relative_to(self.folder).as_posix() for path in self.folder.glob(glob)}


WorkCheck = Callable[[Work], bool]


def _tool_used(fields: Mapping[str, Any]) -> WorkCheck:
    places = _finder({"tool": fields.get("value"), **fields})
    most = fields.get("max")
    least = fields.get("min", 0 if most == 0 else 1)
    if type(least) is not int or type(most or 0) is not int:
        raise ValueError('"min" and "max" must be whole numbers')
    return lambda work: least <= len(places(work)) and (most is None or len(places(work)) <= most)


def _tool_order(fields: Mapping[str, Any]) -> WorkCheck:
    earlier = _finder(fields.get("before"))
    later = _finder(fields.get("after"))
    return lambda work: bool(earlier(work) and later(work)) and earlier(work)[0] < later(work)[0]


def _file_exists(fields: Mapping[str, Any]) -> WorkCheck:
    glob = inner_path(fields.get("value") or fields.get("path"))
    return lambda work: bool(work.files(glob))


def _file_created(fields: Mapping[str, Any]) -> WorkCheck:
    glob = inner_path(fields.get("value") or fields.get("path"))
    return lambda work: not work.files(glob).isdisjoint(work.created)


# Each makes the check for an assertion's fields, or raises `ValueError`.
WORK_CHECKS: dict[str, Callable[[Mapping[str, Any]], WorkCheck]] = {
    "tool-used": _tool_used,
    "tool-order": _tool_order,
    "file-exists": _file_exists,
    "file-created": _file_created,
}


def inner_path(written: object) -> str:
    """A path or a glob inside the project. Raises `ValueError` for anything else."""
    if (
        not isinstance(written, str)
        or not Path(written).parts
        or written.startswith("/")
        or ".." in Path(written).parts
    ):
        raise ValueError(f"it needs a path inside the project, not {written!r}")
    return re.sub(r"\*\*(?=[^/])", "**/*", re.sub(r"\*\*$", "**/*", written))


def _finder(written: object) -> Callable[[Work], list[int]]:
    """A function that gives the places of the calls that fit a tool's name, or {"tool", "input_match"}."""
    fields = written if isinstance(written, dict) else {"tool": written}
    if not isinstance(fields.get("tool"), str):
        raise ValueError('it needs the name of a "tool"')
    names = ("Agent", "Task") if fields["tool"] in ("Agent", "Task") else (fields["tool"],)
    pattern = re.compile(str(fields.get("input_match") or ""))

    def fits(call: Call) -> bool:
        return call[0] in names and is_found(
            pattern.pattern, json.dumps(call[1], ensure_ascii=False, separators=(",", ":"))
        )

    return lambda work: [place for place, call in enumerate(work.calls) if fits(call)]
