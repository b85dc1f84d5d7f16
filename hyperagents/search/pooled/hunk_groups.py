"""Hunks that need each other, held as one, so that no mix has half of a change to code or to a folder's files.

A proposal that changes code, or adds or deletes a file, is one group. It takes in each group of its parent's that it
edits, or whose names it uses. In prose, every hunk is a group of its own, with the hunk's id.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from hyperagents.search.pooled.hunk_index import Hunk, HunkIndex
from hyperagents.spec.needs import Piece, tied_groups
from hyperagents.spec.targets import is_code
from hyperagents.spec.variant import Variant, digest_of


@dataclass(frozen=True)
class HunkGroup:
    """What a mix can have or lack. The rest of the search calls it a hunk."""

    hunks: tuple[Hunk, ...]
    replaces: tuple[str, ...]  # the groups that it grew out of, and theirs

    @property
    def path(self) -> str:
        return self.hunks[0].path

    @property
    def context(self) -> str:
        return self.hunks[0].context

    @property
    def old(self) -> str:
        return "\n".join(hunk.old for hunk in self.hunks)

    @property
    def new(self) -> str:
        return "\n".join(hunk.new for hunk in self.hunks)

    def rivals(self, other: HunkGroup) -> bool:
        return any(hunk.rivals(rival) for hunk in self.hunks for rival in other.hunks)


class HunkGroups:
    """A `HunkIndex` whose mixes are made of groups."""

    def __init__(self, baseline: Variant, *, ties: bool = True) -> None:
        """Without `ties`, which is version 1 of the hunk ids, every hunk is alone."""
        self.by_id: dict[str, HunkGroup] = {}
        self._baseline = baseline
        self._index = HunkIndex(baseline)
        self._ties = ties

    def render(self, mix: Collection[str]) -> Variant:
        return self._index.render(self._hunk_ids(mix))

    def absorb(self, parent: Collection[str], child: Variant) -> frozenset[str]:
        """The set of groups that is this proposal, byte for byte."""
        inherited = self._hunk_ids(parent)
        hunks = [self._index.by_id[name] for name in sorted(self._index.absorb(inherited, child))]
        groups = list(range(len(hunks)))
        if self._ties:
            pieces = [Piece(hunk.path, hunk.old, hunk.new) for hunk in hunks]
            groups = tied_groups(pieces, self._baseline, child, self._known_ties(parent, child, hunks))
        members: dict[int, list[Hunk]] = {}
        for group, hunk in zip(groups, hunks, strict=True):
            members.setdefault(group, []).append(hunk)
        return frozenset(self._register(together, parent) for together in members.values())

    def _known_ties(self, parent: Collection[str], child: Variant, hunks: Sequence[Hunk]) -> list[tuple[int, int]]:
        """The places of hunks that were together in the parent, or that were written together."""
        together = [
            [place for place, hunk in enumerate(hunks) if self._stems_from(hunk, name)]
            for name in sorted(parent)
            if len(self.by_id[name].hunks) > 1
        ]
        before = self.render(parent)
        if before.keys() != child.keys() or any(map(is_code, before.differs_in(child))):
            inherited = self._hunk_ids(parent)
            together.append([place for place, hunk in enumerate(hunks) if hunk.id not in inherited])
        return [pair for places in together for pair in pairwise(places)]

    def _register(self, hunks: list[Hunk], parent: Collection[str]) -> str:
        name = hunks[0].id if len(hunks) == 1 else digest_of([hunk.id for hunk in hunks])[:12]
        if name not in self.by_id:
            sources = [other for other in sorted(parent) if any(self._stems_from(hunk, other) for hunk in hunks)]
            replaced = [earlier for other in sources for earlier in (other, *self.by_id[other].replaces)]
            if len(hunks) == 1:
                replaced = [*hunks[0].replaces, *replaced]
            ordered = sorted(hunks, key=lambda hunk: hunk.path)
            self.by_id[name] = HunkGroup(
                tuple(ordered), tuple(other for other in dict.fromkeys(replaced) if other != name)
            )
        return name

    def _stems_from(self, hunk: Hunk, group: str) -> bool:
        """Whether the hunk is one of the group's, or is an edit of one."""
        return not self._hunk_ids([group]).isdisjoint((hunk.id, *hunk.replaces))

    def _hunk_ids(self, mix: Collection[str]) -> set[str]:
        return {hunk.id for name in mix for hunk in self.by_id[name].hunks}
