"""Figures and users' text in words, the same in a terminal, on a page and in a commit."""

from __future__ import annotations

import re


def escape_controls(text: str) -> str:
    """Text from a task, a model or a script, unable to move the cursor or to hide what follows it."""
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, chars: int = 100) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= chars else line[: chars - 3] + "..."


def shortened(text: str, chars: int) -> str:
    """Its start and its end, for a model to read."""
    half = chars // 2
    return text if len(text) <= chars else f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:.2f}"


def duration(seconds: float) -> str:
    return (
        f"{seconds / 3600:.1f} h"
        if seconds > 5400
        else f"{seconds / 60:.0f} min"
        if seconds > 90
        else f"{seconds:.0f} s"
    )
