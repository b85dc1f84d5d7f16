"""A promoted change in pieces that a person can take or leave, each with what the search believed of it."""

from __future__ import annotations

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hyperagents.errors import InputError
from hyperagents.spec.needs import Piece, tied_groups
from hyperagents.spec.scores import HunkEffect
from hyperagents.spec.targets import is_code
from hyperagents.spec.variant import Variant, lines_of

CONTEXT = 2  # lines


@dataclass(frozen=True)
class ReviewHunk:
    path: str
    line: int  # in the baseline, from 0
    old: str
    new: str
    above: str
    below: str
    effects: Sequence[HunkEffect]
    file: Literal["added", "deleted"] | None = None  # where the hunk is a whole file
    group: int = 0  # the place of the first of the hunks that need each other. They are taken or left together.


def hunks_of(before: Variant, after: Variant, effects: Sequence[HunkEffect]) -> list[ReviewHunk]:
    hunks = [hunk for path in before.differs_in(after) for hunk in _hunks_in(path, before, after, effects)]
    groups = tied_groups([Piece(hunk.path, hunk.old, hunk.new) for hunk in hunks], before, after)
    return [replace(hunk, group=group) for hunk, group in zip(hunks, groups, strict=True)]


def _hunks_in(path: str, before: Variant, after: Variant, effects: Sequence[HunkEffect]) -> Iterator[ReviewHunk]:
    old_text = before.texts.get(path, "")
    new_text = after.texts.get(path, "")
    effects = [effect for effect in effects if any(piece.path == path for piece in _pieces_of(effect))]
    if path not in before or path not in after:
        yield ReviewHunk(path, 0, old_text, new_text, "", "", effects, "added" if path in after else "deleted")
        return
    old = lines_of(old_text)
    new = lines_of(new_text)
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        removed = "".join(old[start:end])
        new_lines = new[new_start:new_end]
        if end - start == 1 and end == len(old) and new_lines[1:] and new_lines[0].rstrip("\r\n") == removed:
            # Text was added after a last line that had no end. Each new line then brings the line end before it.
            new_lines = re.findall(
                r"\r?\n[^\r\n]*(?:\r(?!\n)[^\r\n]*)*(?:\r?\n\Z)?", "".join(new_lines)[len(removed) :]
            )
            start = end
            removed = ""
        parts = ["".join(new_lines)] if removed or is_code(path) else _by_origin(new_lines, effects)
        for place, added in enumerate(parts):
            above = "".join(old[max(0, start - CONTEXT) : start]) if place == 0 else ""
            below = "".join(old[end : end + CONTEXT]) if place == len(parts) - 1 else ""
            matching = [effect for effect in effects if _is_about(effect, Piece(path, removed, added))]
            yield ReviewHunk(path, start, removed, added, above, below, matching)


def _pieces_of(effect: HunkEffect) -> list[Piece]:
    return effect.pieces or [Piece(effect.path, effect.old, effect.new)]


def _is_about(effect: HunkEffect, shown: Piece) -> bool:
    pieces = [piece for piece in _pieces_of(effect) if piece.path == shown.path]
    return any(
        piece.new.strip() in shown.new if piece.new.strip() else piece.old.strip() in shown.old for piece in pieces
    )


def with_only(before: Variant, hunks: Sequence[ReviewHunk], kept: Collection[int]) -> Variant:
    """`kept` has places in `hunks`. Raises `InputError` if it has one hunk, and not another that it needs."""
    taken = {hunks[place].group: place for place in kept}
    for place, hunk in enumerate(hunks):
        if hunk.group in taken and place not in kept:
            raise InputError(f"the hunks {taken[hunk.group]} and {place} need each other. Take both, or neither")
    chosen = [hunk for place, hunk in enumerate(hunks) if place in kept]
    lines = {hunk.path: lines_of(before.texts.get(hunk.path, "")) for hunk in chosen}
    for hunk in reversed(chosen):
        lines[hunk.path][hunk.line : hunk.line + len(lines_of(hunk.old))] = [hunk.new]
    texts = {path: "".join(kept_lines) for path, kept_lines in lines.items()}
    return before.with_texts({**texts, **{hunk.path: None for hunk in chosen if hunk.file == "deleted"}})


def has_change(now: Variant, before: Variant, after: Variant) -> bool:
    """Whether `now` has the change from `before` to `after`, among other edits. A reworded line was not deleted."""
    if now == after:
        return True
    hunks = hunks_of(before, after, ())
    if not _are_in(now, hunks, after) or _are_in(before, hunks, after):
        return False
    edits = hunks_of(before, before.with_texts({path: now.texts.get(path, "") for path in before.texts}), ())
    return _deleted(hunks) <= _deleted(edits)


def decision_in(now: Variant | None, before: Variant, after: Variant, recorded: str) -> str:
    """The user's decision as the files have it, which a switch of branch or a `git revert` may have changed."""
    if now is None or before == after or recorded == "rejected":
        return recorded
    if has_change(now, before, after):
        return "accepted"
    return "reverted" if has_change(now, after, before) else recorded


def _deleted(hunks: Sequence[ReviewHunk]) -> set[tuple[str, str]]:
    """The lines that have nothing in their place."""
    deletions = [hunk for hunk in hunks if not hunk.new.strip()]
    return {(hunk.path, line) for hunk in deletions for line in hunk.old.splitlines() if line.strip()}


def _are_in(variant: Variant, hunks: Sequence[ReviewHunk], whole: Variant) -> bool:
    """Whether it has their new lines, and lacks their old ones, as `whole` does."""
    for hunk in hunks:
        if hunk.file and (hunk.path in variant) != (hunk.path in whole):
            return False
        have = Counter(variant.texts.get(hunk.path, "").splitlines())
        wanted = Counter(whole.texts.get(hunk.path, "").splitlines())
        if any(have[line] < wanted[line] for line in hunk.new.splitlines() if line.strip()):
            return False
        if any(have[line] > wanted[line] for line in hunk.old.splitlines() if line.strip()):
            return False
    return True


def _by_origin(lines: Sequence[str], effects: Sequence[HunkEffect]) -> list[str]:
    """Rules that were added one after another are still separate hunks. A blank line goes with the text after it."""
    origins: list[str | None] = []
    for line in reversed(lines):
        found = next((effect.id for effect in effects if line.strip() in effect.new), None)
        origins.append(found if line.strip() or not origins else origins[-1])
    groups = itertools.groupby(zip(reversed(origins), lines, strict=True), key=lambda pair: pair[0])
    return ["".join(line for _, line in group) for _, group in groups]
