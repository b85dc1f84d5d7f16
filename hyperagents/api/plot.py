"""Scatter plots, and a result as a notebook shows it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from hyperagents.store.run_state import RunState

WIDTH = 560
HEIGHT = 280
LEFT = 68
RIGHT = 24
TOP = 20
BOTTOM = 48
Mark = tuple[float, float, str, str]  # x, y, its name, and "full" or "partial"


def plot(marks: Sequence[Mark], across: str, up: str, climbs: bool) -> dict[str, Any] | None:
    """With `climbs`, a line follows the best full mark so far. Without it, the marks are named."""
    if not marks:
        return None
    xs = _ticks(0, max(mark[0] for mark in marks) or 1)
    low = min(mark[1] for mark in marks)
    high = max(mark[1] for mark in marks)
    ys = _ticks(max(0, min(low - 0.05, 0.8)), min(1, max(high + 0.05, 0.2)))

    def x(value: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * value / xs[-1], 1)

    def y(value: float) -> float:
        return round(HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * (value - ys[0]) / (ys[-1] - ys[0]), 1)

    full = sorted(mark[:2] for mark in marks if mark[3] == "full") if climbs else []
    steps = [
        f"H{x(at)}V{y(best)}"
        for (at, _), best in zip(full, itertools.accumulate((fitness for _, fitness in full), max), strict=True)
    ]
    return {
        "size": (WIDTH, HEIGHT, LEFT, WIDTH - RIGHT, HEIGHT - BOTTOM),
        "labels": (across, up),
        "across": [(x(value), f"{value:g}") for value in xs],
        "up": [(y(value), f"{value:g}") for value in ys],
        "marks": [(x(a), y(b), name, kind, b) for a, b, name, kind in marks],
        "line": f"M{x(full[0][0])} {y(full[0][1])}{''.join(steps)}H{x(max(mark[0] for mark in marks))}"
        if full
        else None,
        "names": [] if climbs else _names([(x(a), y(b), name) for a, b, name, _ in marks]),
    }


def _names(marks: Sequence[tuple[float, float, str]]) -> list[tuple[float, float, str]]:
    """Marks that lie too close for a name each share one."""
    groups: dict[tuple[float, float], list[str]] = {}
    for x, y, name in marks:
        near = (place for place in groups if abs(place[0] - x) < 50 and abs(place[1] - y) < 18)
        groups.setdefault(next(near, (x, y)), []).append(name)
    return [(x, y, ", ".join(names)) for (x, y), names in groups.items()]


def progress_plot(state: RunState) -> dict[str, Any] | None:
    in_dollars = state.spent.usd > 0
    marks = [
        (
            cost.usd if in_dollars else cost.task_runs,
            entry.fitness,
            f"gen {number}",
            "full" if entry.stage == "evaluated" else "partial",
        )
        for number, cost in state.spent_by.items()
        if (entry := state.archive.entries[number]).standing
    ]
    return plot(marks, "Dollars spent" if in_dollars else "Task runs", "Fitness", climbs=True)


def chart(layout: dict[str, Any]) -> Markup:
    """What `plot` gave, as SVG."""
    return Markup(_templates().get_template("chart.html").render(plot=layout))


def result_html(state: RunState, verdict: str, reasons: Sequence[str], diff: str) -> str:
    layout = progress_plot(state)
    template = _templates().get_template("result.html")
    return template.render(verdict=verdict, reasons=reasons, curve=layout and chart(layout), diff=diff)


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True)


def _ticks(low: float, high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * times for times in (1, 2, 5, 10) if power * times * 5 >= high - low - 1e-12)
    return [round(step * n, 10) for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
