"""A user's repository: its config, its runs and its ledger."""

from __future__ import annotations

import contextlib
import itertools
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.files import read_json
from hyperagents.spec.config import CONFIG_PATH, with_lower_case_keys
from hyperagents.spec.tasks import PastTask
from hyperagents.store.cache import Cache
from hyperagents.store.ledger import Ledger
from hyperagents.store.run_folder import JOURNAL, RunFolder
from hyperagents.store.task_history import TaskHistory
from hyperagents.system.git import Repo

RUNS = "runs"


class ProjectStore:
    """All that hyperagents keeps on disk for one repository."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.root = repo.root

    @classmethod
    def find(cls, folder: Path) -> ProjectStore:
        """The store of the repository that this folder is in."""
        return cls(Repo.find(folder))

    @property
    def has_config(self) -> bool:
        return (self.root / CONFIG_PATH).exists()

    def raw_config(self) -> Any:
        """The config as JSON data, not yet checked."""
        if not self.has_config:
            raise InputError(f"{self.root} has no {CONFIG_PATH}. Run `hyperagents init` to write one.")
        data = read_json(self.root / CONFIG_PATH, CONFIG_PATH)
        return with_lower_case_keys(data) if isinstance(data, dict) else data

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.repo.shared_folder / "hyperagents")

    @cached_property
    def task_history(self) -> TaskHistory:
        return TaskHistory(self.repo.shared_folder / "hyperagents" / "tasks")

    def past_tasks(self) -> list[list[PastTask]]:
        """A list for each set of tasks that an earlier run has had."""
        return self.task_history.read(self.runs())

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.repo.shared_folder / "hyperagents")

    def runs(self) -> list[RunFolder]:
        """Every run, oldest first. `runs/` may also hold other tools' folders, and those are never touched."""
        journals = (self.root / RUNS).glob(f"[0-9]*-[0-9]*/{JOURNAL}")
        folders = [path.parent for path in journals if (path.parent / "blobs").is_dir()]
        return [
            RunFolder(path) for path in sorted(folders, key=lambda path: (path.name[:15], len(path.name), path.name))
        ]

    def new_run(self) -> RunFolder:
        """Make a run's folder. Its id is unique among all worktrees, which share their branches and their ledger."""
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
