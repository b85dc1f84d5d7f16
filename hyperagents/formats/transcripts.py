"""Delegations in Claude Code's transcripts, read a line at a time: they can be far larger than memory."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hyperagents.util import limits

TEXT_CHARS = 20_000  # a longer task is left out, and a longer report is cut


@dataclass(frozen=True)
class Delegation:
    task: str
    report: str = ""
    folder: str = ""  # where the session ran


def folders_for(root: Path) -> list[Path]:
    """Those of sessions in the project or below it, and perhaps of projects whose names start the same."""
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return sorted((home / "projects").glob(re.sub(r"[^A-Za-z0-9]", "-", str(root))[:200] + "*"))


def delegations(source: Path, agent: str) -> Iterator[Delegation]:
    """The newest first. One may come twice: from the subagent's own transcript, and then from its parent's."""
    files = sorted(
        [source] if source.is_file() else source.rglob("*.jsonl"),
        key=lambda path: (path.parent.name != "subagents", -path.lstat().st_mtime),
    )
    for path in filter(Path.is_file, files):
        if (meta := path.with_suffix(".meta.json")).is_file():
            with contextlib.suppress(ValueError, AttributeError):
                if json.loads(meta.read_bytes()).get("agentType") == agent and (found := of_subagent(path)):
                    yield found
        else:
            yield from _of_parent(path, agent)


def of_subagent(path: Path) -> Delegation | None:
    found = None
    for row in _rows(path, b'"message"'):
        text = _text(row["message"].get("content"))
        if not found and row["type"] == "user" and not row.get("isMeta") and text:
            found = Delegation(text, "", str(row.get("cwd", "")))
        elif found and row["type"] == "assistant" and text:
            found = replace(found, report=text[:TEXT_CHARS])
    return found if found and len(found.task) <= TEXT_CHARS else None


def _of_parent(path: Path, agent: str) -> Iterator[Delegation]:
    asked: dict[object, Delegation] = {}
    for row in _rows(path, agent.encode()):
        content = row["message"].get("content")
        result = row.get("toolUseResult")
        for block in (own for own in content if isinstance(own, dict)) if isinstance(content, list) else ():
            given = block.get("input") if block.get("name") in ("Agent", "Task") else None
            if isinstance(given, dict) and given.get("subagent_type") == agent:
                if isinstance(task := given.get("prompt"), str) and 0 < len(task.strip()) <= TEXT_CHARS:
                    asked[str(block.get("id"))] = Delegation(task, "", str(row.get("cwd", "")))
            elif (done := asked.pop(str(block.get("tool_use_id")), None)) and isinstance(result, dict):
                yield replace(done, report=_text(result.get("content"))[:TEXT_CHARS])
    yield from asked.values()


def _rows(path: Path, needle: bytes) -> Iterator[dict[str, Any]]:
    """The turns that hold `needle`. A torn or enormous line is passed over."""
    with path.open("rb") as file:
        while line := file.readline(limits.TRANSCRIPT_LINE_BYTES):
            with contextlib.suppress(ValueError, RecursionError, AttributeError):
                row = json.loads(line) if needle in line else {}
                if row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict):
                    yield row


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(
            str(own.get("text")) for own in content if isinstance(own, dict) and own.get("type") == "text"
        ).strip()
    return content.strip() if isinstance(content, str) else ""
