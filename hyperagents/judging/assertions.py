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
    found = iter(line.strip("# \t").casefold() for line in text.splitlines() if line.startswith("#"))
    return all(heading.strip("# \t").casefold() in found for heading in _each(wanted))


def _each(value: Any) -> list[str]:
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
    text: str
    check: Callable[[str], bool] | None = None  # none for prose
    sees_changes: bool = False  # whether it searches the lines that were added to files, beside the report


def assertions_of(task: Task) -> list[Assertion]:
    """Raises `ValueError` for one that could never be checked."""
    given = task.data.get("assertions") or []
    return [assertion_from(own) for own in (given if isinstance(given, list) else [given])]


def assertion_from(given: object) -> Assertion:
    own: dict[str, Any] = given if isinstance(given, dict) else {"text": given}
    kind = str(own.get("type") or "").replace("_", "-")
    value = own.get("value")
    if not (check := _CHECKS.get(kind.removeprefix("not-"))):
        if not isinstance(text := value if kind in _PROSE else own.get("text"), str) or not text.strip():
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
    words = own.get("text") or f"{kind} {'' if value is None else as_text(value)}".strip()
    return Assertion(
        words, lambda text: check(text, value) != kind.startswith("not-"), "contains" in kind or "regex" in kind
    )


def invented(report: str, asked: str, folders: Sequence[Path]) -> list[str]:
    """Each `path:line`, and each path listed under Artifacts, that none of the folders has.

    What is in `asked`, the task and what tools gave, is no invention: the report may be saying that it is missing.
    """
    cited = {found[0]: (found[1], int(found[2]), int(found[3] or found[2])) for found in _CITED.finditer(report)}
    cited |= {path: (path, 0, 0) for section in _ARTIFACTS.findall(report) for path in _LISTED.findall(section)}
    return [
        text
        for text, (path, first, last) in cited.items()
        if text not in asked
        and not path.startswith(("/", ".."))
        and ("/" in path or not first or _is_a_kind_of_file(path, folders))
        and (first > last or not any(_has(folder, path, last) for folder in folders))
    ]


def _is_a_kind_of_file(name: str, folders: Sequence[Path]) -> bool:
    """`db.prod:5432` and `Node.js:18` cite nothing."""
    return name != "Node.js" and any(any(folder.rglob(f"*{Path(name).suffix}")) for folder in folders)


def _has(folder: Path, path: str, line: int) -> bool:
    """A report may give only the end of a path."""
    files = [folder / path] if (folder / path).is_file() else folder.rglob(path.removeprefix("./"))
    inside = (file for file in files if file.is_file() and file.resolve().is_relative_to(folder.resolve()))
    return any(len(file.read_bytes().splitlines()) >= line for file in inside)
