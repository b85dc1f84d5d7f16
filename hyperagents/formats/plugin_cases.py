"""The cases of `claude plugin eval`, as an eval set. Whatever a task cannot hold is named."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats import front_matter
from hyperagents.formats.promptfoo_config import as_list, as_object, text_in
from hyperagents.formats.yaml_text import parse_yaml

CASE_FILES = ("prompt.md", "case.yaml")
_NOT_KEPT = {
    "allowed_tools": 'the domain\'s "tools" and "recorded_tools" decide',
    "model": "the domain's model is used",
    "timeout_seconds": 'the domain\'s "eval_timeout" is used',
    "append_system_prompt": "it is not sent",
    "env": "it is not set",
}
_Fields = dict[str, Any]


def from_cases(folder: Path, base: Path, name: str, warnings: list[str] | None) -> list[_Fields]:
    """Turn a plugin's cases into tasks. `folder` is one case, or holds them. Files are named from `base`."""
    folders = sorted({path.parent for file in CASE_FILES for path in folder.rglob(file)})
    if not folders:
        raise InputError(f"{name}: a folder of tasks needs a prompt.md or a case.yaml for each case")
    notes = [] if warnings is None else warnings
    cases = [_Case(case, f"{name}: {case.name}", notes) for case in folders]
    for key, fate in _NOT_KEPT.items():
        if setting := [case.folder.name for case in cases if case.execution.get(key)]:
            notes.append(f'{name}: "{key}" is not kept, and {fate}. It is set by {", ".join(setting)}.')
    if (folder / "mocks").is_dir():
        notes.append(f'{name}: its mocks are not used. "recorded_tools" gives a task the real MCP servers.')
    tasks = [task for case in cases if (task := case.task(folder, base))]
    if not tasks:
        raise InputError("\n".join([f"{name}: no case can be scored.", *notes]))
    return tasks


class _Case:
    """One case's folder. The front matter of `prompt.md` goes before `case.yaml`."""

    def __init__(self, folder: Path, where: str, notes: list[str]) -> None:
        self.folder = folder
        self._where = where
        self._notes = notes
        config: _Fields = {}
        if (folder / "case.yaml").is_file():
            config = as_object(parse_yaml(text_in(folder / "case.yaml", notes), where) or {}, where)
        self._context = as_object(config.get("context"), where)
        self.execution = as_object(config.get("execution"), where)
        if (folder / "prompt.md").is_file():
            fields, prompt = self._fields_and_body(folder / "prompt.md")
            self.execution |= fields | {"prompt": prompt or self.execution.get("prompt")}
        self._graders = [as_object(grader, where) for grader in as_list(config.get("graders"))]
        for path in sorted(folder.glob("graders/*.md")):
            fields, body = self._fields_and_body(path)
            self._graders.append({"name": path.stem, "criteria": body, "pattern": body} | fields)

    def task(self, suite: Path, base: Path) -> _Fields | None:
        """None, with a note, if it could not be asked or scored as it was meant."""
        if self._context.get("history_file"):
            self._notes.append(f'{self._where} was left out: its "history_file" cannot be replayed. Use "turns".')
            return None
        assertions = [assertion for grader in self._graders if (assertion := self._assertion(grader))]
        if not assertions:
            self._notes.append(f"{self._where} was left out: it has no grader that can be used.")
            return None
        task: _Fields = {
            "id": self.folder.relative_to(suite).as_posix().strip(".") or self.folder.name,
            "input": self.execution.get("prompt"),
            "assertions": assertions,
            "as_typed": True,
        }
        if script := self._context.get("scaffold_script"):
            task["setup"] = {"script": os.path.relpath(self.folder / str(script), base)}
        if folders := as_list(self._context.get("add_dirs")):
            task["files"] = {Path(name).name: os.path.relpath(self.folder / name, base) for name in map(str, folders)}
        if turns := self.execution.get("max_turns"):
            task["max_turns"] = _number(turns)
        return task

    def _assertion(self, grader: _Fields) -> object:
        """A grader's assertion, with its weight. None, with a note, for one that cannot be checked."""
        kind = grader.get("type", "llm")
        assertion: _Fields | None = None
        if kind == "llm" and grader.get("criteria"):
            assertion = {"type": "llm", "value": grader["criteria"]}
        elif kind == "regex":
            assertion = _regex(grader)
        elif kind in ("tool_used", "tool_order"):
            assertion = {key: grader[key] for key in ("tool", "input_match", "before", "after") if key in grader}
            assertion |= {key: _number(grader[key]) for key in ("min", "max") if key in grader}
            assertion["type"] = kind.replace("_", "-")
        elif kind == "file_exists":
            is_wanted = str(grader.get("exists", True)).lower() != "false"
            assertion = {"type": "file-created" if is_wanted else "not-file-created", "value": grader.get("path")}
        if not assertion:
            self._notes.append(f'{self._where}: the {kind} grader "{grader.get("name", "")}" was left out.')
            return None
        if (weight := _number(grader.get("weight", 1))) != 1:
            return assertion | {"weight": weight}
        return grader["criteria"] if kind == "llm" else assertion

    def _fields_and_body(self, path: Path) -> tuple[_Fields, str]:
        text = text_in(path, self._notes)
        fields: _Fields = {}
        for field in front_matter.fields_of(text):
            fields[field.name] = field.parsed if isinstance(field.parsed, dict | list) else field.text.strip()
        return fields, text[front_matter.body_start(text) :].strip()


def _regex(grader: _Fields) -> _Fields | None:
    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", str(grader.get("pattern", "")))  # JavaScript's named groups
    flags = set(str(grader.get("flags", "")))
    # Our regular expressions match by line, and JavaScript's do so only with the flag.
    by_whole_text = "-m" if "m" not in flags and re.search(r"(?<![\[\\])\^|(?<!\\)\$", pattern) else ""
    if switches := "".join(sorted(flags & set("ims"))) + by_whole_text:
        pattern = f"(?{switches}:{pattern})" if by_whole_text else f"(?{switches}){pattern}"
    match = str(grader.get("match", "contains"))
    assertion: _Fields = {"type": "not-regex" if match == "not_contains" else "regex", "value": pattern}
    if match.startswith("count:"):
        assertion["count"] = _number(match.removeprefix("count:"))
    elif match not in ("contains", "not_contains"):
        return None
    target = grader.get("target", "last_message")
    if isinstance(target, dict):
        return assertion | {"file": target.get("path")}
    place = {"last_message": "reply", "trace": "trace", "files": "created files"}.get(target)
    return assertion | {"in": place} if place else None


def _number(value: Any) -> Any:
    """A number that front matter gave as text. Anything else is left for the task's check to refuse."""
    with contextlib.suppress(TypeError, ValueError):
        number = float(value)
        return int(number) if number.is_integer() else number
    return value
