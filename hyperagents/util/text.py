"""Figures and users' text in words, the same in a terminal, on a page and in a commit."""

from __future__ import annotations

import re
import unicodedata

_TYPOGRAPHIC = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e\u2212\u2011", "'''\"\"\"--", "\u200b\ufeff\xad")


def comparable(text: str) -> str:
    """The text with each letter, space and quotation mark in one of its forms. A superscript stays what it is."""
    if text.isascii():
        return text
    forms = ("<wide>", "<narrow>", "<compat>", "<noBreak>")
    plain = (
        unicodedata.normalize("NFKC", char) if unicodedata.decomposition(char).startswith(forms) else char
        for char in text
    )
    return unicodedata.normalize("NFC", "".join(plain)).translate(_TYPOGRAPHIC)


def escape_controls(text: str) -> str:
    """Text from a task, a model or a script, unable to move the cursor or to hide what follows it."""
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, chars: int = 100) -> str:
    """The text as one printable line, of at most `chars` characters."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= chars else line[: chars - 3] + "..."


def shortened(text: str, chars: int) -> str:
    """A long text's start and end, for a model to read."""
    if len(text) <= chars:
        return text
    half = chars // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 task" or "2 tasks"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def figure(value: float | None) -> str:
    """A number to three significant digits, or as a whole number from 100 up."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:.2f}"


def duration(seconds: float) -> str:
    """A time in hours, minutes or seconds, whichever suits it."""
    if seconds > 5400:
        return f"{seconds / 3600:.1f} h"
    if seconds > 90:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.0f} s"
