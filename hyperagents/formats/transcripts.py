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
    """A task that a session gave to a subagent, and the report that came back."""

    task: str
    report: str = ""
    folder: str = ""  # where the session ran


def folders_for(root: Path) -> list[Path]:
    """The folders in which Claude Code keeps this project's transcripts.

    Those of sessions in the project or below it, and perhaps of projects whose names start the same.
    """
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return sorted((home / "projects").glob(re.sub(r"[^A-Za-z0-9]", "-", str(root))[:200] + "*"))


def delegations(source: Path, agent: str) -> Iterator[Delegation]:
    """What the agent was asked in a transcript or a folder of them, the newest first.

    One may come twice: from the subagent's own transcript, and then from its parent's.
    """
    files = sorted(
        [source] if source.is_file() else source.rglob("*.jsonl"),
        key=lambda path: (path.parent.name != "subagents", -path.lstat().st_mtime),
    )
    for path in filter(Path.is_file, files):
        meta = path.with_suffix(".meta.json")
        if not meta.is_file():
            yield from _of_parent(path, agent)
            continue
        with contextlib.suppress(ValueError, AttributeError):
            is_agents = json.loads(meta.read_bytes()).get("agentType") == agent
            if is_agents and (delegation := of_subagent(path)):
                yield delegation


def of_subagent(path: Path) -> Delegation | None:
    """The delegation in a subagent's own transcript: its first message and its last reply."""
    delegation = None
    for row in _rows(path, b'"message"'):
        text = _text(row["message"].get("content"))
        if not delegation and row["type"] == "user" and not row.get("isMeta") and text:
            delegation = Delegation(text, "", str(row.get("cwd", "")))
        elif delegation and row["type"] == "assistant" and text:
            delegation = replace(delegation, report=text[:TEXT_CHARS])
    return delegation if delegation and len(delegation.task) <= TEXT_CHARS else None


def _of_parent(path: Path, agent: str) -> Iterator[Delegation]:
    """The delegations in a session's transcript. Those that got no answer come last."""
    unanswered: dict[str, Delegation] = {}  # by the id of the tool call
    for row in _rows(path, agent.encode()):
        result = row.get("toolUseResult")
        for block in _blocks(row["message"].get("content")):
            arguments = block.get("input") if block.get("name") in ("Agent", "Task") else None
            if isinstance(arguments, dict) and arguments.get("subagent_type") == agent:
                task = arguments.get("prompt")
                if isinstance(task, str) and 0 < len(task.strip()) <= TEXT_CHARS:
                    unanswered[str(block.get("id"))] = Delegation(task, "", str(row.get("cwd", "")))
            else:
                answered = unanswered.pop(str(block.get("tool_use_id")), None)
                if answered and isinstance(result, dict):
                    yield replace(answered, report=_text(result.get("content"))[:TEXT_CHARS])
    yield from unanswered.values()


def _rows(path: Path, needle: bytes) -> Iterator[dict[str, Any]]:
    """The turns that hold `needle`. A torn or enormous line is passed over."""
    with path.open("rb") as file:
        while line := file.readline(limits.TRANSCRIPT_LINE_BYTES):
            with contextlib.suppress(ValueError, RecursionError, AttributeError):
                row = json.loads(line) if needle in line else {}
                if row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict):
                    yield row


def _blocks(content: object) -> list[dict[str, Any]]:
    """The blocks in a message's content."""
    if not isinstance(content, list):
        return []
    return [block for block in content if isinstance(block, dict)]


def _text(content: object) -> str:
    """The text in a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content.strip()
    return "".join(str(block.get("text")) for block in _blocks(content) if block.get("type") == "text").strip()
