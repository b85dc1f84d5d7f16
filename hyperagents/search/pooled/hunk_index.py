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
    text: str
    original: bool = False
    shared: bool = False  # part of a heading that was added
    under: tuple[_Line, ...] = ()  # the added heading that it stands under


@dataclass(frozen=True)
class Hunk:
    """A hunk in the weave."""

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


class HunkIndex:
    def __init__(self, baseline: Variant) -> None:
        self.pieces: dict[str, Hunk] = {}
        self._baseline = baseline
        texts = baseline.texts
        self._ends = {p: "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n" for p, text in texts.items()}
        self._lines = {
            path: [_Line(line, True) for line in text.split(self._ends[path])] for path, text in texts.items()
        }

    def render(self, mix: Collection[str]) -> Variant:
        return self._baseline.with_texts({path: self._text(path, mix) for path in self._lines})

    def absorb(self, parent: Collection[str], child: Variant) -> frozenset[str]:
        """The set of hunks that is this proposal, byte for byte: the finest split of it that is safe."""
        mix = set(parent)
        for path in self._lines:
            shown = self._visible(path, mix)
            lines = child.texts[path].split(self._ends[path])
            runs = passages.changes([line.text for line in shown], lines)
            apart = not is_prose(path) or not passages.restructures([line.text for line in shown], lines, runs)
            for together in [False, True][not apart :]:
                found = self._weave_in(path, set(mix), shown, lines, runs, together)
                clash = any(self.pieces[a].excludes(self.pieces[b]) for a, b in combinations(found, 2) if {a, b} - mix)
                if not clash and self._text(path, found) == child.texts[path]:
                    mix = found
                    break
            else:
                mix -= {name for name in mix if self.pieces[name].path == path}
                added = self._insert(path, None, lines, (), titled=False)
                self._fold(path, mix, [line for line in self._lines[path] if line.original], added, whole=True)
        return frozenset(mix)

    def _weave_in(
        self,
        path: str,
        mix: set[str],
        shown: Sequence[_Line],
        lines: Sequence[str],
        runs: passages.Runs,
        together: bool,
    ) -> set[str]:
        edits: list[tuple[Sequence[_Line], list[_Line]]] = []
        for old, new in runs:
            above = shown[old.start - 1] if old.start else None
            heading = above.under if above else ()
            splits = is_prose(path) and not together
            pairs = (
                passages.pairs([line.text for line in shown[old]], lines[new])
                if splits
                else [(slice(None), slice(None))]
            )
            for gone, texts in ((shown[old][a], lines[new][b]) for a, b in pairs):
                above = gone[-1] if gone else above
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

    def _text(self, path: str, mix: Collection[str]) -> str:
        return self._ends[path].join(line.text for line in self._visible(path, mix))

    def _visible(self, path: str, mix: Collection[str]) -> list[_Line]:
        added = {line for name in mix for line in self.pieces[name].added}
        removed = {line for name in mix for line in self.pieces[name].removed}
        return [line for line in self._lines[path] if line in added or (line.original and line not in removed)]

    def _last_hidden_after(self, path: str, above: _Line | None, shown: Sequence[_Line]) -> _Line | None:
        lines = self._lines[path]
        for line in lines[lines.index(above) + 1 if above else 0 :]:
            if line.original or line.shared or line in shown:
                break
            above = line
        return above

    def _insert(
        self, path: str, above: _Line | None, texts: Sequence[str], heading: tuple[_Line, ...], titled: bool
    ) -> list[_Line]:
        lines = self._lines[path]
        place = lines.index(above) + 1 if above else 0
        cut = passages.heading_length(texts) if titled else 0
        added = [_Line(text, shared=number < cut) for number, text in enumerate(texts)]
        if cut:  # two proposals that add the same heading at the same place share it
            end = next((n for n in range(place, len(lines)) if lines[n].original), len(lines))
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
        self, path: str, mix: set[str], gone: Sequence[_Line], added: Sequence[_Line], whole: bool = False
    ) -> None:
        """Change `mix` by one edit. The hunks whose lines it touches give way to one that includes the edit."""
        own = [self.pieces[name] for name in sorted(mix) if self.pieces[name].path == path]
        touched = [piece for piece in own if piece.whole or not (piece.added | piece.frame).isdisjoint(gone)]
        mix -= {piece.id for piece in touched}
        kept = {line for piece in touched for line in piece.added} | {x for line in added for x in (line, *line.under)}
        kept -= set(gone)
        removed = {line for piece in touched for line in piece.removed} | {line for line in gone if line.original}
        frame: set[_Line] = set()
        originals: list[str] = []
        places = []
        over = None
        for line in self._lines[path]:
            if (line in kept and not line.shared) or line in removed:
                places.append((line in kept, line.text, len(originals)))
                frame |= {over} if over and line in kept else set()
            if line.original:
                originals.append(line.text)
                over = line if passages.is_frame(line.text) else over
        if not places:
            return
        name = digest_of(
            [
                path,
                [
                    (is_new, text, originals[:at][-1:], originals[:at].count(originals[at - 1]))
                    for is_new, text, at in places
                ],
            ]
        )[:12]
        while name in mix or (name in self.pieces and any(self.pieces[name].excludes(self.pieces[n]) for n in mix)):
            name = digest_of(name)[:12]  # the same edit as before, but now beside itself or its old rival
        if name not in self.pieces:
            self.pieces[name] = Hunk(
                id=name,
                path=path,
                added=frozenset(kept),
                removed=frozenset(removed),
                frame=frozenset(frame - removed),
                replaces=tuple(dict.fromkeys(other for piece in touched for other in (piece.id, *piece.replaces))),
                new="\n".join(text for is_new, text, _ in places if is_new),
                old="\n".join(text for is_new, text, _ in places if not is_new),
                context=next((text for text in reversed(originals[: places[0][2]]) if text.strip()), ""),
                whole=whole or any(piece.whole for piece in touched),
            )
        mix.add(name)
