"""Where each run stands. All viewers share one reading of a journal, so that watching does not slow a run."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass

from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState

_REST = 30  # times as long as a reading took, before a live run's journal is read again


@dataclass(frozen=True)
class _Stamp:
    """What can be seen of a run without reading it. While this stays the same, so does its state."""

    size: int
    is_live: bool
    is_launched: bool
    is_queued: bool


@dataclass(frozen=True)
class _Reading:
    state: RunState
    stamp: _Stamp
    fresh_until: float


class RunStateCache:
    """The last state read of each run. Any thread may ask."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readings: dict[str, _Reading] = {}

    def read(self, run: RunFolder) -> RunState:
        """The run's state. That of a live run may be a little out of date."""
        with self._lock:
            stamp = _Stamp(run.journal.path.stat().st_size, run.is_live, run.is_launched, run.is_queued)
            began = time.monotonic()
            last = self._readings.get(run.id)
            if last and (last.stamp == stamp or (stamp.is_live and last.stamp.is_live and began < last.fresh_until)):
                return last.state
            state = RunState.read(run)
            ended = time.monotonic()
            self._readings[run.id] = _Reading(state, stamp, ended + _REST * (ended - began))
            return state
