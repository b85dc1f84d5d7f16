"""`tasks import`: a file in any format that we read, as a domain's tasks."""

from __future__ import annotations

import os
from pathlib import Path

from hyperagents.authoring.suggestions import suggested_domains
from hyperagents.authoring.tasks.writer import TaskData, TaskWriter
from hyperagents.evaluation.registry import traits_of
from hyperagents.formats.tasks import attached, find_file, read_tasks
from hyperagents.judging.assertions import assertion_from
from hyperagents.spec.coding import setup_of, verify_of
from hyperagents.spec.config import listed
from hyperagents.spec.targets import overlap


def import_tasks(writer: TaskWriter, path: Path, name: str) -> tuple[list[TaskData], list[str]]:
    """Add a file's tasks to the writer's domain. Returns those that were added, and notes for the user."""
    root = writer.store.root
    notes: list[str] = []
    in_file = read_tasks(path, name, notes, writer.fields)
    others = _other_names(writer)
    tasks = [task for task in in_file if str(task.get("agent") or task.get("skill")) not in others]
    if len(tasks) < len(in_file):
        notes.append(f"{len(in_file) - len(tasks)} tasks are for other agents or skills, and were left out.")
    asserting = {task["question_id"] for task in tasks if task.get("assertions")}
    for task in tasks:
        _name_files_from_root(task, path.resolve(), root, is_work=traits_of(writer.domain).runs_agent)
        if task.get("assertions") and not isinstance(task["assertions"], list):
            task["assertions"] = [task["assertions"]]
        if not writer.domain.harness:
            notes += _settle_assertions(writer, task)
    lost = [task for task in tasks if task.get("assertions") == [] and task["question_id"] in asserting]
    lost = [task for task in lost if not (task.get("expected") or task.get("verify"))]
    notes += [f"Task {task['question_id']} was left out: nothing is left to score it by." for task in lost]
    tasks = [task for task in tasks if task not in lost]
    added = writer.add(tasks, "imported")
    if len(added) < len(tasks):
        notes.append(f"{len(tasks) - len(added)} tasks were there already.")
    return added, notes


def _name_files_from_root(task: TaskData, task_file: Path, root: Path, *, is_work: bool) -> None:
    """The task moves to another folder, where names from its own would lead nowhere."""

    def from_root(name: str) -> str:
        path = find_file(name, task_file, root)
        return os.path.relpath(path, root) if path else name

    if files := {place: from_root(name) for place, name in attached(task).items()}:
        task["files"] = files if isinstance(task["files"], dict) else list(files.values())
    if not is_work:
        return
    setup = setup_of(task)
    for key, name in {"patch": setup.patch_file, "script": setup.script}.items():
        if name:
            task["setup"][key] = from_root(name)
    verify = verify_of(task)
    if verify and verify.files and not verify.revision:
        task["verify"]["files"] = {place: from_root(name) for place, name in verify.sources.items()}


def _other_names(writer: TaskWriter) -> set[str]:
    """What the project's other agents and skills are called."""
    names = set[str]()
    ours = {writer.name}
    for suggestion in suggested_domains(writer.store.repo, []):
        if overlap([suggestion.target], listed(writer.written.target)):
            ours |= suggestion.names
        else:
            names |= suggestion.names
    return names - ours


def _settle_assertions(writer: TaskWriter, task: TaskData) -> list[str]:
    """Ask for a judge if an assertion needs one, and remove those that cannot be checked, with a note for each."""
    notes = []
    for assertion in list(task.get("assertions") or []):
        try:
            if assertion_from(assertion, task).is_prose:
                writer.score_by_judge()
        except ValueError:
            task["assertions"].remove(assertion)
            notes.append(
                f"Task {task['question_id']}: an assertion cannot be checked, and was left out: {assertion!r:.60}"
            )
    return notes
