"""`inspect`: how a file was read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hyperagents.formats import evals, front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import read_text
from hyperagents.formats.hooks import is_hook_file, read_hooks
from hyperagents.formats.tasks import attached, checked_tasks, is_trigger, load


def inspect(path: Path, name: str) -> dict[str, Any]:
    if main := skill_file(path) if path.is_dir() else None:
        return _definition(main, name)
    if path.suffix.lower() == ".md" and not (path.name == "prompt.md" and (path.parent / "graders").is_dir()):
        return _definition(path, name)
    if is_hook_file(path.name, data := load(path, name)):
        hooks = read_hooks(name, data)
        handlers = [handler.as_json() for handler in hooks.handlers]
        return {"kind": "hooks", "warnings": hooks.warnings, "handlers": handlers, "other_keys": list(hooks.others)}
    return _tasks(path, name, data)


def skill_file(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == "skill.md"), None)


def _definition(path: Path, name: str) -> dict[str, Any]:
    path = path.parent.resolve() / path.name
    own = Definition(path.as_posix(), read_text(path, name))
    beside = sorted(path.parent.rglob("*")) if own.kind == "skill" else []
    return {
        "kind": own.kind,
        "warnings": own.warnings,
        "name": own.name,
        "fallback_name": own.fallback_name,
        "description": own.description,
        "tools": own.tools,
        "disallowed_tools": own.listed("disallowedTools"),
        "model": own.value("model"),
        "effort": own.value("effort"),
        "strict_yaml": front_matter.strict_fields(own.text) is not None,
        "keys": list(own.fields),
        "headings": own.headings,
        "siblings": [file.relative_to(path.parent).as_posix() for file in beside if file.is_file() and file != path],
        "body": own.body,
    }


def _tasks(path: Path, name: str, data: object) -> dict[str, Any]:
    items = []
    warnings = []
    for task in checked_tasks(evals.as_task_list(data, name), name):
        files = attached(task, path, Path.cwd())
        warnings += [
            f"Task {task['question_id']} names {file}, which does not exist." for file in files if not files[file]
        ]
        usual = {"input": task.get("input"), "expected": task.get("expected"), "assertions": task.get("assertions", [])}
        usual |= {"attached": [str(file) for file in files.values() if file]} if files else {}
        items.append(task | usual | {"question_id": str(task["question_id"])})
    kind = "triggers" if all(map(is_trigger, items)) else "evals"
    return {"kind": kind, "warnings": warnings, "target": evals.target_of(data), "items": items}
