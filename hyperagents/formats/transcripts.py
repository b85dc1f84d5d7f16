"""Tasks and tool calls in Claude Code's transcripts, read a line at a time: they can be far larger than memory."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from hyperagents.util import limits

TEXT_CHARS = 20_000  # a longer task is left out, and a longer report is cut
ANY_PLUGIN = "*"
_REFUSED = re.compile(r"PreToolUse:\S+ hook|Hook PreToolUse|The user doesn't want to proceed")


@dataclass(frozen=True)
class Name:
    """What an agent or a skill is called: by its short name, or as `plugin:name`."""

    short: str
    plugin: str | None = None

    def matches(self, called: str) -> bool:
        prefix, _, rest = called.removeprefix("/").partition(":")
        return called.removeprefix("/") == self.short or (rest == self.short and self.plugin in (prefix, ANY_PLUGIN))


@dataclass(frozen=True)
class Delegation:
    """A task that a session gave to a subagent or a skill, and the report that came back."""

    task: str
    report: str = ""
    folder: str = ""  # where the session ran


@dataclass(frozen=True)
class ToolCall:
    """A call that a session made."""

    tool: str
    arguments: dict[str, Any]
    was_refused: bool  # by a hook, or by the user
    folder: str


Found = TypeVar("Found", Delegation, ToolCall)


def folders_for(root: Path) -> list[Path]:
    """The folders in which Claude Code keeps this project's transcripts.

    Those of sessions in the project or below it, and perhaps of projects whose names start the same.
    """
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return sorted((home / "projects").glob(re.sub(r"[^A-Za-z0-9]", "-", str(root))[:200] + "*"))


def in_project(root: Path, source: Path | None, read: Callable[[Path], Iterator[Found]]) -> Iterator[Found]:
    """What `read` finds in `source`, or else in the transcripts of sessions that ran in the project."""
    if source:
        yield from read(source)
        return
    for folder in folders_for(root):
        yield from (found for found in read(folder) if Path(found.folder).is_relative_to(root))


def files_in(source: Path) -> list[Path]:
    """A transcript, or those in a folder: subagents' first, and then the newest first."""
    files = filter(Path.is_file, [source] if source.is_file() else source.rglob("*.jsonl"))
    return sorted(files, key=lambda path: (path.parent.name != "subagents", -path.lstat().st_mtime))


def agent_of(path: Path) -> str | None:
    """The name of the subagent whose transcript this is."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return str(json.loads(path.with_suffix(".meta.json").read_bytes()).get("agentType"))
    return None


def delegations(source: Path, agent: Name) -> Iterator[Delegation]:
    """What the agent was asked in a transcript or a folder of them, the newest first.

    One may come twice: from the subagent's own transcript, and then from its parent's.
    """
    for path in files_in(source):
        if not path.with_suffix(".meta.json").is_file():
            yield from _of_parent(path, agent)
        elif agent.matches(agent_of(path) or "") and (delegation := of_subagent(path)):
            yield delegation


def invocations(source: Path, skill: Name) -> Iterator[Delegation]:
    """What a skill or a command was asked, with the turn's last reply: its arguments, or the prompt that led to it."""
    for path in files_in(source):
        turn = None
        is_ours = False
        for row in rows_of(path, b'"message"'):
            content = row["message"].get("content")
            if _is_prompt(row):
                if turn and is_ours:
                    yield turn
                name, task = command_in(row) or ("", _text(content))
                turn = Delegation(task, "", str(row.get("cwd", ""))) if 0 < len(task) <= TEXT_CHARS else None
                is_ours = skill.matches(name)
            elif turn and row["type"] == "assistant":
                turn = replace(turn, report=_text(content)[:TEXT_CHARS] or turn.report)
                calls = (block.get("input") for block in blocks_of(content) if block.get("name") == "Skill")
                is_ours = is_ours or any(
                    skill.matches(str(call.get("skill"))) for call in calls if isinstance(call, dict)
                )
        if turn and is_ours:
            yield turn


