"""Ending what a signal to a process group cannot reach: processes that left the group, and those of a dead run."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence

import psutil

MARK = "HYPERAGENTS_JOB"  # in each script's environment, and so in that of whatever it starts
_SAME_START = 2.0  # seconds. A pid alone proves nothing, since pids are used again.
_ROUNDS = 5  # a process may start another while we look


def end_orphans(mark: str, leaders: Mapping[int, float], found_before: Sequence[psutil.Process] = ()) -> None:
    """Kill what `find_orphans` finds, and the processes in `found_before`."""
    for _ in range(_ROUNDS):
        orphans = find_orphans(mark, leaders)
        for process in (*orphans, *found_before):
            with contextlib.suppress(psutil.Error):
                process.kill()
        if not orphans:
            return


def find_orphans(mark: str, leaders: Mapping[int, float]) -> list[psutil.Process]:
    """Each process whose mark starts so, each of the `leaders` (pid to start time), and all that they started."""
    ours = {os.getpid(), *(process.pid for process in psutil.Process().parents())}
    ancestors: dict[psutil.Process, set[int]] = {}  # each process's parent, and the leader of its session
    doomed: set[int] = set()
    for pid in set(psutil.pids()) - ours:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                continue
            ancestors[process] = {process.ppid(), os.getsid(pid)}
            if _is_leader(process, leaders) or process.environ().get(MARK, "").startswith(mark):
                doomed.add(pid)
    while True:
        descendants = {process.pid for process, pids in ancestors.items() if pids & doomed}
        if descendants <= doomed:
            break
        doomed |= descendants
    return [process for process in ancestors if process.pid in doomed]


def _is_leader(process: psutil.Process, leaders: Mapping[int, float]) -> bool:
    """Whether it is one of the `leaders`, and not a later process with the same pid."""
    pid = process.pid
    return pid in leaders and os.getsid(pid) == pid and abs(process.create_time() - leaders[pid]) < _SAME_START


def end_ownerless(tag: str) -> None:
    """Kill the scripts with this tag whose starter has died. A mark is `tag.pid.number.`, with the starter's pid."""
    for process in find_orphans(f"{tag}.", {}):
        with contextlib.suppress(psutil.Error, KeyError, IndexError, ValueError):
            mark = process.environ()[MARK]
            owner = int(mark.split(".")[1])
            if not psutil.pid_exists(owner) or psutil.Process(owner).status() == psutil.STATUS_ZOMBIE:
                end_orphans(mark, {})
