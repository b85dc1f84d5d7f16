"""Limits on the memory, the processes and the files of a program that is not trusted. They are kept from outside it."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

import psutil

from hyperagents.errors import Unscored
from hyperagents.util.limits import MB

MOST_PROCESSES = 256
_REST = 10  # times as long as counting the files took, before they are counted again
_LEAST_FILE_BYTES = 4096  # what even an empty file takes


class Quota:
    """Each check raises `Unscored` if the program is over a limit."""

    def __init__(self, folder: Path, memory_mb: int, output_mb: int) -> None:
        """`folder` holds every place where the program can write."""
        self._folder = folder
        self._memory_mb = memory_mb
        self._output_mb = output_mb
        self._bytes_before = _size_of(folder)
        self._next_count = 0.0

    def check(self, pid: int) -> None:
        processes = []
        with contextlib.suppress(psutil.Error):
            processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        if len(processes) > MOST_PROCESSES:
            raise Unscored("crash", f"the code started over {MOST_PROCESSES} processes")
        if sum(map(_memory_of, processes)) > self._memory_mb * MB:
            raise Unscored("crash", f'the code used over {self._memory_mb} MB of memory, which is its "memory_mb"')
        if time.monotonic() >= self._next_count:
            self.check_files()

    def check_files(self) -> None:
        began = time.monotonic()
        written = _size_of(self._folder) - self._bytes_before
        self._next_count = began + _REST * (time.monotonic() - began)
        if written > self._output_mb * MB:
            raise Unscored("crash", f'the code wrote over {self._output_mb} MB of files, which is its "output_mb"')


def _memory_of(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _size_of(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(OSError):
                total += max(_LEAST_FILE_BYTES, os.lstat(f"{parent}/{name}").st_size)
    return total
