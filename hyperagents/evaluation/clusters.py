"""Near-duplicate tasks: inputs so alike that seeing one gives away the other."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations, pairwise

from hyperagents.spec.variant import digest_of

SIMILARITY = 0.8
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")  # scripts in which each character counts as a word
_COMMON = 8  # a word pair in more inputs than this is part of a template, and says nothing about likeness


def words_of(text: str) -> tuple[str, ...]:
    """Words and symbols, without letter case, spacing or sentence punctuation."""
    text = _UNSPACED.sub(r" \g<0> ", text)
    return tuple(
        re.findall(r"""\w+|[^\w\s.,;:!?'"\u2018-\u201f\u3001\u3002]""", unicodedata.normalize("NFKC", text).casefold())
    )


def cluster(inputs: Iterable[str]) -> dict[str, str]:
    """A cluster name for each input. It comes from the content, so the order of the inputs does not matter."""
    words = {text: words_of(text) for text in inputs}
    pairs = {key: set(pairwise(key)) for key in words.values()}
    holders: dict[tuple[str, str], list[tuple[str, ...]]] = defaultdict(list)
    for key, own in pairs.items():
        for pair in own:
            holders[pair].append(key)
    rare = {key: {pair for pair in own if len(holders[pair]) <= _COMMON} for key, own in pairs.items()}
    leaders = {key: key for key in pairs}

    def leader(key: tuple[str, ...]) -> tuple[str, ...]:
        while leaders[key] != key:
            key = leaders[key]
        return key

    for a, b in {two for keys in holders.values() if len(keys) <= _COMMON for two in combinations(keys, 2)}:
        if len(rare[a] & rare[b]) >= SIMILARITY * len(rare[a] | rare[b]):
            first, second = sorted((leader(a), leader(b)))
            leaders[second] = first
    return {text: digest_of(leader(key))[:16] for text, key in words.items()}
