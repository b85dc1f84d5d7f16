"""Reading a file, with errors that name it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError


def read_bytes(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: {(error.strerror or 'cannot be read').lower()}") from None


def read_json(path: Path, name: str) -> Any:
    """JSON in any Unicode encoding. A repeated key is an error, since one of its values would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f'{name}: the key "{key}" appears twice in one object')
            found[key] = value
        return found

    data = read_bytes(path, name)
    if not data.strip():
        raise InputError(f"{name}: the file is empty")
    try:
        return json.loads(data, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}: line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name}: not usable JSON: {error}") from None


def dump_json(value: object) -> bytes:
    """For people and their scripts: indented UTF-8."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")
