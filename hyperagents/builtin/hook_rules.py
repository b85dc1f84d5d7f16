"""Claude Code's rules for hooks: which handlers a call reaches, and whether what they say blocks it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from hyperagents.formats.hooks import Handler

Json = Mapping[str, Any]
_EDITING = ("Edit", "Write", "NotebookEdit")
_SEPARATORS = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*')|&&|\|\||[;|&\n]""")


def reaches(handler: Handler, call: Json) -> bool:
    """`call` is what the hook gets on stdin."""
    if handler.event != call["hook_event_name"]:
        return False
    subject = call.get("tool_name", call.get("agent_type"))
    if subject is not None and not handler.matches(subject):
        return False
    rule = handler.fields.get("if")
    return not rule or ("tool_name" in call and _fits(str(rule), call))


def blocks(handler: Handler, code: int | None, stdout: str) -> bool:
    """`code` is none after a timeout."""
    if handler.fields.get("async") or handler.fields.get("asyncRewake"):
        return False
    if code == 2:
        return True
    try:
        said = json.loads(stdout) if code is not None and stdout.lstrip().startswith("{") else {}
    except ValueError:
        said = {}
    specific = said.get("hookSpecificOutput", {"hookEventName": handler.event})
    decision = specific.get("permissionDecision") if isinstance(specific, dict) else None
    is_valid = (
        isinstance(specific, dict)
        and specific.get("hookEventName") == handler.event
        and decision in (None, "allow", "deny", "ask", "defer")
        and said.get("decision") in (None, "approve", "block")
    )
    if is_valid and said.get("decision") == "block":
        return True
    if is_valid and decision and handler.event == "PreToolUse":
        return decision in ("deny", "ask")  # nobody is there to ask
    if is_valid and said.get("continue") is False and handler.event == "UserPromptSubmit":
        return True
    return code != 0 and handler.fields.get("onFailure") == "block"


def _fits(rule: str, call: Json) -> bool:
    """A rule is as in permissions: `Tool`, or `Tool(pattern)`."""
    name, _, pattern = rule.removesuffix(")").partition("(")
    tool = call["tool_name"]
    given = call["tool_input"]
    if name != tool and not (name == "Edit" and tool in _EDITING and pattern):
        return False
    if pattern in ("", "*"):
        return True
    if tool == "Bash":
        commands = _SEPARATORS.sub(lambda found: found[1] or "\0", str(given.get("command"))).split("\0")
        stem = re.escape(re.sub(r"[: ]\*$", "", pattern)).replace(r"\*", ".*")
        whole = stem + "( .*)?" * pattern.endswith((":*", " *"))
        return any(re.fullmatch(rf"(\w+=\S* +)*{whole}", command.strip(), re.DOTALL) for command in commands)
    path = PurePosixPath(str(given.get("file_path") or given.get("path") or ""))
    relative = path.relative_to(call["cwd"]) if path.is_relative_to(call["cwd"]) else path
    stem = re.escape(re.sub(r"^\.?/", "", pattern)).replace(r"\*\*/", "(?:.+/)?").replace(r"\*\*", ".+")
    anywhere = "(?:.*/)?" * ("/" not in pattern.rstrip("/"))
    return bool(re.fullmatch(anywhere + stem.replace(r"\*", "[^/]*") + "(?:/.*)?", relative.as_posix()))
