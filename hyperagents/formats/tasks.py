"""A task list: a JSON list of objects, each with a `question_id`. Every other key is kept as it is."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from hyperagents import limits
from hyperagents.config import DomainConfig
from hyperagents.errors import InputError
from hyperagents.formats.evals import as_task_list
from hyperagents.formats.files import read_json

_OUR_KEYS = ("question_id", "input", "expected", "split", "must_pass")


def read_tasks(path: Path, name: str) -> list[dict[str, Any]]:
    return checked_tasks(as_task_list(read_json(path, name, limits.TABLE_BYTES), name), name)


def is_trigger(task: dict[str, Any]) -> bool:
    """Whether it tests who is given the work, and not how well it is done."""
    return "should_trigger" in task or "route" in task


def attached(task: dict[str, Any], task_file: Path, root: Path) -> dict[str, Path | None]:
    """Where each of a task's `files` is: under the folder above `evals/`, beside the task file, or under the root."""
    given = task.get("files") or []
    folders = [*[task_file.parent.parent] * (task_file.parent.name == "evals"), task_file.parent, root]
    names = map(str, given if isinstance(given, list) else [given])
    return {name: next((folder / name for folder in folders if (folder / name).exists()), None) for name in names}


def attachments(task: dict[str, Any], config: DomainConfig, root: Path) -> dict[str, Path | None]:
    found = [attached(task, root / file, root) for file in config.task_files.values()]
    return next((own for own in found if all(own.values())), found[0])


def checked_tasks(tasks: object, name: str) -> list[dict[str, Any]]:
    if not isinstance(tasks, list):
        raise InputError(f'{name}: expected a list of tasks, each {{"question_id", "input", "expected"}}')
    if not tasks:
        raise InputError(f"{name}: the list has no tasks")
    if len(tasks) > limits.TASKS:
        raise InputError(f"{name}: it has {len(tasks):,} tasks, and the limit is {limits.TASKS:,}. Use a sample.")
    seen: dict[tuple[str, object], int] = {}
    for number, task in enumerate(tasks, 1):
        if problem := _problem(task):
            raise InputError(f"{name}: task {number} {problem}")
        identity = str(task["question_id"]).strip(), task.get("split")
        if seen.setdefault(identity, number) != number:
            raise InputError(f'{name}: tasks {seen[identity]} and {number} have the same question_id, "{identity[0]}"')
    return tasks


def _problem(task: object) -> str | None:
    if not isinstance(task, dict):
        return "is not an object"
    for key in task:
        if (ours := str(key).strip().lower()) in _OUR_KEYS and ours not in task:
            return f'has the key "{key}", which must be spelled "{ours}"'
    identifier = task.get("question_id")
    if isinstance(identifier, bool) or not isinstance(identifier, str | int) or not str(identifier).strip():
        return 'needs a "question_id" that is text or a whole number'
    if not isinstance(task.get("must_pass", False), bool):
        return 'has a "must_pass" that is neither true nor false'
    if not isinstance(task.get("split", ""), str | None):
        return 'has a "split" that is not text'
    try:
        json.dumps(task, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError:
        return "holds half of a Unicode surrogate pair"
    except TypeError as error:
        return f"cannot be stored as JSON: {error}"
    except ValueError:
        return "holds NaN or Infinity, which JSON does not allow"
    return None
