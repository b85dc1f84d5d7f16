"""A user's repository: its config, its runs and its ledger."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hyperagents.config import CONFIG_PATH, Config, parse_config
from hyperagents.engine.cache import Cache
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.events import Event, Stamped
from hyperagents.formats.files import read_json
from hyperagents.git import Repo
from hyperagents.journal import Blobs, Journal
from hyperagents.variant import digest_of
from hyperagents.verdict.ledger import Ledger

RUNS = "runs"
JOURNAL = "journal.jsonl"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.journal: Journal[Stamped] = Journal(path / JOURNAL, Event)
        self.blobs = Blobs(path / "blobs")
        self.evaluations = path / "evaluations"
        self.children = path / "children"  # the scripts that its live process has started
        self.owner = path / "pid"  # of its process, while it has one
        self.ticket = path / "ticket"  # locked for as long as a launched process lives, and empty until its turn
        self._lock = path / "lock"
        self.tag = digest_of(str(path))[:16]  # marks its processes and its temporary files

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """The operating system holds the lock, so a dead process holds nothing."""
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
        return _is_locked(self._lock)

    @property
    def is_launched(self) -> bool:
        return _is_locked(self.ticket)

    @property
    def has_process(self) -> bool:
        return self.is_live or self.is_launched

    @property
    def is_queued(self) -> bool:
        return self.is_launched and not self.ticket.stat().st_size


def _is_locked(path: Path) -> bool:
    """It tries a shared lock, so that two who ask at once do not see each other."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Project:
    def __init__(self, repo: Repo) -> None:
        self.repo, self.root = repo, repo.root

    @classmethod
    def find(cls, folder: Path) -> Project:
        return cls(Repo.find(folder))

    @property
    def has_config(self) -> bool:
        return (self.root / CONFIG_PATH).exists()

    def raw_config(self) -> Any:
        if not self.has_config:
            raise InputError(f"{self.root} has no {CONFIG_PATH}. Run `hyperagents init` to write one.")
        return read_json(self.root / CONFIG_PATH, CONFIG_PATH)

    def config(self) -> Config:
        if (config := parse_config(self.raw_config())).reviewers:
            raise InputError(
                f'{CONFIG_PATH}: "reviewers" belongs in a file of its own, which the bar\'s "review" names'
            )
        return config

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.repo.shared_folder / "hyperagents")

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.repo.shared_folder / "hyperagents")

    def runs(self) -> list[RunFolder]:
        """Oldest first. `runs/` may also hold other tools' folders, and those are never touched."""
        journals = (self.root / RUNS).glob(f"[0-9]*-[0-9]*/{JOURNAL}")
        found = [path.parent for path in journals if (path.parent / "blobs").is_dir()]
        return [RunFolder(path) for path in sorted(found, key=lambda path: (path.name[:15], len(path.name), path.name))]

    def new_run(self) -> RunFolder:
        """The id is unique among all worktrees, which share their branches and their ledger."""
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        taken = self.repo.shared_folder / "hyperagents" / "run-ids"
        try:
            (self.root / RUNS).mkdir(exist_ok=True)
            taken.mkdir(parents=True, exist_ok=True)
            for count in itertools.count(1):
                path = self.root / RUNS / (stamp if count == 1 else f"{stamp}-{count}")
                with contextlib.suppress(FileExistsError):
                    (taken / path.name).touch(exist_ok=False)
                    path.mkdir()
                    break
            (path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise InputError(f"cannot make a folder for the run: {error.filename}: {error.strerror}") from None
        return RunFolder(path)
