"""Live progress on stderr: a line for each decision and, at a terminal, a status line beneath them."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Self

import click
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hyperagents.cli.options import print_json
from hyperagents.cli.render_run import standing
from hyperagents.cli.screen import console, plain
from hyperagents.engine.estimate import Estimate
from hyperagents.engine.executor import RunExecutor
from hyperagents.spec.events import (
    BaseEvent,
    Chosen,
    Claimed,
    Dropped,
    Evaluated,
    Failed,
    Proposed,
    Resumed,
    SearchEnded,
)
from hyperagents.store.run_state import RunState
from hyperagents.util.text import duration, spend

QUIET_SECONDS = 30  # when piped, the longest time between lines while results are coming in


class Progress:
    def __init__(self, estimate: Estimate | int) -> None:
        """`estimate` may be a plain number of task runs."""
        self._estimate, self._console = estimate, console(stderr=True)
        self._spinner = Spinner("line", "starting")
        self._live = Live(self._spinner, console=self._console, transient=True, redirect_stdout=False)
        self._first: tuple[float, int] | None = None  # the time and the task runs at this process's first event
        self._spoke = time.monotonic()
        self._search_runs: int | None = None
        self._believed: float | None = None
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def watch(self, event: BaseEvent, state: RunState) -> None:
        self._first = self._first or (time.monotonic(), state.spent.task_runs)
        if state.search_end and self._search_runs is None:
            self._search_runs = state.spent.task_runs
        self._believed = event.believed if isinstance(event, Chosen) else self._believed
        for warning in state.warnings:
            if warning not in self._warned and warning not in state.started.warnings:
                self._warned.add(warning)
                self._say(f"Warning: {warning}", "yellow")
        piped = not self._console.is_terminal
        if line := _line(event, state):
            self._say(line + f"  [{self._status(state)}]" * (piped and isinstance(event, Evaluated | Dropped)))
        elif piped and time.monotonic() - self._spoke > QUIET_SECONDS:
            self._say(f"[{self._status(state)}]")
        if not piped:
            self._spinner.update(text=Text(self._status(state), "dim"))

    def _say(self, line: str, style: str = "") -> None:
        self._spoke = time.monotonic()
        self._console.print(plain(line, style))

    def _status(self, state: RunState) -> str:
        assert self._first
        ranked, runs = state.archive.ranked, state.spent.task_runs
        parts = [f"best {ranked[0].fitness:.3f}"] if ranked and isinstance(self._estimate, Estimate) else []
        if self._believed is not None and not state.search_end and len(ranked) == 1:
            parts = [f"best about {min(1.0, ranked[0].fitness + self._believed):.2f}"]
        parts.append(spend(state.spent.model_dump(), brief=True))
        if (done := runs - self._first[1]) > 0 and 0 < (left := self._runs_left(state)) < math.inf:
            seconds = (time.monotonic() - self._first[0]) * left / done
            parts.append(f"about {duration(seconds)} left")
        return ", ".join(parts)

    def _runs_left(self, state: RunState) -> float:
        estimate, runs, options = self._estimate, state.spent.task_runs, state.started.options
        if isinstance(estimate, int):
            return estimate - runs
        if self._search_runs is not None:
            return estimate.verdict - (runs - self._search_runs)
        made = sum(entry.stage != "running" for entry in state.archive.entries.values() if entry.generation)
        left = estimate.most - runs if estimate.most else math.inf
        if options.strategy == "generational" and options.generations is not None:
            each = max(0, runs - estimate.baseline) / made if made else estimate.proposal
            left = min(left, each * (options.generations - made) + estimate.verdict)
        if options.max_cost_usd is not None and state.spent.usd:
            return min(left, runs * (options.max_cost_usd / state.spent.usd - 1))
        return left


def _line(event: BaseEvent, state: RunState) -> str | None:
    match event:
        case Resumed():
            return f"Resuming {state.id}"
        case Proposed(refusal=str(refusal)):
            return f"gen {event.generation}: refused: {refusal}"
        case Proposed() if state.started.options.strategy == "pooled":
            return f"gen {event.generation}: {event.summary}"
        case Proposed():
            parent = f"gen {event.parent}" if event.parent else "the baseline"
            return f"gen {event.generation}: from {parent}, {event.summary}"
        case Dropped(stage="pooled"):
            return f"gen {event.generation}: its hunks join the pool"
        case Dropped():
            return f"gen {event.generation}: dropped: {event.reason}"
        case Evaluated() if state.started.command == "evolve":
            return f"{f'gen {event.generation}' if event.generation else 'baseline'}: {standing(event.standing)}"
        case Failed() if event.failure.kind != "budget":
            return f"No result ({event.failure.kind}): {' '.join(event.failure.message.split())[:200]}"
        case SearchEnded():
            return f"The search stopped: {event.reason}."
        case Claimed() if state.started.command == "evolve":
            return f"Testing gen {event.generation} against the baseline, both run fresh."
    return None


@contextlib.contextmanager
def watching(
    session: RunExecutor, estimate: Estimate | int, summary: Callable[[RunState], object] | None
) -> Iterator[None]:
    """For a run that can be resumed. If it stops early, this prints any `summary`, and says how to go on."""
    try:
        with Progress(estimate) as progress:
            session.watcher = progress.watch
            yield
    except BaseException:
        state = session.state
        if session.has_held and summary and state.status != "running":
            print_json(summary(state))
        if session.has_held and state.status in ("paused", "interrupted"):
            click.echo(
                f"The results so far are saved. To go on: hyperagents {state.started.command} --resume {state.id}",
                err=True,
            )
        raise
