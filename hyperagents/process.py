"""The only code that starts users' programs. Each gets its own process group, a deadline and capped output."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hyperagents.errors import InputError, Unscored

OUTPUT_BYTES = 64 * 1024
_GRACE_SECONDS = 1.0
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# Set when we are started from a git hook or alias, and would point a script's git at the user's index.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


@dataclass(frozen=True)
class Exit:
    code: int
    output: str  # the end of stdout and stderr together, with secrets masked
    timed_out: bool

    def tail(self, chars: int = 600) -> str:
        """The last words, ready to follow a sentence."""
        return f": {self.output.strip()[-chars:]}" if self.output.strip() else ""


def argv_of(command: str | Sequence[str], folder: Path) -> list[str]:
    """How to start a script, given as a path or an argument list. It needs no run bit if its language is plain."""
    program, *arguments = [command] if isinstance(command, str) else command
    path = folder / program
    if not isinstance(command, str) and "/" not in program and shutil.which(program):
        return [program, *arguments]
    if not path.is_file():
        spaced = ". A command with arguments is written as a list" if " " in program else ""
        raise InputError(f"{program}: no such script{spaced}")
    with path.open("rb") as file:
        first = file.readline(256)
    if first.startswith(b"#!") and first[2:].strip():
        return [*os.fsdecode(first[2:]).strip().split(None, 1), str(path), *arguments]
    if path.suffix == ".sh":
        return [shutil.which("bash") or "sh", str(path), *arguments]
    if path.suffix == ".py":
        return [shutil.which("python3") or sys.executable, str(path), *arguments]
    if not os.access(path, os.X_OK):
        raise InputError(f"{program} cannot be run: give it a #! line, or write the command as a list")
    return [str(path), *arguments]


def mask_secrets(text: str, environment: Mapping[str, str]) -> str:
    for name, value in environment.items():
        if len(value) >= 12 and _SECRET_NAME.search(name):
            text = text.replace(value, f"[{name}]")
    return text


class Children:
    """The programs that one run has going, so that an interrupt can end them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._cancelled = False

    def run(self, argv: Sequence[str], cwd: Path, timeout: float, env: Mapping[str, str | None] | None = None) -> Exit:
        """Run with the user's environment plus `env`, in which `None` removes a variable."""
        # Byte code written beside a user's modules would show in their `git status`.
        merged = {**os.environ, **dict.fromkeys(_GIT_LOCATIONS), "PYTHONDONTWRITEBYTECODE": "1", **(env or {})}
        environment = {name: value for name, value in merged.items() if value is not None} | {"PWD": str(cwd)}
        child = self._start(argv, cwd, environment)
        tail = bytearray()
        reader = threading.Thread(target=_keep_tail, args=(child.stdout, tail), daemon=True)
        waiter = threading.Thread(target=child.wait, daemon=True)  # `wait(timeout)` polls, up to 50 ms late
        try:
            reader.start()
            waiter.start()
            waiter.join(timeout)
            timed_out = waiter.is_alive()
        finally:
            _end_group(child)
            with self._lock:
                self._running.discard(child)
        reader.join(_GRACE_SECONDS)
        if self._cancelled:
            raise Unscored("cancelled", "the run was interrupted")
        return Exit(child.wait(), mask_secrets(tail.decode("utf-8", "replace"), environment), timed_out)

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for child in self._running:
                _signal_group(child, signal.SIGKILL)

    def _start(self, argv: Sequence[str], cwd: Path, environment: dict[str, str]) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._cancelled:
                raise Unscored("cancelled", "the run was interrupted")
            try:
                child = subprocess.Popen(
                    argv,
                    bufsize=0,
                    cwd=cwd,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                raise Unscored("crash", f"could not start {argv[0]}: {error.strerror}") from None
            self._running.add(child)
            return child


def _keep_tail(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(OUTPUT_BYTES):
            tail += chunk
            del tail[:-OUTPUT_BYTES]


def _signal_group(child: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def _end_group(child: subprocess.Popen[bytes]) -> None:
    """Also after a clean exit: what the leader left behind could go on spending."""
    if child.returncode is None:
        _signal_group(child, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while child.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
    _signal_group(child, signal.SIGKILL)
