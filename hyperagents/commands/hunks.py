"""A promoted change in pieces that a person can take or leave, each with what the search believed of it."""

from __future__ import annotations

import difflib
import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hyperagents.spec.scores import HunkEffect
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


def hunks_of(before: Variant, after: Variant, effects: Sequence[HunkEffect]) -> list[ReviewHunk]:
    hunks = []
    for path, text in before.texts.items():
        old = lines_of(text)
        new = lines_of(after.texts[path])
        own = [effect for effect in effects if effect.path == path]
        for kind, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            parts = _by_origin(new[k:m], own) if kind == "insert" else ["".join(new[k:m])] * (kind != "equal")
            for place, added in enumerate(parts):
                removed = "".join(old[i:j])
                above = "".join(old[max(0, i - CONTEXT) : i]) * (place == 0)
                below = "".join(old[j : j + CONTEXT]) * (place == len(parts) - 1)
                found = [e for e in own if (e.new.strip() or e.old.strip()) in (added if e.new.strip() else removed)]
                hunks.append(ReviewHunk(path, i, removed, added, above, below, found))
    return hunks


def with_only(before: Variant, hunks: Sequence[ReviewHunk], kept: Collection[int]) -> Variant:
    """`kept` has places in `hunks`."""
    lines = {path: lines_of(text) for path, text in before.texts.items()}
    for hunk in reversed([hunk for place, hunk in enumerate(hunks) if place in kept]):
        lines[hunk.path][hunk.line : hunk.line + len(lines_of(hunk.old))] = [hunk.new]
    return before.with_texts({path: "".join(own) for path, own in lines.items()})


def has_change(now: Variant, before: Variant, after: Variant) -> bool:
    """Whether `now` has the change from `before` to `after`, among other edits. A reworded line was not deleted."""
    if now == after:
        return True
    hunks = hunks_of(before, after, ())
    if not _are_in(now, hunks, after) or _are_in(before, hunks, after):
        return False
    edits = hunks_of(before, before.with_texts({path: now.texts.get(path, "") for path in before.texts}), ())
    return _deleted(hunks) <= _deleted(edits)


def _deleted(hunks: Sequence[ReviewHunk]) -> set[tuple[str, str]]:
    """The lines that have nothing in their place."""
    return {(own.path, line) for own in hunks if not own.new.strip() for line in own.old.splitlines() if line.strip()}


def _are_in(variant: Variant, hunks: Sequence[ReviewHunk], whole: Variant) -> bool:
    """Whether it has their new lines, and lacks their old ones, as `whole` does."""
    for hunk in hunks:
        have, wanted = (Counter(own.texts.get(hunk.path, "").splitlines()) for own in (variant, whole))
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
