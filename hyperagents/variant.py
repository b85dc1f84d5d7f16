"""A variant is one version of the targets, known by its content. Commits only record it."""

from __future__ import annotations

import difflib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from hyperagents.errors import Refused


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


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
        decoded = {path: data.decode("utf-8", "replace") for path, data in self.items()}
        return {path: text for path, text in decoded.items() if "\0" not in text and text.encode() == self[path]}

    @property
    def chars(self) -> int:
        return sum(map(len, self.texts.values()))

    def with_texts(self, texts: Mapping[str, str]) -> Variant:
        return Variant({**self, **{path: text.encode("utf-8", "surrogatepass") for path, text in texts.items()}})

    def dump(self) -> bytes:
        return json.dumps({path: _decode(data) for path, data in self.items()}).encode()

    @classmethod
    def load(cls, dumped: bytes) -> Variant:
        return cls({path: _encode(text) for path, text in json.loads(dumped).items()})


@dataclass(frozen=True)
class Hunk:
    """One run of changed lines, placed by the line above it so that edits elsewhere do not change its id."""

    path: str
    anchor: str  # empty at the top of the part
    occurrence: int  # which line with the anchor's text, from 1
    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def id(self) -> str:
        return digest_of([self.path, self.anchor, self.occurrence, self.old, self.new])[:12]


def diff(before: Variant, after: Variant) -> list[Hunk]:
    """The hunks between two variants that have the same paths."""
    hunks = []
    for path in before:
        if before[path] == after[path]:
            continue
        old, new = lines_of(_decode(before[path])), lines_of(_decode(after[path]))
        for change, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if change != "equal":
                anchor = old[i - 1] if i else ""
                hunks.append(Hunk(path, anchor, old[:i].count(anchor), tuple(old[i:j]), tuple(new[k:m])))
    return hunks


def apply(baseline: Variant, hunks: Iterable[Hunk]) -> Variant:
    """All of the hunks, or `Refused` if one does not fit or two overlap. Insertions at one place keep their order."""
    unique = list(dict.fromkeys(hunks))
    parts = dict(baseline)
    for path in {hunk.path for hunk in unique}:
        if path not in baseline:
            raise Refused(f"a hunk names {path}, which is not a target")
        parts[path] = _encode(_patched(_decode(baseline[path]), [hunk for hunk in unique if hunk.path == path]))
    return Variant(parts)


def _patched(text: str, hunks: list[Hunk]) -> str:
    lines, seen = lines_of(text), Counter[str]()
    starts = {("", 0): 0}
    for number, line in enumerate(lines, 1):
        seen[line] += 1
        starts[line, seen[line]] = number
    placed = [(starts.get((hunk.anchor, hunk.occurrence), -1), hunk) for hunk in hunks]
    result: list[str] = []
    done = 0
    for start, hunk in sorted(placed, key=lambda pair: (pair[0], len(pair[1].old))):
        if start < done or tuple(lines[start : start + len(hunk.old)]) != hunk.old:
            raise Refused(f"hunk {hunk.id} of {hunk.path} conflicts with the text or with another hunk")
        result += [*lines[done:start], *hunk.new]
        done = start + len(hunk.old)
    result += lines[done:]
    if not all(line.endswith("\n") for line in result[:-1]):
        raise Refused(f"two hunks of {hunks[0].path} conflict: they would join two lines")
    return "".join(result)
