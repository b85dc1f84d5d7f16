"""Reading a file, with errors that name it."""

from __future__ import annotations

import json
import stat
from pathlib import Path
from typing import Any

from hyperagents import limits
from hyperagents.errors import InputError


def read_bytes(path: Path, name: str, most: int = limits.FILE_BYTES) -> bytes:
    try:
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise InputError(f"{name}: not a plain file")  # reading a pipe or a device might never end
        if status.st_size > most:
            raise InputError(
                f"{name}: it has {-(-status.st_size // limits.MB)} MB, and the limit is {most // limits.MB} MB"
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: {(error.strerror or 'cannot be read').lower()}") from None


def read_text(path: Path, name: str) -> str:
    """UTF-8, with its byte order mark and line ends as they are."""
    try:
        return read_bytes(path, name).decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from None


def read_json(path: Path, name: str, most: int = limits.FILE_BYTES) -> Any:
    """JSON in any Unicode encoding. A repeated key is an error, since one of its values would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f'{name}: the key "{key}" appears twice in one object')
            found[key] = value
        return found

    data = read_bytes(path, name, most)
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
