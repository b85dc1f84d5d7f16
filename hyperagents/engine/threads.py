"""Threads for jobs. Unlike a standard pool's, they are daemons, so an interrupt need not wait for a slow model."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable


class Threads:
    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._count = 0

    def submit(self, work: Callable[[], None], at_once: int) -> None:
        """`at_once` is how many pieces of work are now unfinished, with this one."""
        self._work.put(work)
        if self._count < at_once:
            self._count += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()
