"""The read-only tools with which a judge checks claims against one folder."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from hyperagents.models.messages import TEXT, Body, object_of

_LINES = 200
_LINE_CHARS = 300
_FILE_BYTES = 2_000_000
TOOLS: list[Body] = [
    {
        "name": "read_file",
        "description": f"Read {_LINES} numbered lines of a file of the project.",
        "input_schema": object_of(path=TEXT, first_line={"type": "integer"}),
    },
    {
        "name": "search",
        "description": "List the project's files whose paths hold this text, and the lines that do.",
        "input_schema": object_of(text=TEXT),
    },
]


def use(folder: Path, call: Body) -> Body:
    """Carry out a judge's tool call on the folder, and return the block with its result."""
    arguments = call.get("input") or {}
    try:
        if call.get("name") == "read_file":
            file_lines = _read(folder, folder / arguments["path"])
            numbered = (f"{number}: {line}" for number, line in enumerate(file_lines, 1))
            skipped = max(0, int(arguments.get("first_line") or 1) - 1)
            lines: Iterator[str] = itertools.islice(numbered, skipped, None)
        else:
            lines = _search(folder, str(arguments["text"]))
        text = "\n".join(line[:_LINE_CHARS] for line in itertools.islice(lines, _LINES)) or "Nothing."
    except (KeyError, TypeError, ValueError, OSError):
        text = "There is no such file in the project."
    return {"type": "tool_result", "tool_use_id": call.get("id"), "content": text}


def _read(folder: Path, path: Path) -> list[str]:
    """A file's lines. One outside the folder is taken not to exist."""
    if not path.resolve().is_relative_to(folder.resolve()) or not path.is_file():
        raise FileNotFoundError
    with path.open("rb") as file:
        return file.read(_FILE_BYTES).decode("utf-8", "replace").split("\n")


def _search(folder: Path, text: str) -> Iterator[str]:
    """Each path, and each line of a file, that holds the text."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if ".git" in name.parts or not path.is_file() or path.is_symlink():
            continue
        if text in str(name):
            yield str(name)
        for number, line in enumerate(_read(folder, path), 1):
            if text in line:
                yield f"{name}:{number}: {line}"
