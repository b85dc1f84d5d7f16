"""Where each run stands. All viewers share one reading of a journal, so that watching does not slow a run."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import Any

from hyperagents.commands.status import status_of, statuses
from hyperagents.errors import NotFound
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState

_REST = 30  # times as long as a reading took, before a live run's journal is read again
Json = dict[str, Any]


@dataclass(frozen=True)
class _Reading:
    state: RunState
    stamp: tuple[int, bool, bool, bool]
    fresh_until: float


class RunStateCache:
    def __init__(self, project: ProjectStore) -> None:
        self.project, self._lock = project, threading.Lock()
        self._readings: dict[str, _Reading] = {}

    def find(self, name: str) -> tuple[RunFolder, RunState]:
        if not (run := next((own for own in self.project.runs() if own.id == name), None)):
            raise NotFound(f'there is no run "{name}"')
        return run, self._state(run)

    def status(self, name: str) -> Json:
        return status_of(self.project, *self.find(name))

    def statuses(self) -> list[Json]:
        """The newest first."""
        return statuses(self.project, self._state)[::-1]

    def _state(self, run: RunFolder) -> RunState:
        with self._lock:
            stamp = run.journal.path.stat().st_size, run.is_live, run.is_launched, run.is_queued
            last, began = self._readings.get(run.id), time.monotonic()
            if not last or not (last.stamp == stamp or (stamp[1] and last.stamp[1] and began < last.fresh_until)):
                state, now = RunState.read(run), time.monotonic()
                last = self._readings[run.id] = _Reading(state, stamp, now + _REST * (now - began))
            return last.state
