"""Reading a file, with errors that name it."""

from __future__ import annotations

import codecs
import json
import math
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from hyperagents.errors import InputError
from hyperagents.util import limits

# With more code pages, or UTF-16 that has no byte order mark, short Windows-1252 files are taken for one of those.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
# Tasks may be any jumble of signs, and by their looks valid UTF-8 would lose to Windows-1252. So looks count for
# nothing: the sample is too short to be a mess, and the first encoding in which all the bytes are valid is taken.
_SAMPLE_BYTES = 1
_MOST_MESS = math.inf


@dataclass(frozen=True)
class Decoded:
    """A file's text, and how it was encoded."""

    text: str
    encoding: str  # the codec that writes it back, with any byte order mark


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


def decode(data: bytes, name: str) -> Decoded:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252."""
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=_SAMPLE_BYTES,
        threshold=_MOST_MESS,
        preemptive_behaviour=False,  # a task may quote `charset=...`
    ).best()
    if match is None:
        raise InputError(f"{name}: it is not UTF-8, and its encoding cannot be told. Save the file as UTF-8.")
    if match.encoding in ("ascii", "utf_8"):
        return Decoded(str(match), "utf-8-sig" if match.bom else "utf-8")
    return Decoded(str(match), codecs.lookup(match.encoding).name)


def to_text(data: bytes, name: str, warnings: list[str] | None = None) -> str:
    """Decode a file. Any encoding but UTF-8 is named in `warnings`, since one code page looks much like another."""
    decoded = decode(data, name)
    if warnings is not None and not decoded.encoding.startswith("utf-8"):
        warning = f"{name} is not UTF-8, and was read as {decoded.encoding}. If letters look wrong, save it as UTF-8."
        if warning not in warnings:
            warnings.append(warning)
    return decoded.text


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
