"""Pages, from the application layer's results. Every value is escaped by the templates."""

from __future__ import annotations

import difflib
import functools
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, get_args

import jinja2

from hyperagents.api.plot import chart, plot
from hyperagents.api.results import ComparisonStatus, RunState, next_steps
from hyperagents.api.run import Run
from hyperagents.spec.archive import Entry
from hyperagents.spec.config import Effort, listed
from hyperagents.spec.events import GOING
from hyperagents.spec.scorers import Scoring
from hyperagents.spec.variant import lines_of
from hyperagents.spec.wording import cost_of_proof, interval, regression, saving, spend
from hyperagents.util.text import count, dollars, escape_controls, figure

_CHARS_COMPARED = 8000  # word by word
_WORDS = re.compile(r"\w+|\s+|.")
_SPACED = re.compile(r"\S+\s*|\s+")
_SENTENCES = re.compile(r".+?(?:[.!?\n]\s+|\Z)", re.DOTALL)


def page(name: str, **values: Any) -> str:
    return (
        escape_controls(_templates().get_template(f"{name}.html").render(**values)).encode("utf-8", "replace").decode()
    )


def report_file(run: Run) -> tuple[str, str]:
    """A file's name, and a finished run's review or comparison with nothing to load and nothing to press."""
    status = run.status()
    if isinstance(status, ComparisonStatus):
        return "comparison.html", page(
            "comparison", run=status, plot=cost_plot(status), steps=next_steps(status), style=style()
        )
    return "review.html", page("review", run=run.evidence(opens=True), style=style())


@functools.cache
def style() -> str:
    """For a page that cannot fetch it."""
    return resources.files(__package__).joinpath("static/style.css").read_text("utf-8")


def words(old: str, new: str, long_parts: re.Pattern[str] = _SENTENCES) -> Iterator[tuple[str, str]]:
    """Each stretch of text, with `span`, `del` or `ins`. A long text is compared by sentences first."""
    size = len(old) + len(new)
    by_sentences = size > _CHARS_COMPARED
    before, after = (re.findall(long_parts if by_sentences else _WORDS, text) for text in (old, new))
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    same_end = "".join(before[len(before) - end :])
    yield "span", "".join(before[:start])
    before, after = (parts[start : len(parts) - end] for parts in (before, after))
    matcher = difflib.SequenceMatcher(str.isspace, before, after, autojunk=by_sentences)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        removed = "".join(before[old_start:old_end])
        added = "".join(after[new_start:new_end])
        if kind == "equal":
            yield "span", removed
        elif by_sentences and removed and added and len(removed) + len(added) < size:
            yield from words(removed, added, long_parts)
        elif by_sentences and removed and added and long_parts == _SENTENCES:  # every sentence has changed
            yield from words(removed, added, _SPACED)
        else:
            yield from ((tag, text) for tag, text in (("del", removed), ("ins", added)) if text)
    yield "span", same_end


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def patch_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each line of a patch that a reader needs, with its tag."""
    in_hunk = False
    for line in lines_of(patch):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git"))
        if in_hunk:
            yield {"+": "ins", "-": "del"}.get(line[:1], "span"), line
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield "strong", line.removeprefix("diff --git ")


def lineage(state: RunState) -> list[tuple[int, Entry]]:
    """Each variant with its depth, after its parent."""
    children: dict[int | None, list[Entry]] = defaultdict(list)
    for entry in state.archive.entries.values():
        children[entry.parent].append(entry)
    rows = []
    pending = [(0, entry) for entry in children[None]]
    while pending:
        rows.append(row := pending.pop())
        pending += [(row[0] + 1, entry) for entry in reversed(children[row[1].generation])]
    return rows


def cost_plot(comparison: ComparisonStatus) -> dict[str, Any] | None:
    chosen = comparison.decision.cell if comparison.decision else None
    in_dollars = all(cell.usd for cell in comparison.cells if cell.fitness is not None)
    marks = [
        (
            (cell.usd if in_dollars else cell.seconds) or 0,
            cell.fitness,
            str(number),
            "full" if cell.name == chosen else "partial",
        )
        for number, cell in enumerate(comparison.cells, 1)
        if cell.fitness is not None
    ]
    return plot(marks, "Dollars a task" if in_dollars else "Seconds a task", "Fitness", climbs=False)


@functools.cache
def _templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    found.globals |= {
        "words": words,
        "patch_lines": patch_lines,
        "regression": regression,
        "saving": saving,
        "SCORERS": get_args(Scoring),
        "EFFORTS": get_args(Effort),
        "GOING": GOING,
        "chart": chart,
    }
    found.filters |= {
        "score": lambda value: "" if value is None else f"{value:.3f}",
        "change": lambda value: f"{value:+.3f}",
        "dollars": dollars,
        "count": count,
        "listed": listed,
        "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
        "interval": interval,
        "cost_of_proof": cost_of_proof,
        "figure": figure,
        "spend": spend,
        "when": lambda at: time.strftime("%d %b %Y, %H:%M", time.localtime(at)),
    }
    return found
