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
    for _ in range(_ROUNDS):
        found = find_orphans(mark, leaders)
        for process in (*found, *found_before):
            with contextlib.suppress(psutil.Error):
                process.kill()
        if not found:
            return


def find_orphans(mark: str, leaders: Mapping[int, float]) -> list[psutil.Process]:
    """Each process whose mark starts so, each of the `leaders` (pid to start time), and all that they started."""
    ours = {os.getpid(), *(process.pid for process in psutil.Process().parents())}
    kin: dict[psutil.Process, set[int]] = {}
    doomed: set[int] = set()
    for pid in set(psutil.pids()) - ours:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                continue
            kin[process] = {process.ppid(), os.getsid(pid)}
            led = pid in leaders and os.getsid(pid) == pid and abs(process.create_time() - leaders[pid]) < _SAME_START
            if led or process.environ().get(MARK, "").startswith(mark):
                doomed.add(pid)
    while more := {process.pid for process, above in kin.items() if above & doomed} - doomed:
        doomed |= more
    return [process for process in kin if process.pid in doomed]


def end_ownerless(tag: str) -> None:
    """A mark is `tag.pid.number.`. Kill the scripts with this tag whose starter has died."""
    for process in find_orphans(f"{tag}.", {}):
        with contextlib.suppress(psutil.Error, KeyError, IndexError, ValueError):
            owner = int((mark := process.environ()[MARK]).split(".")[1])
            if not psutil.pid_exists(owner) or psutil.Process(owner).status() == psutil.STATUS_ZOMBIE:
                end_orphans(mark, {})
