"""A run's status as it changes. However many watch a run, it is worked out once a second."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator

from fastapi.concurrency import run_in_threadpool

from hyperagents.api.project import Project
from hyperagents.api.results import RunStatus
from hyperagents.spec.events import GOING

EVENT_SECONDS = 1.0


class StatusFeed:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._lock = asyncio.Lock()
        self._latest: dict[str, tuple[float, RunStatus]] = {}  # by run: when it was read, and what

    async def changes(self, run_id: str) -> AsyncIterator[RunStatus]:
        """It ends when the run stops."""
        sent = None
        while True:
            status = await self._status(run_id)
            if status != sent:
                yield status
                sent = status
            if status.status not in GOING:
                return
            await asyncio.sleep(EVENT_SECONDS)

    async def _status(self, run_id: str) -> RunStatus:
        """One that had stopped is always read again, since it may have been resumed."""
        async with self._lock:
            read_at, status = self._latest.get(run_id, (0.0, None))
            if not status or status.status not in GOING or time.monotonic() - read_at >= EVENT_SECONDS:
                status = await run_in_threadpool(lambda: self._project.get_run(run_id).status())
                self._latest[run_id] = (time.monotonic(), status)
            return status
