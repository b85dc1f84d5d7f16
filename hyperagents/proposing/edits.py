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
GAP = "[...]"  # in an edit's old text, all that lies between its two ends


class Misplaced(Refused):
    """An edit whose place cannot be told."""


@dataclass(frozen=True)
class Edit:
    path: str
    old: str  # empty to add `new` at the end, on a line of its own
    new: str


def apply_edits(variant: Variant, edits: Sequence[Edit]) -> Variant:
    """Each `old` is looked for in the text as it was before any edit. Line ends follow the file's own."""
    if not 0 < len(edits) <= MAX_EDITS:
        raise Misplaced(f"it has {len(edits)} edits, and may have from 1 to {MAX_EDITS}")
    places: dict[str, list[tuple[int, int, int]]] = {}
    for number, edit in enumerate(edits, 1):
        if edit.path not in variant.texts:
            raise Refused(f"edit {number} names {edit.path!r}, which is not one of {list(variant.texts)}")
        places.setdefault(edit.path, []).append((*_place(variant.texts[edit.path], edit, number), number))
    texts = {}
    for path, found in places.items():
        text = variant.texts[path]
        result = ""
        done = 0
        line_end = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        for (_, end, first), (start, _, second) in pairwise(sorted(found)):
            if start < end:
                raise Misplaced(f"edits {first} and {second} overlap")
        for start, end, number in sorted(found):
            result += text[done:start]
            new = re.sub(r"\r?\n", line_end, edits[number - 1].new)
            if start == end and new:
                new = line_end * bool(result and not result.endswith("\n")) + new
                new += line_end * (text.endswith("\n") and not new.endswith("\n"))
            elif end == len(text) and text.endswith("\n") and new and not new.endswith("\n"):
                new += line_end
            result = result + new
            done = end
        texts[path] = mended(text, result + text[done:])
    return variant.with_texts(texts)


def _place(text: str, edit: Edit, number: int) -> tuple[int, int]:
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
        spans = [(start, end) for start, middle in _spans(text, first) for after, end in ends if after >= middle]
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
