"""The front matter of agent and skill files, read key by key because many working files are not strict YAML."""

from __future__ import annotations

import re

import yaml

from hyperagents.variant import lines_of

_BLOCK = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z][\w-]*)["']?[ \t]*:""")


def body_start(text: str) -> int:
    """Where the body starts: 0 if there is no front matter."""
    block = _BLOCK.match(text)
    return block.end() if block else 0


def raw_fields(text: str) -> dict[str, str]:
    """Each key with its lines as written. A repeated key has the lines of every appearance."""
    block = _BLOCK.match(text)
    fields: dict[str, str] = {}
    name = ""
    for line in lines_of(block[1] if block else ""):
        if key := _KEY.match(line):
            name = key[1]
        if line.strip():
            fields[name] = fields.get(name, "") + line.rstrip() + "\n"
    return fields


def repeated_keys(text: str) -> set[str]:
    return {name for name, lines in raw_fields(text).items() if sum(bool(_KEY.match(x)) for x in lines_of(lines)) > 1}


def strict_fields(text: str) -> dict[object, object] | None:
    """The front matter as YAML, or none if it is absent or is not a valid YAML mapping."""
    block = _BLOCK.match(text)
    try:
        fields = yaml.safe_load(block[1]) if block else None
    except (yaml.YAMLError, ValueError):
        return None
    return fields if isinstance(fields, dict) else None
