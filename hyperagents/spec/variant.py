"""A variant is one version of the targets, known by its content. Commits only record it."""

from __future__ import annotations

import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path


def digest(data: bytes) -> str:
    """The name of some content: the first half of its SHA-256. Stored runs hold these, so it must never change."""
    return hashlib.sha256(data).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """As `digest`, for a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest_of(value: object) -> str:
    """The digest of any JSON value, whatever the order of its keys."""
    return digest(json.dumps(value, sort_keys=True).encode())


def lines_of(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, and like git, only a line feed ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


@lru_cache(maxsize=4096)
def _as_text(data: bytes) -> str | None:
    """None for what is not UTF-8 text. It is cached, since a run's variants share most of their files."""
    text = data.decode("utf-8", "replace")
    return text if "\0" not in text and text.encode() == data else None


class Variant(Mapping[str, bytes]):
    """An immutable `{path: bytes}`. A string inside a file has the path `file::key`, and holds that string alone."""

    def __init__(self, parts: Mapping[str, bytes]) -> None:
        self._parts = dict(sorted(parts.items()))

    def __getitem__(self, path: str) -> bytes:
        return self._parts[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    @cached_property
    def digest(self) -> str:
        return digest(self.dump())

    @cached_property
    def texts(self) -> dict[str, str]:
        """The parts that are UTF-8 text. The others travel with the variant, and are never edited."""
        return {path: text for path, data in self.items() if (text := _as_text(data)) is not None}

    @property
    def chars(self) -> int:
        """The length of all its text."""
        return sum(map(len, self.texts.values()))

    def with_texts(self, texts: Mapping[str, str | None]) -> Variant:
        """A copy with these parts replaced or added. One whose text is none is deleted."""
        parts = dict(self._parts)
        for path, text in texts.items():
            if text is None:
                parts.pop(path, None)
            else:
                parts[path] = text.encode("utf-8", "surrogatepass")
        return Variant(parts)

    def differs_in(self, other: Variant) -> list[str]:
        """The paths at which the two differ, with those that only one of them has."""
        return sorted(path for path in {*self, *other} if self.get(path) != other.get(path))

    def dump(self) -> bytes:
        """The stored form, which the digest is made from and `load` reads."""
        return json.dumps({path: _decode(data) for path, data in self.items()}).encode()

    @classmethod
    def load(cls, dumped: bytes) -> Variant:
        return cls({path: _encode(text) for path, text in json.loads(dumped).items()})


@dataclass(frozen=True)
class Change:
    """One run of changed lines. The hunks that a search can mix are in `search.pooled.hunk_index`."""

    path: str
    old: tuple[str, ...]
    new: tuple[str, ...]


def diff(before: Variant, after: Variant) -> list[Change]:
    """The changed runs of lines. A file that is added or deleted is one run, unless it is empty."""
    changes = []
    for path in before.differs_in(after):
        old = lines_of(_decode(before.get(path, b"")))
        new = lines_of(_decode(after.get(path, b"")))
        for kind, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes():
            if kind != "equal":
                changes.append(Change(path, tuple(old[old_start:old_end]), tuple(new[new_start:new_end])))
    return changes


def unified_diff(before: Variant, after: Variant, context: int = 3) -> str:
    """The change as text, for a model to read."""
    lines: list[str] = []
    for path in before.differs_in(after):
        old, new = (lines_of(side.texts.get(path, "")) for side in (before, after))
        lines += difflib.unified_diff(old, new, path, path, n=context)
    return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
