"""Hooks in a `settings.json` or a plugin's `hooks.json`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from hyperagents.errors import InputError
from hyperagents.util.patterns import is_found

SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
HARVEST = "-m hyperagents tasks harvest"  # in the command of our own hook
DEFAULT_SECONDS = 600.0
EVENTS_THAT_BLOCK = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop")
_SETTINGS = {"hooks", "permissions", "env", "model", "statusLine", "enabledPlugins", "disableAllHooks"}
_EVENT = re.compile(r"[A-Z][A-Za-z]+")
_RENAMED = {"Agent": "Task"}


@dataclass(frozen=True)
class Handler:
    """One hook, with the event and the matcher that it is listed under."""

    event: str
    matcher: str | None
    fields: dict[str, Any]  # as written

    @property
    def type(self) -> str | None:
        return self.fields.get("type")

    @property
    def timeout(self) -> float | None:
        seconds = self.fields.get("timeout")
        return seconds if isinstance(seconds, int | float) and not isinstance(seconds, bool) else None

    def matches(self, value: str) -> bool:
        """Whether the matcher takes this value, such as a tool's name.

        Plain names match exactly. Anything else is a regular expression, and is not anchored.
        """
        names = {value, _RENAMED.get(value, value)}
        if self.matcher in (None, "", "*"):
            return True
        assert self.matcher
        if re.fullmatch(r"[\w|, -]+", self.matcher, re.ASCII):
            return not names.isdisjoint(name.strip() for name in re.split(r"[|,]", self.matcher))
        try:
            return any(is_found(self.matcher, name) for name in names)
        except re.error:
            return False

    def as_json(self) -> dict[str, Any]:
        return self.fields | {"event": self.event, "matcher": self.matcher, "type": self.type, "timeout": self.timeout}


@dataclass(frozen=True)
class Hooks:
    """What a file of hook settings holds."""

    handlers: list[Handler]
    others: dict[str, Any]  # the settings beside them
    warnings: list[str]


def is_hook_file(name: str, data: object) -> bool:
    named = re.search(r"(^|/)(hooks|settings(\.local)?)\.json$", name.lower())
    return isinstance(data, dict) and bool(
        "hooks" in data or _is_bare(data) or (named and (not data or data.keys() & _SETTINGS))
    )


def read_hooks(name: str, data: object) -> Hooks:
    if not isinstance(data, dict):
        raise InputError(f'{name}: expected an object with a "hooks" key')
    bare = _is_bare(data)
    events = {key: value for key, value in data.items() if _EVENT.fullmatch(key)} if bare else data.get("hooks", {})
    if not isinstance(events, dict):
        raise InputError(f'{name}: "hooks" must map each event, such as PreToolUse, to a list')
    if foreign := [event for event in events if re.fullmatch(r"[a-z]+[A-Z]\w*|stop", event)]:
        raise InputError(f'{name}: these hooks are another tool\'s: Claude Code has no event "{foreign[0]}"')
    warnings = []
    if bare:
        warnings.append('The events have no "hooks" key around them, so Claude Code would ignore them.')
    if data.get("disableAllHooks") is True:
        warnings.append('"disableAllHooks" is set, so none of them runs.')
    handlers = []
    for event, groups in events.items():
        if event[:1].isalpha():
            handlers += _handlers_of(name, event, groups)
    warnings += [warning for handler in handlers for warning in _doubts(handler)]
    others = {key: value for key, value in data.items() if key not in (events if bare else ("hooks",))}
    return Hooks(handlers, others, list(dict.fromkeys(warnings)))


def _is_bare(data: dict[str, Any]) -> bool:
    """Whether the events are at the top level, with no "hooks" key around them."""
    if "hooks" in data:
        return False
    groups = []
    for key, value in data.items():
        if _EVENT.fullmatch(key) and isinstance(value, list):
            groups += value
    return any(isinstance(group, dict) and "hooks" in group for group in groups)


def _handlers_of(name: str, event: str, groups: object) -> list[Handler]:
    malformed = InputError(f'{name}: {event} must be a list of {{"matcher": TEXT, "hooks": [{{"type", "command"}}]}}')
    if not isinstance(groups, list) or not all(isinstance(group, dict) for group in groups):
        raise malformed
    handlers = []
    for group in groups:
        entries = group.get("hooks")
        matcher = group.get("matcher")
        if not isinstance(matcher, str | None) or not isinstance(entries, list):
            raise malformed
        for fields in entries:
            if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
                raise malformed
            if fields["type"] == "command" and not isinstance(fields.get("command"), str):
                raise malformed
            handlers.append(Handler(event, matcher, fields))
    return handlers


def _doubts(handler: Handler) -> list[str]:
    """Warnings about the usual mistakes in a hook."""
    warnings = []
    if (handler.timeout or 0) >= 1000:
        warnings.append(f"A timeout of {handler.timeout:g} is in seconds, not milliseconds.")
    if "CLAUDE_TOOL_" in str(handler.fields.get("command")):
        warnings.append("Claude Code sets no CLAUDE_TOOL_ variables: a hook's input is JSON on stdin.")
    try:
        re.compile("" if handler.matcher == "*" else handler.matcher or "")
    except re.error:
        warnings.append(f'The matcher "{handler.matcher}" is not a regular expression, so it never matches.')
    return warnings
