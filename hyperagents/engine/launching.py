"""Runs that wait their turn in a process of their own, which outlives whatever launched it.

Each holds a ticket: a file that the operating system keeps locked for as long as the process lives.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import sys
import time
from pathlib import Path

from hyperagents.engine.project import Project, RunFolder
from hyperagents.engine.state import find_run
from hyperagents.errors import Conflict
from hyperagents.process import start_detached

LOG = "launch.log"
_POLL_SECONDS = 0.3


def launch(project: Project, run: RunFolder) -> None:
    """The run must have begun, and not be going."""
    if run.is_live or run.id in waiting(project):
        raise Conflict(f"the run {run.id} is already going")
    _tickets(project).mkdir(parents=True, exist_ok=True)
    draft, ticket = run.path / "ticket", _tickets(project) / f"{time.time_ns()}_{run.id}"
    with draft.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        ticket.symlink_to(draft)
        argv = [sys.executable, "-P", "-m", __name__, run.id]
        run.owner.write_text(str(start_detached(argv, project.root, run.path / LOG, held.fileno())))


def waiting(project: Project) -> list[str]:
    """The ids of the launched runs that have not ended, in their order."""
    found = []
    for ticket in sorted(_tickets(project).glob("*_*")):
        try:
            with ticket.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            found.append(ticket.name.partition("_")[2])
            continue
        except FileNotFoundError:
            pass
        ticket.unlink(missing_ok=True)
    return found


def stop(project: Project, run: RunFolder) -> None:
    """As Ctrl-C does, wherever the run was started. It can be resumed."""
    if not (run.is_live or run.id in waiting(project)):
        raise Conflict(f"the run {run.id} is not going")
    with contextlib.suppress(ProcessLookupError):
        os.kill(int(run.owner.read_text()), signal.SIGTERM)


def _tickets(project: Project) -> Path:
    return project.repo.shared_folder / "hyperagents" / "queue"


def _main(run_id: str) -> None:
    project = Project.find(Path.cwd())
    while waiting(project)[:1] not in ([], [run_id]):
        time.sleep(_POLL_SECONDS)
    from hyperagents.cli import main

    _, state = find_run(project, run_id)
    sys.argv[1:] = [state.started.command, "--resume", run_id, "--yes"]
    main()


if __name__ == "__main__":
    _main(sys.argv[1])
