"""`compare --sections`: the target without each of its sections, to see which earn their tokens."""

from __future__ import annotations

from hyperagents.errors import InputError
from hyperagents.formats.sections import main_sections
from hyperagents.proposing.guard import Guard
from hyperagents.spec.targets import is_prose
from hyperagents.spec.variant import Variant
from hyperagents.util.text import one_line

CHARS_A_TOKEN = 4


def without_each_section(baseline: Variant, guard: Guard) -> dict[str, Variant]:
    """Each version by its name. A section with a locked passage is not taken out."""
    versions = {}
    for part, text in baseline.texts.items():
        for section in main_sections(text) if is_prose(part) else []:
            rest = section.cut_from(text)
            if guard.keeps_locks(part, rest):
                name = f'without "{one_line(section.title, 40)}"'
                while name in versions:
                    name += "'"
                versions[name] = baseline.with_texts({part: rest})
    if not versions:
        raise InputError("--sections needs a target with two or more Markdown headings")
    return versions


def tokens_saved(baseline: Variant, version: Variant) -> int:
    return round((baseline.chars - version.chars) / CHARS_A_TOKEN)
