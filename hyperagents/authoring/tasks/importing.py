"""`tasks import`: a file in any format that we read, as a domain's tasks."""

from __future__ import annotations

import os
from pathlib import Path

from hyperagents.authoring.suggestions import suggested_domains
from hyperagents.authoring.tasks.writer import TaskData, TaskWriter
from hyperagents.evaluation.registry import traits_of
from hyperagents.formats.tasks import attached, read_tasks
from hyperagents.judging.assertions import assertion_from


def import_tasks(writer: TaskWriter, path: Path, name: str) -> tuple[list[TaskData], list[str]]:
    """Add a file's tasks to the writer's domain. Returns those that were added, and notes for the user."""
    root = writer.store.root
    notes: list[str] = []
    in_file = read_tasks(path, name, warnings=notes)
    others = _other_names(writer)
    tasks = [task for task in in_file if str(task.get("agent") or task.get("skill")) not in others]
    if len(tasks) < len(in_file):
        notes.append(f"{len(in_file) - len(tasks)} tasks are for other agents or skills, and were left out.")
    for task in tasks:
        if files := attached(task, path.resolve(), root):
            task["files"] = [os.path.relpath(place, root) if place else file for file, place in files.items()]
        if task.get("assertions") and not isinstance(task["assertions"], list):
            task["assertions"] = [task["assertions"]]
        if not traits_of(writer.domain).runs_scripts:
            notes += _settle_assertions(writer, task)
    added = writer.add(tasks, "imported")
    if len(added) < len(tasks):
        notes.append(f"{len(tasks) - len(added)} tasks were there already.")
    return added, notes


def _other_names(writer: TaskWriter) -> set[str]:
    """What the project's other agents and skills are called."""
    names = set()
    for suggestion in suggested_domains(writer.store.repo, []):
        if suggestion.name != writer.name:
            names |= suggestion.names
    return names - {""}


def _settle_assertions(writer: TaskWriter, task: TaskData) -> list[str]:
    """Ask for a judge if an assertion needs one, and remove those that cannot be checked, with a note for each."""
    notes = []
    for assertion in list(task.get("assertions") or []):
        try:
            if not assertion_from(assertion).check:
                writer.score_by_judge()
        except ValueError:
            task["assertions"].remove(assertion)
            notes.append(
                f"Task {task['question_id']}: an assertion cannot be checked, and was left out: {assertion!r:.60}"
            )
    return notes
