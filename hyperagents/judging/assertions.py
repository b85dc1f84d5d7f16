"""A task's assertions. Those that code can check are checked here; prose goes to a judge."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.spec.tasks import Task, as_text

PATH = r"(?<![\w/.:@~$-])(?:\.?/)?(?:[\w.@+-]+/)*[\w@+-][\w.@+-]*\.[A-Za-z]\w{0,9}"
_CITED = re.compile(rf"({PATH})(?::|#L)(\d{{1,9}})(?:[-\u2013]L?(\d{{1,9}}))?")
_ARTIFACTS = re.compile(r"^#+ *Artifacts *$(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_LISTED = re.compile(rf"^[ \t]*(?:[-*+]|\d+\.)?[ \t]*[`*\[]*({PATH})(?![\w(/])", re.MULTILINE)
_PROSE = ("llm-rubric", "llm", "factuality", "model-graded-closedqa")


def _is_json(text: str, value: object) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _has_headings(text: str, wanted: Any) -> bool:
    """Whether the text has these headings, in this order."""
    # An iterator, so that each search goes on from where the last one ended.
    remaining = iter(line.strip("# \t").casefold() for line in text.splitlines() if line.startswith("#"))
    return all(heading.strip("# \t").casefold() in remaining for heading in _each(wanted))


def _each(value: Any) -> list[str]:
    """An assertion's value as a list of texts, whether it gives one or several."""
    return [as_text(item) for item in value] if isinstance(value, list) else [as_text(value)]


_CHECKS: dict[str, Callable[[str, Any], bool]] = {
    "contains": lambda text, value: all(item in text for item in _each(value)),
    "contains-all": lambda text, value: all(item in text for item in _each(value)),
    "contains-any": lambda text, value: any(item in text for item in _each(value)),
    "icontains": lambda text, value: all(item.casefold() in text.casefold() for item in _each(value)),
    "equals": lambda text, value: text.strip() == as_text(value).strip(),
    "starts-with": lambda text, value: text.lstrip().startswith(as_text(value)),
    "regex": lambda text, value: bool(re.search(as_text(value), text, re.MULTILINE)),
    "is-json": _is_json,
    "structure": _has_headings,
}


@dataclass(frozen=True)
class Assertion:
    """One thing that should be true of an answer."""

    text: str
    check: Callable[[str], bool] | None = None  # none for prose
    sees_changes: bool = False  # whether it searches the lines that were added to files, beside the report


def assertions_of(task: Task) -> list[Assertion]:
    """A task's assertions. Raises `ValueError` for one that could never be checked."""
    entries = task.data.get("assertions") or []
    if not isinstance(entries, list):
        entries = [entries]
    return [assertion_from(entry) for entry in entries]


def assertion_from(given: object) -> Assertion:
    """Read an assertion as a task file has it: a text, or an object. Raises `ValueError` if it cannot be checked."""
    fields: dict[str, Any] = given if isinstance(given, dict) else {"text": given}
    kind = str(fields.get("type") or "").replace("_", "-")
    value = fields.get("value")
    check = _CHECKS.get(kind.removeprefix("not-"))
    if not check:
        text = value if kind in _PROSE else fields.get("text")
        if not isinstance(text, str) or not text.strip():
            raise ValueError(
                f'an assertion needs a "text", or a "type" out of {", ".join(_CHECKS)}: {given!r:.80}. '
                "`hyperagents tasks import` leaves such ones out"
            )
        return Assertion(text)
    if value in (None, "", []) and check is not _is_json:
        raise ValueError(f'the assertion of type "{kind}" needs a "value"')
    try:
        check("", value)
    except re.error as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}") from None
    shown_value = "" if value is None else as_text(value)
    is_negated = kind.startswith("not-")
    return Assertion(
        text=fields.get("text") or f"{kind} {shown_value}".strip(),
        check=lambda output: check(output, value) != is_negated,
        sees_changes="contains" in kind or "regex" in kind,
    )


def invented(report: str, asked: str, folders: Sequence[Path]) -> list[str]:
    """Each `path:line`, and each path listed under Artifacts, that none of the folders has.

    What is in `asked`, the task and what tools gave, is no invention: the report may be saying that it is missing.
    """
    missing = []
    for citation, (path, first, last) in _citations(report).items():
        if citation in asked or path.startswith(("/", "..")):
            continue
        if first and "/" not in path and not _is_a_kind_of_file(path, folders):
            continue
        if first > last or not any(_has(folder, path, last) for folder in folders):
            missing.append(citation)
    return missing


def _citations(report: str) -> dict[str, tuple[str, int, int]]:
    """The path, first line and last line of each citation, by its text. A listed artifact's lines are 0."""
    citations = {}
    for match in _CITED.finditer(report):
        path, first, last = match.groups()
        citations[match[0]] = (path, int(first), int(last or first))
    for section in _ARTIFACTS.findall(report):
        for path in _LISTED.findall(section):
            citations[path] = (path, 0, 0)
    return citations


def _is_a_kind_of_file(name: str, folders: Sequence[Path]) -> bool:
    """Whether any file in the folders has this name's suffix. `db.prod:5432` and `Node.js:18` cite nothing."""
    return name != "Node.js" and any(any(folder.rglob(f"*{Path(name).suffix}")) for folder in folders)


def _has(folder: Path, path: str, line: int) -> bool:
    """Whether the folder has this file, with at least so many lines. A report may give only the end of a path."""
    files = [folder / path] if (folder / path).is_file() else folder.rglob(path.removeprefix("./"))
    inside = (file for file in files if file.is_file() and file.resolve().is_relative_to(folder.resolve()))
    return any(len(file.read_bytes().splitlines()) >= line for file in inside)
