"""The only code that starts users' programs. Each gets its own process group, a deadline and capped output."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hyperagents.errors import InputError, Unscored
from hyperagents.system.git import OUR_EMAIL
from hyperagents.system.orphans import MARK, end_orphans, find_orphans
from hyperagents.util import limits
from hyperagents.util.masking import Secrets

OUTPUT_BYTES = 64 * 1024
_GRACE_SECONDS = 1.0
_QUESTION_SECONDS = 30.0
_TICK = 0.1  # seconds
# Set when we are started from a git hook or alias, and would point a script's git at the user's index.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


@dataclass(frozen=True)
class Exit:
    """How a program ended."""

    code: int
    output: str  # the end of stdout and stderr together, with secrets masked
    timed_out: bool

    def tail(self, chars: int = 600) -> str:
        """The last words, ready to follow a sentence."""
        return f": {self.output.strip()[-chars:]}" if self.output.strip() else ""


class _Output:
    """What a program prints: its start, up to a limit, and its end."""

    def __init__(self) -> None:
        self.tail = bytearray()
        self._head = bytearray()
        self._bytes = 0

    def read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(OUTPUT_BYTES):
                self._bytes += len(chunk)
                self._head += chunk[: limits.LOG_BYTES - len(self._head)]
                self.tail += chunk
                del self.tail[:-OUTPUT_BYTES]

    def whole(self) -> str:
        rest = self._bytes - len(self._head)
        gap = f"\n[{rest - len(self.tail):,} bytes left out]\n".encode() if rest > len(self.tail) else b""
        return (self._head + gap + (self.tail[-rest:] if rest else b"")).decode("utf-8", "replace")


_log: ContextVar[list[_Output] | None] = ContextVar("log", default=None)


def argv_of(command: str | Sequence[str], folder: Path) -> list[str]:
    """How to start a script, given as a path or an argument list. It needs no run bit if its language is plain."""
    program, *arguments = [command] if isinstance(command, str) else command
    path = folder / program
    if not isinstance(command, str) and "/" not in program and shutil.which(program):
        return [program, *arguments]
    if not path.is_file():
        hint = ". A command with arguments is written as a list" if " " in program else ""
        raise InputError(f"{program}: no such script{hint}")
    with path.open("rb") as file:
        first_line = file.readline(256)
    if first_line.startswith(b"#!") and first_line[2:].strip():
        return [*os.fsdecode(first_line[2:]).strip().split(None, 1), str(path), *arguments]
    if path.suffix == ".sh":
        return [shutil.which("bash") or "sh", str(path), *arguments]
    if path.suffix == ".py":
        return [shutil.which("python3") or sys.executable, str(path), *arguments]
    if not os.access(path, os.X_OK):
        raise InputError(f"{program} cannot be run: give it a #! line, or write the command as a list")
    return [str(path), *arguments]


def ask(
    argv: Sequence[str],
    env: Mapping[str, str | None] | None = None,
    cwd: Path = Path("/"),
    seconds: float = _QUESTION_SECONDS,
) -> Exit:
    """Run a program for a quick answer, outside any run. One that cannot be started exits with 127."""
    try:
        return ProcessManager(Secrets()).run(argv, cwd, seconds, env)
    except Unscored as error:
        return Exit(127, str(error), False)


def start_detached(argv: Sequence[str], cwd: Path, log: Path, lock: int) -> int:
    """Start a process that outlives this one, and return its id. It holds the file descriptor `lock` while it lives."""
    with log.open("wb") as output:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
    threading.Thread(target=child.wait, daemon=True).start()
    return child.pid


def interrupt(pid: int) -> None:
    """Ask a process to stop, if it is still there."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)


