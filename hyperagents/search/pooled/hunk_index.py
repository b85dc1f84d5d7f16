"""Every line that a run has seen, in one order, so that any set of hunks can be laid out as a text.

A hunk adds lines and removes baseline lines. An edit to another hunk's lines becomes a new hunk that takes that one's
place, so hunks can exclude each other but never need each other. A heading that a proposal adds belongs to every hunk
under it, and is there as long as one of them is.

Half of a change of structure can mean the opposite of the whole: without its heading "Never", a rule falls under
"Always". So a proposal that moves text, or changes a heading, a fence or a tag, stays one hunk.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from hyperagents.search.pooled import passages
from hyperagents.spec.targets import is_prose
from hyperagents.spec.variant import Variant, digest_of


@dataclass(eq=False)
class _Line:
    """One line of the baseline or of a proposal. Two lines with the same text are still two lines."""

    text: str
    original: bool = False
    shared: bool = False  # part of a heading that was added
    under: tuple[_Line, ...] = ()  # the added heading that it stands under


@dataclass(frozen=True)
class Hunk:
    """One edit to the baseline, which a mix can have or lack: the lines that it adds, and those that it removes."""

    id: str
    path: str
    added: frozenset[_Line] = field(repr=False)
    removed: frozenset[_Line] = field(repr=False)
    frame: frozenset[_Line] = field(repr=False)  # the baseline's headings, fences and tags that its lines stand under
    replaces: tuple[str, ...]  # the hunks that it grew out of, and theirs
    new: str
    old: str
    context: str  # the nearest baseline line above it
    whole: bool  # it stands for the entire part

    def excludes(self, other: Hunk) -> bool:
        """Whether the two cannot be laid out in one text."""
        return self.path == other.path and (
            self.whole
            or other.whole
            or bool(self.removed & (other.removed | other.frame) or other.removed & self.frame)
            or not {self.id, *self.replaces}.isdisjoint({other.id, *other.replaces})
        )

    def rivals(self, other: Hunk) -> bool:
        """Whether a mix should have only one of the two: they exclude each other, or say the same in one section."""
        twins = self.new.strip() and (self.path, self.frame, self.new) == (other.path, other.frame, other.new)
        return bool(twins) or self.excludes(other)


def _line_end(text: str) -> str:
    """CRLF if every line ends so, and otherwise LF."""
    return "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"


def _hunk_id(path: str, places: Sequence[tuple[bool, str, int]], originals: Sequence[str]) -> str:
    """A digest of a hunk's lines, and of where they stand. Journals store it, so it must never change.

    `places` has, for each line: whether it is added, its text, and how many baseline lines are above it. A line is
    anchored to the baseline line just above, and to which copy of that line it is.
    """
    anchored = []
    for is_new, text, position in places:
        above = originals[:position]
        anchored.append((is_new, text, above[-1:], above.count(originals[position - 1]) if above else 0))
    return digest_of([path, anchored])[:12]


class HunkIndex:
    """Cuts proposals into hunks, and lays out any mix of hunks as a variant.

    It keeps the lines of all versions interleaved, as the "weave" of version control systems such as SCCS does.
    """

    def __init__(self, baseline: Variant) -> None:
        self.by_id: dict[str, Hunk] = {}
        self._baseline = baseline
        texts = baseline.texts
        self._line_ends = {path: _line_end(text) for path, text in texts.items()}
        self._lines = {
            path: [_Line(line, original=True) for line in text.split(self._line_ends[path])]
            for path, text in texts.items()
        }

    def render(self, mix: Collection[str]) -> Variant:
        """The baseline with these hunks applied."""
        paths = {self.by_id[name].path for name in mix}
        return self._baseline.with_texts({path: self._text(path, mix) for path in paths})

    def absorb(self, parent: Collection[str], child: Variant) -> frozenset[str]:
        """The set of hunks that is this proposal, byte for byte: the finest split of it that is safe."""
        mix = set(parent)
        for path in self.render(parent).differs_in(child):
            if path not in self._lines:
                self._lines[path] = []
                self._line_ends[path] = "\n"
            shown = self._visible(path, mix)
            lines = child.texts[path].split(self._line_ends[path]) if path in child else []
            runs = passages.changes([line.text for line in shown], lines)
            if not (shown and lines):  # the file is added or deleted
                attempts = []
            elif is_prose(path) and passages.restructures([line.text for line in shown], lines, runs):
                attempts = [True]
            else:
                attempts = [False, True]
            for together in attempts:
                candidate = self._apply_runs(path, set(mix), shown, lines, runs, together=together)
                if not self._clashes(candidate, mix) and self._text(path, candidate) == child.texts[path]:
                    mix = candidate
                    break
            else:  # no split gives the text back, so one hunk stands for the entire part
                mix -= {name for name in mix if self.by_id[name].path == path}
                added = self._insert(path, None, lines, (), titled=False)
                self._fold(path, mix, [line for line in self._lines[path] if line.original], added, whole=True)
        return frozenset(mix)

    def _clashes(self, candidate: set[str], before: set[str]) -> bool:
        """Whether two hunks of the candidate exclude each other, unless both were there before."""
        new_pairs = (pair for pair in combinations(candidate, 2) if not before.issuperset(pair))
        return any(self.by_id[first].excludes(self.by_id[second]) for first, second in new_pairs)

    def _apply_runs(
        self,
        path: str,
        mix: set[str],
        shown: Sequence[_Line],
        lines: Sequence[str],
        runs: passages.Runs,
        *,
        together: bool,
    ) -> set[str]:
        """Fold each changed run into `mix`: as separate hunks or, with `together`, all as one."""
        edits: list[tuple[Sequence[_Line], list[_Line]]] = []
        for old, new in runs:
            above = shown[old.start - 1] if old.start else None
            heading = above.under if above else ()
            splits = is_prose(path) and not together
            if splits:
                pairs = passages.pairs([line.text for line in shown[old]], lines[new])
            else:
                pairs = [(slice(None), slice(None))]
            for old_passage, new_passage in pairs:
                gone = shown[old][old_passage]
                texts = lines[new][new_passage]
                if gone:
                    above = gone[-1]
                if any(map(passages.is_heading, texts)):  # after other hunks' lines, which must not come under it
                    above = self._last_hidden_after(path, above, shown)
                added = self._insert(path, above, texts, heading, titled=splits and not gone)
                if added:
                    above = added[-1]
                    heading = added[-1].under
                edits.append((gone, added))
        if together:
            edits = [([line for gone, _ in edits for line in gone], [line for _, added in edits for line in added])]
        for gone, added in edits:
            self._fold(path, mix, gone, added)
        return mix

    def _text(self, path: str, mix: Collection[str]) -> str | None:
        """None where the mix has no such file. An empty file has one empty line."""
        lines = self._visible(path, mix)
        return self._line_ends[path].join(line.text for line in lines) if lines else None

    def _visible(self, path: str, mix: Collection[str]) -> list[_Line]:
        """The lines that a part has under this mix, in order."""
        added = {line for name in mix for line in self.by_id[name].added}
        removed = {line for name in mix for line in self.by_id[name].removed}
        return [line for line in self._lines[path] if line in added or (line.original and line not in removed)]

    def _last_hidden_after(self, path: str, above: _Line | None, shown: Sequence[_Line]) -> _Line | None:
        """The last of the other hunks' lines that directly follow `above`, or `above` itself if none do."""
        lines = self._lines[path]
        for line in lines[lines.index(above) + 1 if above else 0 :]:
            if line.original or line.shared or line in shown:
                break
            above = line
        return above

    def _insert(
        self, path: str, above: _Line | None, texts: Sequence[str], heading: tuple[_Line, ...], *, titled: bool
    ) -> list[_Line]:
        """Put new lines in the index just below `above`. With `titled`, they may start with a heading to share."""
        lines = self._lines[path]
        place = lines.index(above) + 1 if above else 0
        cut = passages.heading_length(texts) if titled else 0
        added = [_Line(text, shared=number < cut) for number, text in enumerate(texts)]
        if cut:  # two proposals that add the same heading at the same place share it
            end = next((number for number in range(place, len(lines)) if lines[number].original), len(lines))
            for start in range(place, end - cut + 1):
                if all(
                    line.shared and line.text == text for line, text in zip(lines[start:], texts[:cut], strict=False)
                ):
                    added[:cut] = lines[start : start + cut]
                    place = start
                    del lines[start : start + cut]
                    break
            heading = tuple(added[:cut])
        for line in added:
            line.under = heading
        lines[place:place] = added
        return added

    def _fold(
        self, path: str, mix: set[str], gone: Sequence[_Line], added: Sequence[_Line], *, whole: bool = False
    ) -> None:
        """Change `mix` by one edit. The hunks whose lines it touches give way to one that includes the edit."""
        in_part = [self.by_id[name] for name in sorted(mix) if self.by_id[name].path == path]
        touched = [hunk for hunk in in_part if hunk.whole or not (hunk.added | hunk.frame).isdisjoint(gone)]
        mix -= {hunk.id for hunk in touched}
        kept = {line for hunk in touched for line in hunk.added}
        for line in added:
            kept.update((line, *line.under))
        kept -= set(gone)
        removed = {line for hunk in touched for line in hunk.removed} | {line for line in gone if line.original}
        frame: set[_Line] = set()
        originals: list[str] = []
        places = []
        frame_above = None
        for line in self._lines[path]:
            if (line in kept and not line.shared) or line in removed:
                places.append((line in kept, line.text, len(originals)))
                if frame_above and line in kept:
                    frame.add(frame_above)
            if line.original:
                originals.append(line.text)
                if passages.is_frame(line.text):
                    frame_above = line
        if not places:
            return
        name = _hunk_id(path, places, originals)
        while name in mix or (
            name in self.by_id and any(self.by_id[name].excludes(self.by_id[other]) for other in mix)
        ):
            name = digest_of(name)[:12]  # the same edit as before, but now beside itself or its old rival
        if name not in self.by_id:
            self.by_id[name] = Hunk(
                id=name,
                path=path,
                added=frozenset(kept),
                removed=frozenset(removed),
                frame=frozenset(frame - removed),
                replaces=tuple(dict.fromkeys(other for hunk in touched for other in (hunk.id, *hunk.replaces))),
                new="\n".join(text for is_new, text, _ in places if is_new),
                old="\n".join(text for is_new, text, _ in places if not is_new),
                context=next((text for text in reversed(originals[: places[0][2]]) if text.strip()), ""),
                whole=whole or any(hunk.whole for hunk in touched),
            )
        mix.add(name)
