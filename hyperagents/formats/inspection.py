"""`inspect`: how a file was read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hyperagents.formats import evals, front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import read_text
from hyperagents.formats.hooks import is_hook_file, read_hooks
from hyperagents.formats.plugins import is_instructions
from hyperagents.formats.tasks import attached, find_file, is_trigger, load, tasks_in


def inspect(path: Path, name: str) -> dict[str, Any]:
    """Describe a definition, hook settings or tasks, whichever the file turns out to hold."""
    if path.is_dir() and (skill := skill_file(path)):
        return _definition(skill, name)
    is_plugin_case = path.name == "prompt.md" and (path.parent / "graders").is_dir()
    if path.suffix.lower() == ".md" and not is_plugin_case:
        return _definition(path, name)
    warnings: list[str] = []
    data = load(path, name, warnings, {})
    if is_hook_file(path.name, data):
        hooks = read_hooks(name, data)
        handlers = [handler.as_json() for handler in hooks.handlers]
        warnings += hooks.warnings
        return {"kind": "hooks", "warnings": warnings, "handlers": handlers, "other_keys": list(hooks.others)}
    return _tasks(path, name, data, warnings)


def skill_file(folder: Path) -> Path | None:
    """The folder's `SKILL.md`, in any letter case."""
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == "skill.md"), None)


def _definition(path: Path, name: str) -> dict[str, Any]:
    """Describe an agent, a skill or a command."""
    path = path.parent.resolve() / path.name
    definition = Definition(path.as_posix(), read_text(path, name))
    beside = sorted(path.parent.rglob("*")) if definition.kind == "skill" else []
    return {
        "kind": definition.kind,
        "loaded_as": "instructions" if is_instructions(definition.path) else None,
        "warnings": definition.warnings,
        "name": definition.name,
        "fallback_name": definition.fallback_name,
        "description": definition.description,
        "tools": definition.tools,
        "disallowed_tools": definition.listed("disallowedTools"),
        "model": definition.value("model"),
        "effort": definition.value("effort"),
        "strict_yaml": front_matter.strict_fields(definition.text) is not None,
        "keys": list(definition.fields),
        "headings": definition.headings,
        "siblings": [file.relative_to(path.parent).as_posix() for file in beside if file.is_file() and file != path],
        "body": definition.body,
    }


def _tasks(path: Path, name: str, data: object, reading_warnings: list[str]) -> dict[str, Any]:
    """Describe a list of tasks."""
    items = []
    warnings = list(reading_warnings)
    for task in tasks_in(data, name, {}):
        files = {file: find_file(file, path, Path.cwd()) for file in attached(task).values()}
        warnings += [
            f"Task {task['question_id']} names {file}, which does not exist." for file in files if not files[file]
        ]
        usual = {"input": task.get("input"), "expected": task.get("expected"), "assertions": task.get("assertions", [])}
        if files:
            usual["attached"] = [str(file) for file in files.values() if file]
        items.append(task | usual | {"question_id": str(task["question_id"])})
    kind = "triggers" if all(map(is_trigger, items)) else "evals"
    return {"kind": kind, "warnings": warnings, "target": evals.target_of(data), "items": items}
