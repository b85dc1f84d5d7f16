"""The front matter of agent and skill files, read key by key because many working files are not strict YAML."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from hyperagents.formats.yaml_text import SafeLoader, TextLoader
from hyperagents.spec.variant import lines_of

_BLOCK = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z][\w-]*)["']?[ \t]*:[ \t]*""")
_SPEAKERS = ("user", "assistant", "commentary", "context", "example", "examples", "http", "https")
_CUT_BY_COMMENT = re.compile(r"""[^"'|>\n][^\n]*[ \t]#\S[^\n]*""")


@dataclass(frozen=True)
class Field:
    """One key of the front matter with its value, and where they are in the text."""

    name: str
    start: int  # of its key, in the whole text
    value_start: int
    end: int  # before its last line end
    written: str  # from `start` to `end`

    @property
    def raw(self) -> str:
        """The value as it was written."""
        return self.written[self.value_start - self.start :]

    @property
    def parsed(self) -> Any:
        """The value as YAML reads it, with every scalar as text, so that 1.10 stays so. None if YAML cannot."""
        spaced = re.sub(r"(?m)^\t+", "  ", self.written)
        try:
            document = yaml.load(spaced + "\n", TextLoader)
        except (yaml.YAMLError, ValueError, RecursionError):
            return None
        return document[self.name] if isinstance(document, dict) and list(document) == [self.name] else None

    @property
    def loses_text(self) -> bool:
        """Whether YAML would cut the description: it takes the end of `Fix issue #12 now` for a comment."""
        return self.name == "description" and bool(_CUT_BY_COMMENT.fullmatch(self.raw)) and self.parsed is not None

    @property
    def text(self) -> str:
        """What its writer meant."""
        parsed = self.parsed
        if isinstance(parsed, str) and not self.loses_text:
            return parsed
        first, _, rest = self.raw.replace("\r\n", "\n").partition("\n")
        return f"{first}\n{textwrap.dedent(rest)}".strip()


def body_start(text: str) -> int:
    """Where the body starts: 0 if there is no front matter."""
    block = _BLOCK.match(text)
    return block.end() if block else 0


def fields_of(text: str) -> list[Field]:
    """The fields, in file order. Dialogue that runs on from a description only looks like keys."""
    block = _BLOCK.match(text)
    if not block:
        return []
    strict = strict_fields(text) is not None
    place = block.start(1)
    fields: list[Field] = []
    for line in lines_of(block[1]):
        key = _KEY.match(line)
        last = fields[-1] if fields else None
        end = place + len(line.rstrip())
        if key and not (last and not strict and _runs_on(last, key[1])):
            fields.append(Field(key[1], place, min(end, place + key.end()), end, text[place:end]))
        elif last and line.strip() and not line.startswith("#"):
            fields[-1] = Field(last.name, last.start, last.value_start, end, text[last.start : end])
        place += len(line)
    return fields


def _runs_on(last: Field, key: str) -> bool:
    """Whether a line that starts with `key` is really more of the description before it."""
    in_example = last.written.count("<example>") > last.written.count("</example>")
    speaks = key[0].isupper() or key in _SPEAKERS
    return last.name == "description" and (speaks or (in_example and key not in ("name", "tools", "model", "color")))


def strict_fields(text: str) -> dict[object, object] | None:
    """The front matter as YAML, or none if it is absent or is not a valid YAML mapping."""
    block = _BLOCK.match(text)
    try:
        fields = yaml.load(block[1], SafeLoader) if block else None
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def quoted(value: str) -> str:
    """The value as a double-quoted YAML string on one line."""
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")


def without(text: str, names: Collection[str]) -> str:
    """The text with these fields taken out."""
    for field in reversed(fields_of(text)):
        if field.name in names:
            text = text[: field.start] + text[text.index("\n", field.end) + 1 :]
    return text


def with_values(text: str, values: Mapping[str, str]) -> str:
    """The text with these keys set, as valid YAML. Every other byte stays."""
    for name, value in values.items():
        block = _BLOCK.match(text)
        assert block
        spelled = value if re.fullmatch(r"[a-z][\w.-]*", value) and yaml.safe_load(value) == value else quoted(value)
        if existing := [field for field in fields_of(text) if field.name == name]:
            text = f"{text[: existing[-1].start]}{name}: {spelled}{text[existing[-1].end :]}"
        else:
            line_end = "\r\n" if "\r\n" in block[0] else "\n"
            text = f"{text[: block.end(1)]}{name}: {spelled}{line_end}{text[block.end(1) :]}"
    return text


def mended(old: str, new: str) -> str:
    """`new`, in which a description that was edited into something that is not YAML is quoted."""
    before = {field.written for field in fields_of(old)}
    for field in fields_of(new):
        broken = not isinstance(field.parsed, str) or field.loses_text
        if field.name == "description" and field.written not in before and broken and field.raw[:1] not in "\"'|>":
            return with_values(new, {field.name: field.text})
    return new
