"""The tasks of every earlier run, and which of them its search could see. All worktrees share it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from hyperagents.errors import InputError
from hyperagents.spec.events import RunStarted
from hyperagents.spec.records import Record
from hyperagents.spec.tasks import PastTask, Splits
from hyperagents.store.blobs import Blobs
from hyperagents.store.run_folder import RunFolder


class _TaskList(Record):
    format: Literal[1] = 1
    tasks: list[PastTask]


class TaskHistory:
    """A folder with a file for each different list of tasks that a run has had."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, started: RunStarted, splits: Mapping[str, Splits]) -> None:
        listed = _TaskList(tasks=_past_tasks(started, splits.values()))
        Blobs(self._folder).put(listed.model_dump_json().encode())

    def read(self, runs: Iterable[RunFolder]) -> list[list[PastTask]]:
        """A list for each earlier set of tasks. Those of older releases' `runs` are worked out from their journals."""
        lists = []
        for path in sorted(self._folder.glob("[!.]*")):
            try:
                lists.append(_TaskList.model_validate_json(path.read_bytes()).tasks)
            except ValidationError:
                raise InputError(f"{path} is damaged, or needs a newer hyperagents") from None
        older: dict[tuple[object, ...], list[PastTask]] = {}
        for run in runs:
            started = run.journal.first_if_format(1)
            if isinstance(started, RunStarted) and (key := (_searches(started), *started.splits.values())) not in older:
                with contextlib.suppress(InputError):  # one damaged run must not stop every later one
                    splits = [Splits.model_validate_json(run.blobs.get(blob)) for blob in started.splits.values()]
                    older[key] = _past_tasks(started, splits)
        return [*lists, *older.values()]


def _searches(started: RunStarted) -> bool:
    return started.command == "evolve" and not started.candidate


def _past_tasks(started: RunStarted, splits: Iterable[Splits]) -> list[PastTask]:
    tasks = []
    for in_domain in splits:
        open_keys = {task.key for task in (*in_domain.learn, *in_domain.select)}
        for key, task in in_domain.by_key.items():
            seen = _searches(started) and key in open_keys
            tasks.append(
                PastTask(id=task.id, input=task.input, expected=task.expected, cluster=task.cluster, seen=seen)
            )
    return tasks
