"""Near-duplicate tasks: inputs so alike that seeing one gives away the other."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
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


def template_words(texts: Iterable[tuple[str, ...]], share: float = 0.5) -> set[str]:
    """The words that more than this share of the different texts have."""
    different = set(texts)
    holders = Counter(word for words in different for word in set(words))
    return {word for word, count in holders.items() if count > max(1, share * len(different))}


def cluster(inputs: Iterable[str]) -> dict[str, str]:
    """A cluster name for each input. It comes from the content, so the order of the inputs does not matter."""
    words = {text: words_of(text) for text in inputs}
    pairs = {key: set(pairwise(key)) for key in words.values()}
    holders: dict[tuple[str, str], list[tuple[str, ...]]] = defaultdict(list)
    for key, word_pairs in pairs.items():
        for pair in word_pairs:
            holders[pair].append(key)
    rare_pairs = {pair for pair, keys in holders.items() if len(keys) <= _COMMON}
    rare = {key: word_pairs & rare_pairs for key, word_pairs in pairs.items()}
    leaders = {key: key for key in pairs}

    def leader(key: tuple[str, ...]) -> tuple[str, ...]:
        """The input that names this one's cluster: the first of them in sorted order."""
        while leaders[key] != key:
            key = leaders[key]
        return key

    neighbours = {couple for pair in rare_pairs for couple in combinations(holders[pair], 2)}
    for one, other in neighbours:
        if len(rare[one] & rare[other]) >= SIMILARITY * len(rare[one] | rare[other]):
            first, second = sorted((leader(one), leader(other)))
            leaders[second] = first
    return {text: digest_of(leader(key))[:16] for text, key in words.items()}
