"""Copies of one task that differ only in a detail, such as one message that was logged under many ticket numbers.

`clusters` takes words that many inputs share for a template, so it cannot see many copies. Here, the expected answer
tells the two apart: a template's tasks have answers of their own, and copies all have the same.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import filterfalse, groupby

from hyperagents.evaluation.clusters import SIMILARITY, template_words, words_of

MOST_DETAILS = 0.4  # the share of an input's words that may be numbers, for it to be compared without them
LEAST_TELLING = 3  # words that are neither numbers nor part of a template
TEMPLATE_SHARE = 0.9  # of a domain's inputs, that have each word of its template
MANY = 9  # from so many, inputs that are shorter, or differ in a word or two, are copies too
Question = tuple[str, str | None]  # an input and its expected answer
_Message = tuple[frozenset[str], str | None]  # the words that are left of an input, and its expected answer


def with_copies_joined(clusters: Mapping[str, str], domains: Iterable[Iterable[Question]]) -> dict[str, str]:
    """The cluster of each input, once the clusters of copies are one. That keeps the first of their names."""
    leaders = {name: name for name in clusters.values()}

    def leader(name: str) -> str:
        while leaders[name] != name:
            name = leaders[name]
        return name

    for questions in domains:
        for inputs in _copies(set(questions)):
            names = {leader(clusters[text]) for text in inputs}
            leaders |= dict.fromkeys(names, min(names))
    return {text: leader(name) for text, name in clusters.items()}


def is_number(word: str) -> bool:
    return any(map(str.isdigit, word))


def _copies(questions: set[Question]) -> Iterator[list[str]]:
    """Groups of one domain's inputs."""
    words = {text: words_of(text) for text, _ in questions}
    template = template_words(words.values(), TEMPLATE_SHARE)
    in_order: dict[tuple[tuple[str, ...], str | None], list[str]] = defaultdict(list)
    short: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    messages: dict[_Message, list[str]] = defaultdict(list)
    for text, expected in questions:
        kept = tuple(filterfalse(is_number, words[text]))
        details = sum(are_numbers for are_numbers, _ in groupby(words[text], is_number))  # a date and a time are one
        telling = frozenset(kept) - template
        if details > MOST_DETAILS * (len(kept) + details):
            continue
        if len(telling) >= LEAST_TELLING:
            in_order[kept, expected].append(text)
            messages[telling, expected].append(text)
        elif len(telling) > 1 and expected is not None:
            short[kept, expected].append(text)
    yield from in_order.values()
    yield from (inputs for inputs in short.values() if len(inputs) >= MANY)
    yield from (inputs for inputs in _alike(messages) if len(inputs) >= MANY)


def _alike(messages: Mapping[_Message, list[str]]) -> Iterable[list[str]]:
    """Groups of inputs whose words are nearly those of the group's first. Words that no other has are passed over."""
    holders = Counter(word for (words, _), inputs in messages.items() for word in words for _ in inputs)
    groups: dict[_Message, list[str]] = defaultdict(list)
    firsts: dict[tuple[str, str | None], list[frozenset[str]]] = defaultdict(list)  # by a rare word and the answer
    for (all_words, expected), inputs in sorted(messages.items(), key=lambda item: min(item[1])):
        words = frozenset(word for word in all_words if holders[word] > 1)
        if len(words) < (1 - MOST_DETAILS) * len(all_words):
            continue
        # Two sets that are this alike must share one of their rarest words.
        count = len(words) - math.floor(SIMILARITY * len(words)) + 1
        rarest = sorted(words, key=lambda word: (holders[word], word))[:count]
        others = (other for word in rarest for other in firsts[word, expected])
        first = next(
            (other for other in others if len(words & other) >= SIMILARITY * max(len(words), len(other))), None
        )
        if first is None:
            first = words
            for word in rarest:
                firsts[word, expected].append(words)
        groups[first, expected] += inputs
    return groups.values()
