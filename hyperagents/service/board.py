"""Where each run stands. All viewers share one reading of a journal, so that watching does not slow a run."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import Any

from hyperagents.engine import compare, launching
from hyperagents.engine.project import Project, RunFolder
from hyperagents.engine.state import RunState
from hyperagents.errors import InputError, NotFound

_REST = 30  # times as long as a reading took, before a live run's journal is read again
Json = dict[str, Any]


@dataclass(frozen=True)
class _Reading:
    state: RunState
    stamp: tuple[int, bool]
    fresh_until: float


class Board:
    def __init__(self, project: Project) -> None:
        self.project, self._lock = project, threading.Lock()
        self._readings: dict[str, _Reading] = {}

    def find(self, name: str) -> tuple[RunFolder, RunState]:
        if not (run := next((own for own in self.project.runs() if own.id == name), None)):
            raise NotFound(f'there is no run "{name}"')
        return run, self._state(run)

    def summary(self, run: RunFolder, state: RunState) -> Json:
        """As `status --json`, in which a launched run that has not started is `queued`."""
        summary: Json = state.row()
        if state.status not in ("running", "finished") and run.id in launching.waiting(self.project):
            return summary | {"status": "queued", "reasons": []}
        if state.reason == RunState.DIED and (log := run.path / launching.LOG).exists():
            said = [line for line in log.read_text("utf-8", "replace").splitlines() if line.startswith("Error")]
            summary["reasons"] += said[-1:]
        return summary

    def details(self, run: RunFolder, state: RunState) -> Json:
        """The summary, with a comparison's cells and decision."""
        summary = self.summary(run, state)
        if not state.started.matrix:
            return summary
        return summary | compare.summary(state) | {key: summary[key] for key in ("status", "reasons")}

    def summaries(self) -> list[Json]:
        """The newest first. A run whose journal is damaged is listed as failed, and hides no other."""
        decisions, found = self.project.ledger.decisions(), []
        for run in reversed(self.project.runs()):
            try:
                if (state := self._state(run)).started.command in ("evolve", "compare"):
                    found.append(self.summary(run, state) | {"decision": decisions.get(run.id)})
            except InputError as error:
                found.append({"run_id": run.id, "status": "failed", "reasons": [str(error)]})
        return found

    def _state(self, run: RunFolder) -> RunState:
        with self._lock:
            stamp, last = (run.journal.path.stat().st_size, run.is_live), self._readings.get(run.id)
            began = time.monotonic()
            if not last or not (last.stamp == stamp or (stamp[1] and last.stamp[1] and began < last.fresh_until)):
                state, now = RunState.read(run), time.monotonic()
                last = self._readings[run.id] = _Reading(state, stamp, now + _REST * (now - began))
            return last.state
