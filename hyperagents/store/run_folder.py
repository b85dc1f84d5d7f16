"""One run's files, and the locks that say whether it has a process."""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from hyperagents.errors import HyperagentsError
from hyperagents.spec.events import BaseEvent, Event
from hyperagents.spec.variant import digest_of
from hyperagents.store.blobs import Blobs
from hyperagents.store.journal import Journal

JOURNAL = "journal.jsonl"
LOGS = "logs"


def log_name(job: int) -> str:
    return f"{job:05}.log"


class RunFolder:
    """The paths under `runs/<id>/`, with the run's journal and blobs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.journal: Journal[BaseEvent] = Journal(path / JOURNAL, Event)
        self.blobs = Blobs(path / "blobs")
        self.evaluations = path / "evaluations"
        self.logs = self.evaluations / LOGS
        self.summary = path / "summary.json"  # for the list of runs. It is only a cache.
        self.processes = path / "children"  # the scripts that its live process has started
        self.owner = path / "pid"  # of its process, while it has one
        self.ticket = path / "ticket"  # locked for as long as a launched process lives, and empty until its turn
        self._lock = path / "lock"
        self.tag = digest_of(str(path))[:16]  # marks its processes and its temporary files

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold the run's lock. The operating system keeps it, so a dead process holds nothing."""
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            raise HyperagentsError(f"the run {self.id} is going on in another process") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def is_live(self) -> bool:
        """Whether a process is carrying the run out."""
        return _is_locked(self._lock)

    @property
    def is_launched(self) -> bool:
        """Whether a process that was launched for the run is alive, be it running or waiting."""
        return _is_locked(self.ticket)

    @property
    def has_process(self) -> bool:
        return self.is_live or self.is_launched

    @property
    def is_queued(self) -> bool:
        """Whether its launched process is still waiting for its turn."""
        return self.is_launched and not self.ticket.stat().st_size


def _is_locked(path: Path) -> bool:
    """Whether a process holds this lock. It tries a shared one, so that two who ask at once do not see each other."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
