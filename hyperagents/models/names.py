"""What a model's name says about it."""

from __future__ import annotations

import re

from hyperagents.formats.definitions import ALIASES
from hyperagents.models.local import is_local
from hyperagents.spec.config import ModelChoice

OPENAI_PREFIX = "openai/"
_SMALL_BILLIONS = 9  # of parameters


def is_claude(name: str) -> bool:
    return name in ALIASES or name.startswith("claude-")


def is_openai(name: str) -> bool:
    """Whether OpenAI serves it. `gpt-oss` does not count: it is an open model, which others serve."""
    return bool(re.match(rf"{OPENAI_PREFIX}|(ft:)?(gpt-\d|chatgpt-|o\d(-|$))", name))


def is_openai_reasoner(name: str) -> bool:
    return bool(re.match(rf"({OPENAI_PREFIX})?(gpt-[5-9]|o\d(-|$))", name))


def thinks(choice: ModelChoice) -> bool:
    """Whether it is known to think before it answers. That is billed as output, and counts towards `max_tokens`."""
    name = choice.model or ""
    by_default = is_openai_reasoner(name) or bool(re.search(r"claude-[a-z]+-[5-9]", name))
    return not is_local(name) and (by_default or choice.effort is not None)


def takes_temperature(choice: ModelChoice) -> bool:
    return not thinks(choice) and not re.search(r"claude-opus-4-[7-9]", choice.model or "")


def is_small(name: str) -> bool:
    """Whether it is embedded, or its name gives a small size, as `llama3.2:3b` does."""
    size = re.search(r"(?<![a-z\d.])(\d+(?:\.\d+)?)b(?![a-z\d])", name.lower())
    return is_local(name) or bool(size and float(size[1]) <= _SMALL_BILLIONS)
