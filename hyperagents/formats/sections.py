"""The sections of a Markdown file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hyperagents.formats.front_matter import body_start

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*\S)")


@dataclass(frozen=True)
class Section:
    """A heading and what is under it, as far as the next heading of its level or above."""

    title: str
    level: int
    start: int
    end: int

    def cut_from(self, text: str) -> str:
        return text[: self.start] + text[self.end :]


def sections_of(text: str) -> list[Section]:
    headings = list(_headings(text))
    sections = []
    for place, (title, level, start) in enumerate(headings):
        end = next((offset for _, other, offset in headings[place + 1 :] if other <= level), len(text))
        sections.append(Section(title, level, start, end))
    return sections


def main_sections(text: str) -> list[Section]:
    """The sections of the highest level that has several, so not the one under a title."""
    sections = sections_of(text)
    for level in sorted({section.level for section in sections}):
        peers = [section for section in sections if section.level == level]
        if len(peers) > 1:
            return peers
    return sections[1:]  # each is inside the last


def _headings(text: str) -> Iterator[tuple[str, int, int]]:
    """The title, level and offset of each heading outside code fences."""
    offset = body_start(text) or len(text) - len(text.removeprefix("\ufeff"))
    fence = ""
    for line in text[offset:].splitlines(keepends=True):
        mark = _FENCE.match(line)
        if fence:
            if mark and mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
        elif mark:
            fence = mark[1]
        elif heading := _HEADING.match(line):
            yield heading[2], len(heading[1]), offset
        offset += len(line)
