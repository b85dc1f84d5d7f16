"""Users' regular expressions. Python's own engine cannot be stopped, and some ordinary patterns would take it years."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from hyperagents.errors import Unscored
from hyperagents.util import limits

if TYPE_CHECKING:
    from regex import Match


def matches(pattern: str, text: str, flags: int = 0, most: int | None = None) -> list[Match[str]]:
    """Raises `re.error` for a bad pattern, and `Unscored` for one that is too slow on this text."""
    import regex

    re.compile(pattern, flags)
    theirs = sum(getattr(regex, str(flag.name)) for flag in re.RegexFlag(flags))
    try:
        found = regex.finditer(pattern, text, theirs, concurrent=True, timeout=limits.PATTERN_SECONDS)
        return list(itertools.islice(found, most))
    except TimeoutError:
        message = f"the pattern {pattern[:80]} took over {limits.PATTERN_SECONDS:g} s. Remove its nested repeats"
        raise Unscored("declined", message) from None
    except regex.error as error:
        raise re.error(str(error)) from None


def is_found(pattern: str, text: str, flags: int = 0) -> bool:
    return bool(matches(pattern, text, flags, most=1))
