"""A few edits to a variant. All of them apply, or none does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hyperagents.errors import Refused
from hyperagents.formats.front_matter import mended
from hyperagents.spec.variant import Variant

MAX_EDITS = 6
MAX_EDITS_IN_FOLDER = 20
GAP = "[...]"  # in an edit's old text, all that lies between its two ends


class Misplaced(Refused):
    """An edit whose place cannot be told."""


@dataclass(frozen=True)
class Edit:
    """One replacement of text in the file at `path`."""

    path: str
    old: str  # empty to add `new` at the end, on a line of its own
    new: str


@dataclass(frozen=True, order=True)
class _Placed:
    """An edit whose old text has been found."""

    start: int
    end: int
    number: int  # its place among the edits, from 1
    new: str


@dataclass(frozen=True)
class Move:
    """A file's new path."""

    path: str
    to: str  # empty to delete it


def apply_moves(variant: Variant, moves: Sequence[Move]) -> Variant:
    for move in moves:
        if move.path not in variant.texts:
            raise Refused(f"there is no text file {move.path!r} to move or delete")
        if move.to in variant:
            raise Refused(f"{move.path} cannot be moved to {move.to}, which exists")
        moved = {move.to: variant.texts[move.path]} if move.to else {}
        variant = variant.with_texts({move.path: None, **moved})
    return variant


def apply_edits(variant: Variant, edits: Sequence[Edit], *, may_add: bool = False) -> Variant:
    """The variant with the edits made. Raises `Refused` if any of them cannot be.

    Each `old` is looked for in the text as it was before any edit. Line ends follow the file's own.
    """
    most = MAX_EDITS_IN_FOLDER if may_add else MAX_EDITS
    if not 0 < len(edits) <= most:
        raise Misplaced(f"it has {len(edits)} edits, and may have from 1 to {most}")
    if may_add:
        added = [edit.path for edit in edits if edit.path not in variant and edit.old.strip() in ("", GAP)]
        variant = variant.with_texts(dict.fromkeys(added, ""))
    places: dict[str, list[_Placed]] = {}
    for number, edit in enumerate(edits, 1):
        if edit.path not in variant.texts:
            raise Refused(f"edit {number} names {edit.path!r}, which is not one of {list(variant.texts)[:20]}")
        start, end = _place(variant.texts[edit.path], edit, number)
        places.setdefault(edit.path, []).append(_Placed(start, end, number, edit.new))
    return variant.with_texts({path: _edited(variant.texts[path], sorted(placed)) for path, placed in places.items()})


def _edited(text: str, edits: Sequence[_Placed]) -> str:
    """One file's text with its edits made. They must be in the order of their places."""
    for first, second in pairwise(edits):
        if second.start < first.end:
            raise Misplaced(f"edits {first.number} and {second.number} overlap")
    line_end = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    result = ""
    copied_to = 0
    for edit in edits:
        result += text[copied_to : edit.start]
        new = re.sub(r"\r?\n", line_end, edit.new)
        if new:
            is_addition = edit.start == edit.end
            if is_addition and result and not result.endswith("\n"):
                result += line_end
            if (is_addition or edit.end == len(text)) and text.endswith("\n") and not new.endswith("\n"):
                new += line_end
        result += new
        copied_to = edit.end
    return mended(text, result + text[copied_to:])


def _place(text: str, edit: Edit, number: int) -> tuple[int, int]:
    """The start and the end of the text that the edit replaces. Raises `Misplaced` unless there is just one."""
    if GAP in edit.old and GAP in edit.new and GAP not in text:
        raise Misplaced(f"the new text of edit {number} has {GAP}, which would be written as it is. Give it in full")
    if not edit.old:
        return len(text), len(text)
    if edit.old.strip() == GAP and GAP not in text:
        return len(text) - len(text.removeprefix("\ufeff")), len(text)
    spans = _spans(text, edit.old)
    first, gap, last = (part.strip() for part in edit.old.partition(GAP))
    if not spans and gap and first and last:
        ends = _spans(text, last)
        for start, gap_start in _spans(text, first):
            spans += [(start, end) for gap_end, end in ends if gap_end >= gap_start]
    if len(spans) != 1:
        raise Misplaced(
            f"the old text of edit {number}, {edit.old[:60]!r}, is in {edit.path} {len(spans)} times, not once"
        )
    return spans[0]


def _spans(text: str, quotation: str) -> list[tuple[int, int]]:
    """Where it stands exactly or, failing that, with other spacing: models often rewrap what they quote."""
    exact = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, re.split(r"\r?\n", quotation)))
    respaced = r"\s+".join(map(re.escape, quotation.split()))
    for pattern in filter(None, (exact, respaced)):
        if spans := [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]:
            return spans
    return []
