"""Live progress on stderr: a line for each decision and, at a terminal, a status line beneath them."""

from __future__ import annotations

import math
import time
from typing import Self

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hyperagents.api.narration import line_for
from hyperagents.api.results import Execution, RunState, Summary
from hyperagents.cli.options import print_json, say
from hyperagents.cli.screen import console, plain
from hyperagents.spec.cost import Spent
from hyperagents.spec.estimate import Estimate
from hyperagents.spec.events import (
    BaseEvent,
    Chosen,
    Dropped,
    Evaluated,
)
from hyperagents.spec.wording import spend
from hyperagents.util.text import duration

QUIET_SECONDS = 30  # when piped, the longest time between lines while results are coming in


def watch(execution: Execution[Summary], *, as_json: bool) -> Summary:
    """Run it with progress. If it stops early, say how to go on, and with `as_json` print where it stands."""
    try:
        with Progress(execution.size) as progress:
            return execution.run(progress.watch)
    except BaseException:
        if execution.has_begun:
            summary = execution.summary()
            if as_json and summary.status != "running":
                print_json(summary)
            if summary.status in ("paused", "interrupted"):
                command = f"hyperagents {execution.command} --resume {summary.run_id}"
                say(f"The results so far are saved. To go on: {command}", err=True)
        raise


class Progress:
    def __init__(self, size: Estimate | int) -> None:
        """`size` is a search's estimate, or else a plain number of task runs."""
        self._size = size
        self._console = console(stderr=True)
        self._spinner = Spinner("line", "starting")
        self._live = Live(self._spinner, console=self._console, transient=True, redirect_stdout=False)
        self._began_at = 0.0
        self._runs_before: int | None = None  # those that were made before this process took the run
        self._spoke_at = time.monotonic()
        self._search_runs: int | None = None
        self._believed_gain: float | None = None
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def watch(self, event: BaseEvent, state: RunState) -> None:
        if self._runs_before is None:
            self._began_at = time.monotonic()
            self._runs_before = state.spent.task_runs
        if state.search_end and self._search_runs is None:
            self._search_runs = state.spent.task_runs
        if isinstance(event, Chosen):
            self._believed_gain = event.believed
        for warning in state.warnings:
            if warning not in self._warned and warning not in state.started.warnings:
                self._warned.add(warning)
                self._say(f"Warning: {warning}", "yellow")
        is_piped = not self._console.is_terminal
        line = line_for(event, state, self._size)
        if line and is_piped and isinstance(event, Evaluated | Dropped):
            self._say(f"{line}  [{self._status(state)}]")
        elif line:
            self._say(line)
        elif is_piped and time.monotonic() - self._spoke_at > QUIET_SECONDS:
            self._say(f"[{self._status(state)}]")
        if not is_piped:
            self._spinner.update(text=Text(self._status(state), "dim"))

    def _say(self, line: str, style: str = "") -> None:
        self._spoke_at = time.monotonic()
        self._console.print(plain(line, style))

    def _status(self, state: RunState) -> str:
        ranked = state.archive.ranked
        parts = []
        if self._believed_gain is not None and not state.search_end and len(ranked) == 1:
            parts.append(f"best about {min(1.0, ranked[0].fitness + self._believed_gain):.2f}")
        elif ranked and isinstance(self._size, Estimate):
            parts.append(f"best {ranked[0].fitness:.3f}")
        parts.append(spend(Spent.of(state.spent), brief=True))
        runs_done = state.spent.task_runs - (self._runs_before or 0)
        runs_left = self._runs_left(state)
        if runs_done > 0 and 0 < runs_left < math.inf:
            seconds = (time.monotonic() - self._began_at) * runs_left / runs_done
            parts.append(f"about {duration(seconds)} left")
        return ", ".join(parts)

    def _runs_left(self, state: RunState) -> float:
        size = self._size
        runs = state.spent.task_runs
        options = state.started.options
        if isinstance(size, int):
            return size - runs
        if self._search_runs is not None:
            return size.verdict - (runs - self._search_runs)
        left = size.most - runs if size.most else math.inf
        if size.evaluates_whole_proposals and options.generations is not None:
            made = sum(entry.stage != "running" for entry in state.archive.entries.values() if entry.generation)
            runs_each = max(0, runs - size.baseline) / made if made else size.proposal
            left = min(left, runs_each * (options.generations - made) + size.verdict)
        if options.max_cost_usd is not None and state.spent.usd:
            return min(left, runs * (options.max_cost_usd / state.spent.usd - 1))
        return left
