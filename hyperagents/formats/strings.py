"""One string inside a file of code or data: reading it, and writing it back with no other change."""

from __future__ import annotations

import ast
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

import yaml

from hyperagents.errors import InputError, Refused
from hyperagents.formats import data_strings, front_matter, python_strings
from hyperagents.formats.literals import KeyedLiterals, Literal
from hyperagents.formats.yaml_text import NodeLoader
from hyperagents.spec.targets import EVERY_DESCRIPTION

_BOM = "\ufeff"


def holds_strings(path: str) -> bool:
    """Whether a string target can be in a file of this type."""
    return PurePosixPath(path).suffix.lower() in _FINDERS


def list_strings(path: str, data: bytes) -> dict[str, str]:
    """Every string that has a name, by its dotted key."""
    return {key: literal.value for key, literal in _literals(path, _source(path, data)).items() if literal}


def keys_meant(path: str, data: bytes, key: str) -> list[str]:
    """The strings that a target's key stands for: itself, or the descriptions in what it names."""
    source = _source(path, data)
    literals = _literals(path, source)
    if key in literals:
        return [key]
    descriptions = [name for name in literals if re.search(r"(^|\.)description(@\d+)?$", name)]
    if key != EVERY_DESCRIPTION:
        inside = [name for name in (*descriptions, f"{key}.{python_strings.DOCSTRING}") if name.startswith(f"{key}.")]
        return [name for name in inside if name in literals] or [key]
    if path.lower().endswith(".py"):
        descriptions += python_strings.tool_docstrings(source)
    if not descriptions:
        raise InputError(f'{path} has no "description", and no docstring of a tool')
    return descriptions


def read_string(path: str, data: bytes, key: str) -> str:
    return _locate(path, _source(path, data), key).value


def write_string(path: str, data: bytes, key: str, value: str) -> bytes:
    """The file's bytes, with the string at `key` changed to `value`.

    Each spelling is parsed again, so the file that is returned holds exactly `value`, and no new code.
    """
    source = _source(path, data)
    old = _locate(path, source, key)
    if value == old.value:
        return data
    for spelling in old.spellings(value):
        if "\r\n" in source and not old.verbatim:
            spelling = spelling.replace("\n", "\r\n")
        written = source[: old.start] + spelling + source[old.end :]
        try:
            new = _locate(path, written, key)
        except InputError:
            continue
        if new.value == value and set(new.code) == set(old.code) and written[new.end :] == source[old.end :]:
            mark = _BOM if data.startswith(_BOM.encode()) else ""
            return (mark + written).encode()
    raise Refused(f"the new text cannot be written as the string {key} of {path}")


def meaning(path: str, data: bytes) -> str:
    """A text that is equal for two files that differ only in layout. Raises `InputError` if the file does not parse."""
    source = _source(path, data)
    _literals(path, source)
    suffix = PurePosixPath(path).suffix.lower()
    if suffix == ".py":
        return ast.dump(ast.parse(source))
    if suffix == ".md":
        fields = [(field.name, field.text) for field in front_matter.fields_of(source)]
        return repr([fields, source[front_matter.body_start(source) :]])
    if suffix == ".txt":
        return source
    if suffix == ".toml":
        return json.dumps(tomllib.loads(source), sort_keys=True, default=str)
    if suffix == ".json":
        return json.dumps(json.loads(source), sort_keys=True)
    return repr([data_strings.yaml_content(document, ()) for document in yaml.compose_all(source, NodeLoader)])


def _source(path: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


def _literals(path: str, source: str) -> dict[str, Literal | None]:
    """Every string by its dotted key. A key that is set twice maps to none."""
    if not holds_strings(path):
        raise InputError(f"{path}: a string target must be in a .py, .json, .yaml, .yml, .toml, .md or .txt file")
    literals: dict[str, Literal | None] = {}
    try:
        for keys, literal in _FINDERS[PurePosixPath(path).suffix.lower()](source):
            key = ".".join(keys)
            literals[key] = None if key in literals else literal
    except (SyntaxError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{path} does not parse: {' '.join(str(error).split())}") from None
    return literals


def _locate(path: str, source: str, key: str) -> Literal:
    """The string at `key`, in which `a[0]` and `a.0` are the same. Names may be left out where only one string fits."""
    literals = _literals(path, source)
    key = re.sub(r"\[(\d+)\]", r".\1", key).lstrip(".")
    fitting = [key] if key in literals else [name for name in literals if _abbreviates(key, name)]
    if len(fitting) > 1:
        raise InputError(f"{path} has several strings that {key} could mean: {', '.join(fitting[:8])}")
    if not fitting:
        lengths = [(len(literal.value), name) for name, literal in literals.items() if literal]
        longest = [name for _, name in sorted(lengths, reverse=True)[:8]]
        raise InputError(f"{path} has no string at {key}. It has: {', '.join(longest) or 'none'}")
    literal = literals[fitting[0]]
    if not literal:
        raise InputError(f"{path} sets {key} more than once, so it cannot be a target")
    return literal


def _abbreviates(short: str, key: str) -> bool:
    """Whether it is the key with some names left out, though not the last."""
    *wanted, last = short.split(".")
    *names, name = key.split(".")
    remaining = iter(names)
    return last == name and all(each in remaining for each in wanted)


_FINDERS: dict[str, Callable[[str], KeyedLiterals]] = {
    ".py": python_strings.in_python,
    ".json": data_strings.in_json,
    ".yaml": data_strings.in_yaml,
    ".yml": data_strings.in_yaml,
    ".toml": data_strings.in_toml,
    ".md": data_strings.in_markdown,
    ".txt": data_strings.in_text,
}
