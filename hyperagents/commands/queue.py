"""Runs that wait their turn in a process of their own, which outlives whatever launched it.

Each holds a ticket: a file that the operating system keeps locked for as long as the process lives.
"""

from __future__ import annotations

import re
import sys
import time
from pathlib import Path

import filelock

from hyperagents.errors import Conflict
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.system.process import interrupt, start_detached

_LOG = "launch.log"
_POLL_SECONDS = 0.3


def enqueue(store: ProjectStore, run: RunFolder) -> None:
    """The run must have begun, and not be going."""
    if run.has_process:
        raise Conflict(f"the run {run.id} is already going")
    _queue(store).mkdir(parents=True, exist_ok=True)
    with run.ticket.open("w") as held:
        filelock.lock_descriptor(held.fileno())
        for place in _queue(store).glob(f"*_{run.id}"):
            place.unlink(missing_ok=True)
        (_queue(store) / f"{time.time_ns()}_{run.id}").symlink_to(run.path)
        argv = [sys.executable, "-P", "-m", "hyperagents", "launched", run.id]
        run.owner.write_text(str(start_detached(argv, store.root, run.path / _LOG, held.fileno())))


def wait_for_turn(store: ProjectStore, run: RunFolder) -> None:
    while places := sorted(_queue(store).glob("*_*")):
        if (first := RunFolder(places[0].resolve())).path == run.path.resolve():
            break
        if first.is_launched:
            time.sleep(_POLL_SECONDS)
        else:
            places[0].unlink(missing_ok=True)
    run.ticket.write_text("called\n")


def stop(run: RunFolder) -> None:
    """As Ctrl-C does, wherever the run was started. It can be resumed."""
    if not run.has_process:
        raise Conflict(f"the run {run.id} is not going")
    interrupt(int(run.owner.read_text()))


def last_error(run: RunFolder) -> str | None:
    """What a launched process said as it failed, unless the run has gone on since. It may not be in the journal."""
    log = run.path / _LOG
    if not log.exists() or log.stat().st_mtime_ns < run.journal.path.stat().st_mtime_ns:
        return None
    errors: list[str] = re.findall("^Error: (.*)", log.read_text("utf-8", "replace"), re.MULTILINE)
    return errors[-1] if errors else None


def _queue(store: ProjectStore) -> Path:
    return store.repo.shared_folder / "hyperagents" / "queue"
