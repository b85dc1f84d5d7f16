"""Where a change to prose can be taken apart."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

Runs = list[tuple[slice, slice]]  # lines of the old text, and the lines of the new that take their place
_HEADING = re.compile(r"#{1,6} .*|\*\*[^*]+\*\*:?\s*|\w[^.!?]{0,40}:\s*")
_BULLET = re.compile(r"[-*+]\s")
_NUMBERED = re.compile(r"\s*\d+[.)]\s")
_FIELD = re.compile(r"\w[\w ]{0,20}: ")
_FENCE = re.compile(r"\s*(```|~~~)")
_TAG = re.compile(r"\s*(</?[A-Za-z][^<>]*>|\{%.*%\}|---)\s*")


def is_heading(line: str) -> bool:
    return bool(_HEADING.fullmatch(line))


def is_frame(line: str) -> bool:
    """Whether the lines after it take their meaning from it."""
    return bool(is_heading(line) or _FENCE.match(line) or _TAG.fullmatch(line))


def changes(old: Sequence[str], new: Sequence[str]) -> Runs:
    """A blank line never splits a run, and goes with the text after it."""
    runs: Runs = []
    matcher = difflib.SequenceMatcher(lambda line: not line.strip(), old, new, autojunk=False)
    for kind, i, j, k, m in matcher.get_opcodes():
        if kind != "equal":
            while i < j and k < m and old[j - 1] == new[m - 1]:
                j = j - 1
                m = m - 1
            while i < j and k < m and old[i] == new[k]:
                i = i + 1
                k = k + 1
            floor = runs[-1][0].stop if runs else 0
            while (i == j or k == m) and i > floor and not old[i - 1].strip() and old[j - 1] == new[m - 1]:
                i = i - 1
                j = j - 1
                k = k - 1
                m = m - 1
            runs += [(slice(i, j), slice(k, m))] * (i < j or k < m)
    return runs


def restructures(old: Sequence[str], new: Sequence[str], runs: Runs) -> bool:
    """Whether the change moves or renumbers text, alters a frame, or wraps text in a new one."""
    gone = {line for span, _ in runs for line in old[span] if line.strip()}
    come = [new[span] for _, span in runs]
    wraps = any(sum(bool(_FENCE.match(line)) for line in run) % 2 or any(map(_TAG.fullmatch, run)) for run in come)
    moves = any(line in gone for run in come for line in run)
    return moves or any(is_frame(line) or _NUMBERED.match(line) for line in gone) or (wraps and len(runs) > 1)


def pairs(old: Sequence[str], new: Sequence[str]) -> Runs:
    """One run as separate edits: each passage that goes, with the one that takes its place."""
    if any(_TAG.fullmatch(line) or _NUMBERED.match(line) for line in new) or (old and any(map(is_frame, new))):
        return [(slice(None), slice(None))]
    gone = _passages(old)
    come = _passages(new)
    none = slice(0)

    def likeness(shift: int) -> float:
        texts = ((old[span], new[come[n + shift]]) for n, span in enumerate(gone) if 0 <= n + shift < len(come))
        return sum(difflib.SequenceMatcher(None, " ".join(a).split(), " ".join(b).split()).ratio() for a, b in texts)

    spare = len(come) - len(gone)
    shift = max(sorted(range(min(0, spare), max(0, spare) + 1), key=abs), key=likeness)
    return [
        (gone[n] if 0 <= n < len(gone) else none, come[n + shift] if 0 <= n + shift < len(come) else none)
        for n in range(min(0, -shift), max(len(gone), len(come) - shift))
    ]


def heading_length(lines: Sequence[str]) -> int:
    """How many lines at the start of a passage are a heading for the rest, which later passages may share."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if len(filled) < 2 or not is_heading(lines[filled[0]]) or _FENCE.match(lines[filled[1]]):
        return 0
    return filled[0] + 1


def _passages(lines: Sequence[str]) -> list[slice]:
    """A passage starts at a bullet, at a paragraph, or at a line that starts a sentence after one ended.

    Blank lines and headings go with what follows them. A fenced block stays with the line that leads to it, and an
    answer ("A: ...") with its question.
    """
    starts = [0]
    fenced = False
    last = None
    label = None
    for number, line in enumerate(lines):
        if not line.strip():
            continue
        field = found[0] if (found := _FIELD.match(line)) else None
        if last is not None and not fenced and not _FENCE.match(line) and not line[0].isspace():
            before = lines[last].rstrip()
            sentence = before.endswith((".", "!", "?")) and line[0].isupper() and not field
            answers = field and label and field != label
            if (number - last > 1 or sentence or _BULLET.match(line)) and not is_heading(before) and not answers:
                starts.append(last + 1)
                label = None
        fenced ^= bool(_FENCE.match(line))
        last = number
        label = label or field
    return [slice(a, b) for a, b in zip(starts, [*starts[1:], len(lines)], strict=True) if a < b]
