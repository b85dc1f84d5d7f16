"""Claude Code's agent, skill and command files: what they say, and where Claude Code would read them otherwise."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal, get_args

from hyperagents.formats import front_matter
from hyperagents.formats.front_matter import Field
from hyperagents.formats.sections import sections_of
from hyperagents.spec.config import Effort

Kind = Literal["agent", "skill", "command", "not_an_agent"]
ALIASES = {
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
LISTED_CHARS = 1536  # of a skill's description
_TOOL = re.compile(r"""(?:[^\s,()\[\]"']|\((?:[^()]|\([^()]*\))*\))+""")


@dataclass(frozen=True)
class Definition:
    """An agent's, a skill's or a command's Markdown file."""

    path: str
    text: str

    @cached_property
    def fields(self) -> dict[str, Field]:
        """The front matter's fields by name. Of a repeated key, the last counts."""
        return {field.name: field for field in front_matter.fields_of(self.text)}

    @property
    def kind(self) -> Kind:
        path = PurePosixPath(self.path)
        if path.name.lower() == "skill.md":
            return "skill"
        if next((part for part in reversed(path.parts) if part in ("commands", "agents")), None) == "commands":
            return "command"
        return "agent" if self.fields.keys() & {"name", "description"} else "not_an_agent"

    def value(self, key: str) -> str | None:
        """A field's text, or none if it is absent or empty."""
        if key not in self.fields:
            return None
        return self.fields[key].text.strip() or None

    @property
    def name(self) -> str | None:
        return self.value("name")

    @property
    def fallback_name(self) -> str:
        """The name that its path gives it. A skill is called by its folder's name, whatever its `name` says."""
        path = PurePosixPath(self.path)
        return path.parent.name if self.kind == "skill" else path.stem

    @property
    def description(self) -> str | None:
        return self.value("description")

    @property
    def body(self) -> str:
        return self.text[front_matter.body_start(self.text) :].removeprefix("\ufeff")

    @property
    def tools(self) -> list[str] | None:
        """The tools that it may use. None where the key is absent, which for an agent means every tool."""
        return self.listed("tools" if self.kind == "agent" or "allowed-tools" not in self.fields else "allowed-tools")

    @property
    def model_id(self) -> str | None:
        """The full id of the model that it asks for, if Claude Code would know it."""
        model = self.value("model") or ""
        return ALIASES.get(model) or (model if re.fullmatch(r"claude(-[a-z0-9]+)+", model) else None)

    @property
    def effort(self) -> Effort | None:
        return next((level for level in get_args(Effort) if level == self.value("effort")), None)

    def listed(self, key: str) -> list[str] | None:
        """The names in a field, whether it is a list, a mapping to flags or plain text."""
        field = self.fields.get(key)
        if not field or not field.raw.strip():
            return None
        parsed = field.parsed
        if isinstance(parsed, list):
            return [str(item).strip() for item in parsed]
        if isinstance(parsed, dict):
            return [name for name, enabled in parsed.items() if enabled != "false"]
        return [name for name in _TOOL.findall(field.text) if name != "-"]

    @property
    def headings(self) -> list[str]:
        """The body's headings, outside code fences."""
        return [section.title for section in sections_of(self.text)]

    @property
    def dropped(self) -> str | None:
        """Why Claude Code would skip an agent, or ignore all of a skill's fields."""
        if not self.fields:
            return "its front matter does not start on the first line" if self.text.lstrip()[:3] == "---" else None
        for field in self.fields.values():
            if field.parsed is None and "\n" in field.raw:
                return f'"{field.name}" runs on over several lines that are not YAML'
            if field.parsed is None and field.raw[:1] in "\"'":
                return f'"{field.name}" has a quotation mark that does not close it'
        missing = [key for key in ("name", "description") if not self.value(key)]
        return f'it has no "{missing[0]}"' if missing and self.kind == "agent" else None

    @property
    def warnings(self) -> list[str]:
        """Where Claude Code would read the file otherwise than its writer meant."""
        fate = "ignore its front matter" if self.kind in ("skill", "command") else "skip this file"
        warnings = []
        if why := self.dropped:
            warnings.append(f"Claude Code would {fate}: {why}.")
        elif "\r\n" in self.text and any(field.parsed is None for field in self.fields.values()):
            warnings.append("Claude Code may skip this file: it has CRLF line ends, and its front matter is not YAML.")
        if any(field.loses_text for field in self.fields.values()):
            warnings.append('Claude Code cuts the description at " #". Put it in quotation marks.')
        counts = Counter(field.name for field in front_matter.fields_of(self.text))
        for name, count in counts.items():
            if count > 1:
                warnings.append(f'"{name}" is given {count} times, and only the last counts.')
        if self.name and not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", self.name):
            warnings.append(f'The name "{self.name}" is not lower case with hyphens.')
        model = self.value("model")
        if model not in (None, "inherit") and not self.model_id:
            warnings.append(f'"{model}" is neither a model id nor an alias that Claude Code knows.')
        if foreign := [tool for tool in self.tools or [] if not re.match(r"[A-Z*]|mcp__", tool)]:
            warnings.append(f"These are not Claude Code's tools: {', '.join(foreign)}.")
        if self.kind == "skill" and len(self.description or "") > LISTED_CHARS:
            warnings.append(f"Claude Code lists only the first {LISTED_CHARS:,} characters of the description.")
        return warnings
