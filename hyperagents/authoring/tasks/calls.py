"""Real tool calls from transcripts, as tasks for a hook."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from hyperagents.authoring.tasks.redaction import redact
from hyperagents.authoring.tasks.writer import TaskData, TaskWriter
from hyperagents.builtin.hook import settings_for
from hyperagents.builtin.hook_rules import reaches
from hyperagents.formats import transcripts
from hyperagents.formats.files import read_json
from hyperagents.formats.hooks import read_hooks
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import task_input


def mine_calls(writer: TaskWriter, source: Path | None, most: int) -> list[TaskData]:
    """New calls that reach the domain's PreToolUse hooks. Each is expected to meet the fate that it really met.

    Refused calls are rare, so they are taken first, up to half of all.
    """
    root = writer.store.root
    target = file_of(writer.snapshot.targets[0])
    settings = str(writer.domain.settings or (target if target.endswith(".json") else settings_for(root, target)))
    handlers = read_hooks(settings, read_json(root / settings, settings)).handlers
    authors = writer.store.repo.authors()
    seen = set(map(task_input, writer.tasks))
    by_fate: dict[str, list[TaskData]] = {"block": [], "allow": []}
    for call in transcripts.in_project(root, source, transcripts.tool_calls):
        fate = "block" if call.was_refused else "allow"
        fields = {"tool_name": call.tool, "tool_input": call.arguments}
        event = fields | {"hook_event_name": "PreToolUse", "cwd": call.folder}
        if len(by_fate[fate]) < most and any(reaches(handler, event) for handler in handlers):
            task = {"input": _redacted(fields, root, authors), "expected": fate}
            if task_input(task) not in seen and len(json.dumps(task)) <= transcripts.TEXT_CHARS:
                seen.add(task_input(task))
                by_fate[fate].append(task)
    blocked = by_fate["block"][: max(most // 2, most - len(by_fate["allow"]))]
    return [*blocked, *by_fate["allow"]][:most]


def _redacted(value: Any, root: Path, authors: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item, root, authors) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, root, authors) for item in value]
    return redact(value, root, authors) if isinstance(value, str) else value
