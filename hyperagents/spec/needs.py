"""Which changes to code, and to a folder's files, would break without each other.

It goes by names, so it fits any language. It would sooner tie two changes that could part than part two that cannot.
"""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from pathlib import PurePosixPath

from hyperagents.spec.targets import is_code
from hyperagents.spec.variant import Variant

_COMMON = {*keyword.kwlist, *dir(builtins), "self", "this", "const", "let", "var", "function", "then", "fi", "echo"}
_DEFINITION = re.compile(
    r"\b(?:def|class|function|func|fn)\s+(\w+)|^(?:export |const |let )*(\w+)\s*[:=]", re.MULTILINE
)
_TELLING_LINE = 20  # characters. A line so long, taken from one file and put in another, has been moved.


@dataclass(frozen=True)
class Piece:
    """Some lines of one file, and the lines that take their place."""

    path: str
    old: str
    new: str


@lru_cache(maxsize=1024)
def _names_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d]\w*", text)) - _COMMON


class _Reach:
    """The names and the lines by which one piece bears on others."""

    def __init__(self, piece: Piece, before: Variant, after: Variant) -> None:
        self.path = piece.path
        self.mentions = _names_in(piece.old) | _names_in(piece.new)
        self.provides: set[str] = set()
        self.brought: frozenset[str] = frozenset()  # names that its file did not have, or has no more
        if piece.path not in before or piece.path not in after:
            path = PurePosixPath(piece.path)
            self.provides |= _names_in(path.parent.name if path.stem in ("__init__", "index") else path.stem)
        if is_code(piece.path):
            definitions = _DEFINITION.findall(f"{piece.old}\n{piece.new}")
            self.provides |= {name for names in definitions for name in names if name}
            was, now = (_names_in(side.texts.get(piece.path, "")) for side in (before, after))
            self.brought = (_names_in(piece.new) - was) | (_names_in(piece.old) - now)
        self.taken, self.put = (
            {line.strip() for line in text.splitlines() if len(line.strip()) >= _TELLING_LINE}
            for text in (piece.old, piece.new)
        )

    def needs(self, other: _Reach) -> bool:
        has_moved = self.path != other.path and not self.taken.isdisjoint(other.put)
        return has_moved or bool(self.mentions & other.provides or self.brought & other.brought)


def tied_groups(
    pieces: Sequence[Piece], before: Variant, after: Variant, ties: Sequence[tuple[int, int]] = ()
) -> list[int]:
    """For each piece of the change from `before` to `after`, the place of the first piece in its group.

    `ties` are the places of pieces that are already known to go together.
    """
    groups = list(range(len(pieces)))
    if before.keys() != after.keys() or any(is_code(piece.path) for piece in pieces):
        reaches = [_Reach(piece, before, after) for piece in pieces]
        pairs = combinations(enumerate(reaches), 2)
        ties = [*ties, *((a, b) for (a, one), (b, other) in pairs if one.needs(other) or other.needs(one))]
    for first, second in ties:
        kept, merged = sorted((groups[first], groups[second]))
        groups = [kept if group == merged else group for group in groups]
    return groups
