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
        file_effects = [effect for effect in effects if effect.path == path]
        for kind, start, end, new_start, new_end in difflib.SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes():
            if kind == "equal":
                continue
            removed = "".join(old[start:end])
            new_lines = new[new_start:new_end]
            parts = _by_origin(new_lines, file_effects) if kind == "insert" else ["".join(new_lines)]
            for place, added in enumerate(parts):
                above = "".join(old[max(0, start - CONTEXT) : start]) if place == 0 else ""
                below = "".join(old[end : end + CONTEXT]) if place == len(parts) - 1 else ""
                matching = [effect for effect in file_effects if _is_about(effect, added, removed)]
                hunks.append(ReviewHunk(path, start, removed, added, above, below, matching))
    return hunks


def _is_about(effect: HunkEffect, added: str, removed: str) -> bool:
    if effect.new.strip():
        return effect.new.strip() in added
    return effect.old.strip() in removed


def with_only(before: Variant, hunks: Sequence[ReviewHunk], kept: Collection[int]) -> Variant:
    """`kept` has places in `hunks`."""
    lines = {path: lines_of(text) for path, text in before.texts.items()}
    for hunk in reversed([hunk for place, hunk in enumerate(hunks) if place in kept]):
        lines[hunk.path][hunk.line : hunk.line + len(lines_of(hunk.old))] = [hunk.new]
    return before.with_texts({path: "".join(kept_lines) for path, kept_lines in lines.items()})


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
    deletions = [hunk for hunk in hunks if not hunk.new.strip()]
    return {(hunk.path, line) for hunk in deletions for line in hunk.old.splitlines() if line.strip()}


def _are_in(variant: Variant, hunks: Sequence[ReviewHunk], whole: Variant) -> bool:
    """Whether it has their new lines, and lacks their old ones, as `whole` does."""
    for hunk in hunks:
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
