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
    """The runs of lines that differ. A blank line never splits a run, and goes with the text after it."""
    runs: Runs = []
    matcher = difflib.SequenceMatcher(lambda line: not line.strip(), old, new, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            continue
        # Trim the lines that both sides share, from the end and then from the start.
        while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end -= 1
            new_end -= 1
        while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
            old_start += 1
            new_start += 1
        # Slide a pure insertion or deletion up over blank lines, so that they start it.
        floor = runs[-1][0].stop if runs else 0
        while (
            (old_start == old_end or new_start == new_end)
            and old_start > floor
            and not old[old_start - 1].strip()
            and old[old_end - 1] == new[new_end - 1]
        ):
            old_start -= 1
            old_end -= 1
            new_start -= 1
            new_end -= 1
        if old_start < old_end or new_start < new_end:
            runs.append((slice(old_start, old_end), slice(new_start, new_end)))
    return runs


def restructures(old: Sequence[str], new: Sequence[str], runs: Runs) -> bool:
    """Whether the change moves or renumbers text, alters a frame, or wraps text in a new one."""
    removed = {line for span, _ in runs for line in old[span] if line.strip()}
    added = [new[span] for _, span in runs]
    wraps = any(sum(bool(_FENCE.match(line)) for line in run) % 2 or any(map(_TAG.fullmatch, run)) for run in added)
    moves = any(line in removed for run in added for line in run)
    return moves or any(is_frame(line) or _NUMBERED.match(line) for line in removed) or (wraps and len(runs) > 1)


def pairs(old: Sequence[str], new: Sequence[str]) -> Runs:
    """One run as separate edits: each passage that goes, with the one that takes its place."""
    if any(_TAG.fullmatch(line) or _NUMBERED.match(line) for line in new) or (old and any(map(is_frame, new))):
        return [(slice(None), slice(None))]
    old_passages = _passages(old)
    new_passages = _passages(new)

    def similarity(shift: int) -> float:
        """How well the passages match when each old one is paired with the new one `shift` places on."""
        return sum(
            _shared_words(old[span], new[new_passages[place + shift]])
            for place, span in enumerate(old_passages)
            if 0 <= place + shift < len(new_passages)
        )

    spare = len(new_passages) - len(old_passages)
    shift = max(sorted(range(min(0, spare), max(0, spare) + 1), key=abs), key=similarity)
    return [
        (_passage_at(old_passages, place), _passage_at(new_passages, place + shift))
        for place in range(min(0, -shift), max(len(old_passages), len(new_passages) - shift))
    ]


def _shared_words(old: Sequence[str], new: Sequence[str]) -> float:
    """From 0 to 1, how alike two passages are, word by word."""
    return difflib.SequenceMatcher(None, " ".join(old).split(), " ".join(new).split()).ratio()


def _passage_at(passages: Sequence[slice], place: int) -> slice:
    """The passage at this place, or an empty one if there is none."""
    return passages[place] if 0 <= place < len(passages) else slice(0)


def heading_length(lines: Sequence[str]) -> int:
    """How many lines at the start of a passage are a heading for the rest, which later passages may share."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if len(filled) < 2 or not is_heading(lines[filled[0]]) or _FENCE.match(lines[filled[1]]):
        return 0
    return filled[0] + 1


def _passages(lines: Sequence[str]) -> list[slice]:
    """Split lines into passages. Each starts at a bullet, a paragraph, or a line that starts a new sentence.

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
        field_match = _FIELD.match(line)
        field = field_match[0] if field_match else None
        if last is not None and not fenced and not _FENCE.match(line) and not line[0].isspace():
            before = lines[last].rstrip()
            sentence = before.endswith((".", "!", "?")) and line[0].isupper() and not field
            answers = field and label and field != label
            if (number - last > 1 or sentence or _BULLET.match(line)) and not is_heading(before) and not answers:
                starts.append(last + 1)
                label = None
        if _FENCE.match(line):
            fenced = not fenced
        last = number
        label = label or field
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(lines)], strict=True) if start < end]
