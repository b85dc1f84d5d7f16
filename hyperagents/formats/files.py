"""Reading a file, with errors that name it."""

from __future__ import annotations

import contextlib
import json
import math
import re
import stat
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.util import limits


def read_bytes(path: Path, name: str, most: int = limits.FILE_BYTES) -> bytes:
    """Read a plain file of at most `most` bytes. Errors call it `name`."""
    try:
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise InputError(f"{name}: not a plain file")  # reading a pipe or a device might never end
        if status.st_size > most:
            megabytes = math.ceil(status.st_size / limits.MB)
            raise InputError(f"{name}: it has {megabytes} MB, and the limit is {most // limits.MB} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: {(error.strerror or 'cannot be read').lower()}") from None


def read_text(path: Path, name: str) -> str:
    """Read UTF-8, with its byte order mark and line ends as they are."""
    try:
        return read_bytes(path, name).decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from None


def encoding_of(data: bytes, name: str) -> str:
    """Unicode of any width, or else Windows' Western code page, in which accents come a few at a time."""
    for encoding in (json.detect_encoding(data), *["cp1252"] * (not re.search(rb"[\x80-\xff]{4}|\0", data))):
        with contextlib.suppress(UnicodeDecodeError):
            data.decode(encoding)
            if encoding != "cp1252" or not re.search(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80", data):  # not damaged UTF-8
                return encoding
    raise InputError(f"{name}: it is not UTF-8, and its encoding cannot be told. Save the file as UTF-8.")


def to_text(data: bytes, name: str) -> str:
    return data.decode(encoding_of(data, name))


def read_json(path: Path, name: str, most: int = limits.FILE_BYTES) -> Any:
    return parse_json(to_text(read_bytes(path, name, most), name), name)


def parse_json(text: str, name: str, *, is_line: bool = False) -> Any:
    """Parse JSON. A repeated key is an error, since one of its values would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise InputError(f'{name}: the key "{key}" appears twice in one object')
            members[key] = value
        return members

    if not text.strip():
        raise InputError(f"{name}: the file is empty")
    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        line = "" if is_line else f"line {error.lineno}, "
        raise InputError(f"{name}: {line}column {error.colno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name}: not usable JSON: {error}") from None


def dump_json(value: object) -> bytes:
    """Write JSON for people and their scripts: indented UTF-8."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")
