"""`tasks import`: a file in any format that we read, as a domain's tasks."""

from __future__ import annotations

import os
from pathlib import Path

from hyperagents.authoring.suggestions import suggested_domains
from hyperagents.authoring.tasks.writer import Json, TaskWriter
from hyperagents.evaluation.registry import traits_of
from hyperagents.formats.tasks import attached, read_tasks
from hyperagents.judging.assertions import assertion_from


def import_tasks(writer: TaskWriter, path: Path, name: str) -> tuple[list[Json], list[str]]:
    """The tasks that were added, and what was left out."""
    root = writer.store.root
    read = read_tasks(path, name)
    others = {name for own in suggested_domains(writer.store.repo, []) for name in own.names if own.name != writer.name}
    tasks = [task for task in read if str(task.get("agent") or task.get("skill")) not in others - {""}]
    notes = [f"{len(read) - len(tasks)} tasks are for other agents or skills, and were left out."] * (tasks != read)
    for task in tasks:
        if files := attached(task, path.resolve(), root):
            task["files"] = [os.path.relpath(found, root) if found else file for file, found in files.items()]
        if task.get("assertions") and not isinstance(task["assertions"], list):
            task["assertions"] = [task["assertions"]]
        for given in list(task.get("assertions") or []) if not traits_of(writer.domain).runs_scripts else ():
            try:
                if not assertion_from(given).check:
                    writer.score_by_judge()
            except ValueError:
                task["assertions"].remove(given)
                notes.append(
                    f"Task {task['question_id']}: an assertion cannot be checked, and was left out: {given!r:.60}"
                )
    added = writer.add(tasks, "imported")
    return added, notes + [f"{len(tasks) - len(added)} tasks were there already."] * (len(added) < len(tasks))
