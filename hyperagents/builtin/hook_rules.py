"""Claude Code's rules for hooks: which handlers a call reaches, and whether what they say blocks it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from hyperagents.formats.hooks import Handler
from hyperagents.util.patterns import is_found

Call = Mapping[str, Any]  # what a hook gets on stdin
_EDITING = ("Edit", "Write", "NotebookEdit")
_SEPARATORS = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*')|&&|\|\||[;|&\n]""")


def reaches(handler: Handler, call: Call) -> bool:
    """Whether Claude Code would run this handler for this call."""
    if handler.event != call["hook_event_name"]:
        return False
    subject = call.get("tool_name", call.get("agent_type"))
    if subject is not None and not handler.matches(subject):
        return False
    rule = handler.fields.get("if")
    return not rule or ("tool_name" in call and _fits(str(rule), call))


def blocks(handler: Handler, code: int | None, stdout: str) -> bool:
    """Whether a handler's exit code and output block the call. `code` is none after a timeout."""
    if handler.fields.get("async") or handler.fields.get("asyncRewake"):
        return False
    if code == 2:
        return True
    try:
        reply = json.loads(stdout) if code is not None and stdout.lstrip().startswith("{") else {}
    except ValueError:
        reply = {}
    specific = reply.get("hookSpecificOutput", {"hookEventName": handler.event})
    decision = specific.get("permissionDecision") if isinstance(specific, dict) else None
    is_valid = (
        isinstance(specific, dict)
        and specific.get("hookEventName") == handler.event
        and decision in (None, "allow", "deny", "ask", "defer")
        and reply.get("decision") in (None, "approve", "block")
    )
    if is_valid and reply.get("decision") == "block":
        return True
    if is_valid and decision and handler.event == "PreToolUse":
        return decision in ("deny", "ask")  # nobody is there to ask
    if is_valid and reply.get("continue") is False and handler.event == "UserPromptSubmit":
        return True
    return code != 0 and handler.fields.get("onFailure") == "block"


def _fits(rule: str, call: Call) -> bool:
    """Whether a tool call fits a rule, which is written as in permissions: `Tool`, or `Tool(pattern)`."""
    name, _, pattern = rule.removesuffix(")").partition("(")
    tool = call["tool_name"]
    tool_input = call["tool_input"]
    if name != tool and not (name == "Edit" and tool in _EDITING and pattern):
        return False
    if pattern in ("", "*"):
        return True
    if tool == "Bash":
        return _command_fits(pattern, str(tool_input.get("command")))
    path = PurePosixPath(str(tool_input.get("file_path") or tool_input.get("path") or ""))
    relative = path.relative_to(call["cwd"]) if path.is_relative_to(call["cwd"]) else path
    return _path_fits(pattern, relative)


def _command_fits(pattern: str, command_line: str) -> bool:
    """Whether any command of a shell line fits, after the variables that it sets."""
    commands = _SEPARATORS.sub(lambda match: match[1] or "\0", command_line).split("\0")
    regex = re.escape(re.sub(r"[: ]\*$", "", pattern)).replace(r"\*", ".*")
    if pattern.endswith((":*", " *")):
        regex += "( .*)?"
    return any(is_found(rf"\A(\w+=\S* +)*{regex}\Z", command.strip(), re.DOTALL) for command in commands)


def _path_fits(pattern: str, path: PurePosixPath) -> bool:
    """Whether a path, or a folder that it is in, fits a glob. A bare name fits at any depth."""
    regex = re.escape(re.sub(r"^\.?/", "", pattern))
    regex = regex.replace(r"\*\*/", "(?:.+/)?").replace(r"\*\*", ".+").replace(r"\*", "[^/]*")
    if "/" not in pattern.rstrip("/"):
        regex = "(?:.*/)?" + regex
    return is_found(rf"\A{regex}(?:/.*)?\Z", path.as_posix())