def tool_calls(source: Path) -> Iterator[ToolCall]:
    """Each call that has a result. One that was only refused for want of a permission is passed over."""
    for path in files_in(source):
        unanswered: dict[str, dict[str, Any]] = {}
        for row in rows_of(path, b'"tool_use'):
            for block in blocks_of(row["message"].get("content")):
                if block.get("type") == "tool_use" and isinstance(block.get("input"), dict):
                    unanswered[str(block.get("id"))] = block
                elif call := unanswered.pop(str(block.get("tool_use_id")), None):
                    was_refused = bool(block.get("is_error") and _REFUSED.match(_text(block.get("content"))))
                    if was_refused or not row.get("toolDenialKind"):
                        yield ToolCall(str(call.get("name")), call["input"], was_refused, str(row.get("cwd", "")))


def command_in(row: dict[str, Any]) -> tuple[str, str] | None:
    """The name and the arguments of a slash command that the user typed."""
    text = _text(row["message"].get("content")) if row["type"] == "user" else ""
    name = re.search(r"<command-name>/?([^<]+)</command-name>", text) if text.startswith("<command-") else None
    if not name:
        return None
    return name[1], text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()


def _is_prompt(row: dict[str, Any]) -> bool:
    """Whether the user wrote it."""
    is_injected = row.get("isMeta") or row.get("isSidechain") or "task-notification" in str(row.get("origin"))
    return row["type"] == "user" and not is_injected and bool(_text(row["message"].get("content")))


def of_subagent(path: Path) -> Delegation | None:
    """The delegation in a subagent's own transcript: its first message and its last reply."""
    delegation = None
    for row in rows_of(path, b'"message"'):
        text = _text(row["message"].get("content"))
        if not delegation and row["type"] == "user" and not row.get("isMeta") and text:
            delegation = Delegation(text, "", str(row.get("cwd", "")))
        elif delegation and row["type"] == "assistant" and text:
            delegation = replace(delegation, report=text[:TEXT_CHARS])
    return delegation if delegation and len(delegation.task) <= TEXT_CHARS else None


def _of_parent(path: Path, agent: Name) -> Iterator[Delegation]:
    """The delegations in a session's transcript. Those that got no answer come last."""
    unanswered: dict[str, Delegation] = {}  # by the id of the tool call
    for row in rows_of(path, agent.short.encode()):
        result = row.get("toolUseResult")
        for block in blocks_of(row["message"].get("content")):
            arguments = block.get("input") if block.get("name") in ("Agent", "Task") else None
            if isinstance(arguments, dict) and agent.matches(str(arguments.get("subagent_type"))):
                task = arguments.get("prompt")
                if isinstance(task, str) and 0 < len(task.strip()) <= TEXT_CHARS:
                    unanswered[str(block.get("id"))] = Delegation(task, "", str(row.get("cwd", "")))
            else:
                answered = unanswered.pop(str(block.get("tool_use_id")), None)
                if answered and isinstance(result, dict):
                    yield replace(answered, report=_text(result.get("content"))[:TEXT_CHARS])
    yield from unanswered.values()


def rows_of(path: Path, needle: bytes) -> Iterator[dict[str, Any]]:
    """The turns that hold `needle`. A torn or enormous line is passed over."""
    with path.open("rb") as file:
        while line := file.readline(limits.TRANSCRIPT_LINE_BYTES):
            with contextlib.suppress(ValueError, RecursionError, AttributeError):
                row = json.loads(line) if needle in line else {}
                if row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict):
                    yield row


def blocks_of(content: object) -> list[dict[str, Any]]:
    """The blocks in a message's content."""
    if not isinstance(content, list):
        return []
    return [block for block in content if isinstance(block, dict)]


def _text(content: object) -> str:
    """The text in a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content.strip()
    return "".join(str(block.get("text")) for block in blocks_of(content) if block.get("type") == "text").strip()
