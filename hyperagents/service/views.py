"""Pages, from the application layer's results. Every value is escaped by the templates."""

from __future__ import annotations

import difflib
import functools
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

import jinja2

from hyperagents.api.plot import chart, plot
from hyperagents.api.results import ComparisonStatus, Evidence, RunState
from hyperagents.spec.archive import Entry
from hyperagents.spec.events import GOING
from hyperagents.spec.wording import cost_of_proof, interval, spend
from hyperagents.util.text import escape_controls, figure

_WORDS_COMPARED = 3000  # beyond this, a hunk is shown as replaced whole


def page(name: str, **values: Any) -> str:
    return (
        escape_controls(_templates().get_template(f"{name}.html").render(**values)).encode("utf-8", "replace").decode()
    )


def review_file(evidence: Evidence) -> str:
    """The review, with nothing to load and nothing to press."""
    return page("review", run=evidence, style=style())


@functools.cache
def style() -> str:
    """For a page that cannot fetch it."""
    return resources.files(__package__).joinpath("static/style.css").read_text("utf-8")


def words(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Each stretch of text, with `span`, `del` or `ins`."""
    before, after = (re.findall(r"\w+|\s+|.", text) for text in (old, new))
    opcodes: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) < _WORDS_COMPARED:
        opcodes = difflib.SequenceMatcher(str.isspace, before, after, autojunk=False).get_opcodes()
    for kind, start, end, new_start, new_end in opcodes:
        if kind == "equal":
            yield "span", "".join(before[start:end])
            continue
        if start < end:
            yield "del", "".join(before[start:end])
        if new_start < new_end:
            yield "ins", "".join(after[new_start:new_end])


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
            cell.name,
            "full" if cell.name == chosen else "partial",
        )
        for cell in comparison.cells
        if cell.fitness is not None
    ]
    return plot(marks, "Dollars a task" if in_dollars else "Seconds a task", "Fitness", climbs=False)


@functools.cache
def _templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    found.globals |= {"words": words, "GOING": GOING, "chart": chart}
    found.filters |= {
        "score": lambda value: "" if value is None else f"{value:.3f}",
        "points": lambda value: f"{100 * value:+.1f}",
        "interval": interval,
        "cost_of_proof": cost_of_proof,
        "figure": figure,
        "spend": spend,
        "when": lambda at: time.strftime("%d %b %Y, %H:%M", time.localtime(at)),
    }
    return found