class ProcessManager:
    """The programs that one run has going, so that an interrupt, or the run's next process, can end them all."""

    def __init__(self, secrets: Secrets, tag: str | None = None, register: Path | None = None) -> None:
        """`tag` marks the run's processes. `register` is a file in which they are listed as they start."""
        self.cancelled = threading.Event()
        self.secrets = secrets
        self._tag = tag or uuid.uuid4().hex
        self._register = register
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._running: dict[subprocess.Popen[bytes], float] = {}  # each with its start time
        self._has_started_any = False
        self.scratch_prefix = f"hyperagents-{self._tag}-"  # of temporary folders, so that a dead run's can be found

    def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        timeout: float,
        env: Mapping[str, str | None] | None = None,
        excused: Callable[[], bool] = lambda: False,
        stdin: Path | None = None,
        stdout: Path | None = None,
        *,
        watch: Callable[[int], None] = lambda pid: None,
        pass_fds: Sequence[int] = (),
    ) -> Exit:
        """Run with the user's environment plus `env`, in which `None` removes a variable.

        The deadline's clock stops while `excused`, and while this process is suspended. Where `stdout` is given, the
        exit's output is stderr alone. `watch` is called at every tick, and ends the program by raising.
        """
        mark = f"{self._tag}.{os.getpid()}.{next(self._numbers)}."
        # Byte code written beside a user's modules would show in their `git status`.
        merged = {**os.environ, **dict.fromkeys(_GIT_LOCATIONS), "PYTHONDONTWRITEBYTECODE": "1", **(env or {})}
        merged["GIT_COMMITTER_EMAIL"] = OUR_EMAIL  # so that a commit that a script makes is not taken for the user's
        environment = {name: value for name, value in merged.items() if value is not None}
        with (
            (stdin or Path(os.devnull)).open("rb") as source,
            stdout.open("wb") if stdout else contextlib.nullcontext() as sink,
        ):
            child = self._start(argv, cwd, environment | {"PWD": str(cwd), MARK: mark}, source, sink, pass_fds)
        output = _Output()
        if (log := _log.get()) is not None:
            log.append(output)
        reader = threading.Thread(target=output.read, args=(child.stdout or child.stderr,), daemon=True)
        timed_out = True
        try:
            reader.start()
            timed_out = not _ends_within(child, timeout, excused, watch)
        finally:
            if timed_out:  # or interrupted
                tree = find_orphans(mark, {child.pid: self._running[child]})  # while the script still links them
                _terminate(child)
                end_orphans(mark, {}, tree)
            _signal_group(child, signal.SIGKILL)  # also after a clean exit: what it left behind could go on spending
            with self._lock:
                del self._running[child]
        reader.join(_TICK)
        if reader.is_alive():  # something outside the group holds the pipe
            end_orphans(mark, {})
            reader.join(_GRACE_SECONDS)
        if self.cancelled.is_set():
            raise Unscored("cancelled", "the run was interrupted")
        return Exit(child.wait(), self.secrets.mask(output.tail.decode("utf-8", "replace")), timed_out)

    @contextlib.contextmanager
    def logging(self) -> Iterator[Callable[[], str]]:
        """Gives a function that returns all that was printed by the programs which this thread runs in the block."""
        outputs: list[_Output] = []
        token = _log.set(outputs)
        try:
            yield lambda: self.secrets.mask("\n".join(filter(None, map(_Output.whole, outputs))))
        finally:
            _log.reset(token)

    def cancel(self) -> None:
        """Kill all the run's programs, and refuse to start more."""
        with self._lock:
            self.cancelled.set()
            if self._has_started_any:
                end_orphans(f"{self._tag}.", {child.pid: began for child, began in self._running.items()})
            for child in self._running:
                _signal_group(child, signal.SIGKILL)
            if self._register:
                self._register.unlink(missing_ok=True)

    def end_orphans(self) -> None:
        """End what an earlier process of this run left going."""
        end_orphans(f"{self._tag}.", self._registered())

    def _registered(self) -> dict[int, float]:
        """The start time of each process in the register, by its pid. Damaged rows are passed over."""
        if not self._register or not self._register.exists():
            return {}
        start_times = {}
        for row in self._register.read_bytes().split(b"\n")[:-1]:
            fields = row.split()
            if len(fields) == 2 and all(field.isdigit() for field in fields):
                pid, milliseconds = fields
                start_times[int(pid)] = int(milliseconds) / 1000
        return start_times

    def _start(
        self,
        argv: Sequence[str],
        cwd: Path,
        environment: dict[str, str],
        source: IO[bytes],
        sink: IO[bytes] | None,
        pass_fds: Sequence[int],
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self.cancelled.is_set():
                raise Unscored("cancelled", "the run was interrupted")
            try:
                child = subprocess.Popen(
                    argv,
                    bufsize=0,
                    cwd=cwd,
                    env=environment,
                    stdin=source,
                    stdout=sink or subprocess.PIPE,
                    stderr=subprocess.PIPE if sink else subprocess.STDOUT,
                    start_new_session=True,
                    pass_fds=pass_fds,
                )
            except OSError as error:
                raise Unscored("crash", f"could not start {argv[0]}: {error.strerror}") from None
            self._running[child] = time.time()
            self._has_started_any = True
            if self._register:
                with self._register.open("a") as register:
                    register.write(f"{child.pid} {round(1000 * self._running[child])}\n")
            return child


def _ends_within(
    child: subprocess.Popen[bytes], seconds: float, excused: Callable[[], bool], watch: Callable[[int], None]
) -> bool:
    """Wait for the child, and say whether it ended in time. Excused or suspended time is not counted."""
    waiter = threading.Thread(target=child.wait, daemon=True)  # `wait(timeout)` polls, up to 50 ms late
    waiter.start()
    while seconds > 0 and waiter.is_alive():
        began = time.monotonic()
        waiter.join(min(seconds, _TICK))
        watch(child.pid)
        if not excused():
            seconds -= min(time.monotonic() - began, 3 * _TICK)
    return not waiter.is_alive()


def _signal_group(child: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def _terminate(child: subprocess.Popen[bytes]) -> None:
    """Ask the child's group to stop, and give the child a moment to do so."""
    _signal_group(child, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        time.sleep(0.01)
