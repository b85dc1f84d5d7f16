"""A task's assertions. Those that code can check are checked here; prose goes to a judge."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from hyperagents.formats.suites import JUDGED
from hyperagents.judging import promptfoo_checks
from hyperagents.judging.work import WORK_CHECKS, WorkCheck, inner_path
from hyperagents.spec.tasks import Task, as_text
from hyperagents.util.patterns import is_found, matches
from hyperagents.util.text import comparable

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
    "icontains-any": lambda text, value: any(item.casefold() in text.casefold() for item in _each(value)),
    "equals": lambda text, value: text.strip() == as_text(value).strip(),
    "starts-with": lambda text, value: text.lstrip().startswith(as_text(value)),
    "regex": lambda text, value: is_found(as_text(value), text, re.MULTILINE),
    "is-json": _is_json,
    "structure": _has_headings,
}


@dataclass(frozen=True)
class Assertion:
    """One thing that should be true of an answer."""

    text: str
    check: Callable[[str], float] | None = None  # of the reply, from 0 to 1
    sees_changes: bool = False  # whether it searches the lines that were added to files, beside the report
    on_work: WorkCheck | None = None  # of an agent's tool calls or files. Its domain turns that into a `check`.
    weight: float = 1
    promptfoo: dict[str, Any] | None = None  # as it is written, if it is one of promptfoo's

    @property
    def is_prose(self) -> bool:
        """Whether it takes a judge."""
        return not (self.check or self.on_work)


def assertions_of(task: Task) -> list[Assertion]:
    """A task's assertions. Raises `ValueError` for one that could never be checked."""
    entries = task.data.get("assertions") or []
    if not isinstance(entries, list):
        entries = [entries]
    return [assertion_from(entry, task.data) for entry in entries]


def is_promptfoo(task: Mapping[str, Any]) -> bool:
    return isinstance(task.get("vars"), dict)


def assertion_from(given: object, task: Mapping[str, Any]) -> Assertion:
    """Read one of a task's assertions: a text, or an object. Raises `ValueError` if it cannot be checked."""
    fields: dict[str, Any] = given if isinstance(given, dict) else {"text": given}
    kind = str(fields.get("type") or "").replace("_", "-")
    weight = fields.get("weight", 1)
    if type(weight) not in (int, float) or weight < 0:
        raise ValueError(f'the "weight" of an assertion must be a number, 0 or more, not {weight!r}')
    is_ours = kind.removeprefix("not-") in ("", "structure", *WORK_CHECKS) or fields.keys() & {"file", "in", "count"}
    if is_promptfoo(task) and not is_ours:
        promptfoo_checks.require_checkable(fields)
        test = promptfoo_checks.PromptfooTest(dict(task), None)
        check = None if kind in JUDGED else partial(test.score, fields)
        return Assertion(promptfoo_checks.in_words(fields), check, weight=weight, promptfoo=fields)
    try:
        if kind.removeprefix("not-") in _CHECKS:
            return replace(_on_text(kind, fields), weight=weight)
        if kind.removeprefix("not-") in WORK_CHECKS and fields.keys() & {"value", "tool", "path", "before"}:
            return replace(_on_work(kind, fields), weight=weight)
    except re.error as error:
        raise ValueError(f"{error.pattern!r} is not a regular expression: {error}") from None
    text = fields.get("value") if kind in _PROSE else fields.get("text")
    if not isinstance(text, str) or not text.strip():
        raise ValueError(
            f'an assertion needs a "text", or a "type" out of {", ".join([*_CHECKS, *WORK_CHECKS])}: {given!r:.80}. '
            '`hyperagents tasks import` leaves such ones out. A command goes under the task\'s "verify"'
        )
    return Assertion(text, weight=weight)


def _on_work(kind: str, fields: dict[str, Any]) -> Assertion:
    try:
        check = WORK_CHECKS[kind.removeprefix("not-")](fields)
    except ValueError as error:
        raise ValueError(f'the assertion of type "{kind}": {error}') from None
    is_negated = kind.startswith("not-")
    details = [f"{key} {as_text(value)}" for key, value in fields.items() if key not in ("type", "text", "weight")]
    text = fields.get("text") or f"{kind}: {', '.join(details).removeprefix('value ')}"
    return Assertion(text, on_work=lambda work: check(work) != is_negated)


def _on_text(kind: str, fields: dict[str, Any]) -> Assertion:
    """An assertion on the reply or, with "file" or "in", on another text. It fails on a file that is not there."""
    check = _CHECKS[kind.removeprefix("not-")]
    value = fields.get("value")
    if value in (None, "", []) and check is not _is_json:
        raise ValueError(f'the assertion of type "{kind}" needs a "value"')
    check("", value)
    times = fields.get("count") if kind == "regex" else None

    def holds(text: str | None) -> bool:
        if text is None:
            return False
        if times is not None:
            return bool(len(matches(as_text(value), text, re.MULTILINE)) == times)
        if kind.endswith(("regex", "is-json")):
            return check(text, value) != kind.startswith("not-")
        wanted = [comparable(each) for each in _each(value)] if isinstance(value, list) else comparable(as_text(value))
        return check(comparable(text), wanted) != kind.startswith("not-")

    words = f"{kind} {'' if value is None else as_text(value)}".strip()
    if "file" in fields:
        file = inner_path(fields["file"])
        return Assertion(fields.get("text") or f"{file}: {words}", on_work=lambda work: holds(work.text_of(file)))
    place = fields.get("in")
    if place == "trace":
        return Assertion(fields.get("text") or f"{place}: {words}", on_work=lambda work: holds(work.events))
    if place == "created files":
        return Assertion(fields.get("text") or f"{place}: {words}", on_work=lambda work: holds("\n".join(work.created)))
    if place not in (None, "reply"):
        raise ValueError('"in" must be "reply", "trace" or "created files"')
    return Assertion(
        fields.get("text") or words, holds, sees_changes=not place and ("contains" in kind or "regex" in kind)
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
