"""Text that a variant must not copy from the tasks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from hyperagents.errors import Refused
from hyperagents.evaluation.clusters import words_of
from hyperagents.records import Splits, Task, as_text

SHORTEST, LONGEST = 4, 8  # a text of this many words is protected whole; a longer one, by every span of the longest
_BOILERPLATE = 3  # a span in this many different tasks belongs to none of them
_IDENTIFIER = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?<![\d.])\d{5,}|\b\d{3}[ -]\d{3,4}[ -]\d{4}\b")
_Span = tuple[str, ...]


class Leaks:
    """A refusal never quotes the text, since it is shown to the proposer."""

    def __init__(self, baseline: str, splits: Mapping[str, Splits]) -> None:
        unsealed = [task for own in splits.values() if not own.sealed for task in (*own.learn, *own.select)]
        learn = [task for own in splits.values() if own.sealed for task in own.learn]
        every = [task for own in splits.values() for task in own.by_key.values()]
        shown = set(_spans_in(baseline))
        self._known = _own_spans(unsealed) - shown
        self._held_out = _own_spans(every) - shown
        for text in (text for task in learn for text in _texts(task)):
            self._held_out.difference_update(_spans_in(text))
        self._answers = {answer for answer in _lone_answers(unsealed) if not _holds(words_of(baseline), answer)}
        content = (
            as_text([v for k, v in task.data.items() if k != "question_id"]).replace("\\n", " ") for task in every
        )
        self._identifiers = {found for text in content for found in _identifiers(text)} - _identifiers(baseline)

    def check(self, text: str) -> None:
        if self._identifiers & _identifiers(text):
            raise Refused("it copies an address or a long number from a task")
        spans, words = set(_spans_in(text)), words_of(text)
        if self._known & spans or any(_holds(words, answer) for answer in self._answers):
            raise Refused("it copies a task or its answer, and there are too few tasks to test it on others")
        if self._held_out & spans:
            raise Refused("it copies text from a task that is held out for testing")


def _texts(task: Task) -> list[str]:
    return [task.input, task.expected or ""]


def _identifiers(text: str) -> set[str]:
    return {found.casefold() for found in _IDENTIFIER.findall(text) if not re.fullmatch(r"\d0+", found)}


def _spans_in(text: str, sizes: Iterable[int] = range(SHORTEST, LONGEST + 1)) -> Iterator[_Span]:
    words = words_of(text)
    return (words[start : start + size] for size in sizes for start in range(len(words) - size + 1))


def _own_spans(tasks: Iterable[Task]) -> set[_Span]:
    holders: dict[_Span, set[str]] = defaultdict(set)
    for task in tasks:
        for text in _texts(task):
            if (size := min(LONGEST, len(words_of(text)))) >= SHORTEST:
                for span in _spans_in(text, [size]):
                    holders[span].add(task.cluster)
    return {span for span, clusters in holders.items() if len(clusters) < _BOILERPLATE}


def _lone_answers(tasks: Iterable[Task]) -> set[_Span]:
    """Short answers that only one task has. One that tasks share is a label, and "no" or "4" could be anything."""
    holders: dict[_Span, set[str]] = defaultdict(set)
    for task in tasks:
        answer = (task.expected or "").strip()
        if len(answer) >= 4 or (len(answer) >= 2 and answer.isdecimal()):
            holders[words_of(answer)].add(task.cluster)
    return {answer for answer, clusters in holders.items() if len(clusters) == 1 and 0 < len(answer) < SHORTEST}


def _holds(words: _Span, span: _Span) -> bool:
    return f" {' '.join(span)} " in f" {' '.join(words)} "
