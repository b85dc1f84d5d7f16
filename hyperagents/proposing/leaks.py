"""Text that a variant must not copy from the tasks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, compress, count

from hyperagents.errors import Refused
from hyperagents.evaluation.clusters import words_of
from hyperagents.spec.tasks import Splits, Task

SHORTEST, LONGEST = 4, 8  # a text of this many words is protected whole; a longer one, by every span of the longest
_BOILERPLATE = 3  # a span in this many different tasks belongs to none of them
_IDENTIFIER = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?<![\d.])\d{5,}|\b\d{3}[ -]\d{3,4}[ -]\d{4}\b")
_ANSWER_KEYS = ("expected", "answer")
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
        self._openings = {span[:SHORTEST] for span in self._known | self._held_out}
        answers = (answer for own in splits.values() if not own.sealed for answer in _lone_answers(own.select))
        self._answers = {answer for answer in answers if not _holds(words_of(baseline), answer)}
        self._rows = [row for row in _table_rows(unsealed) if not _has_row(baseline, row)]
        content = (
            text
            for task in every
            for key, value in task.data.items()
            if key != "question_id"
            for text in _leaves(value)
        )
        self._identifiers = {found for text in content for found in _identifiers(text)} - _identifiers(baseline)

    def check(self, text: str) -> None:
        lines = [_read_line(line) for line in text.split("\n")]
        if any(not self._identifiers.isdisjoint(found) for _, found in lines):
            raise Refused("it copies an address or a long number from a task")
        words = tuple(chain.from_iterable(own for own, _ in lines))
        openings = zip(*(words[n:] for n in range(SHORTEST)), strict=False)
        starts = compress(count(), map(self._openings.__contains__, openings))
        spans = {words[start : start + size] for start in starts for size in range(SHORTEST, LONGEST + 1)}
        answered = any(_holds(words, answer) for answer in self._answers)
        if self._known & spans or answered or any(_has_row(text, row) for row in self._rows):
            raise Refused("it copies a task or its answer, and there are too few tasks to test it on others")
        if self._held_out & spans:
            raise Refused("it copies text from a task that is held out for testing")


@lru_cache(maxsize=20_000)
def _read_line(line: str) -> tuple[_Span, set[str]]:
    """A run's variants share most of their lines."""
    return words_of(line), _identifiers(line)


def _leaves(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [] if value is None or isinstance(value, bool) else [str(value)]


def _inputs(task: Task) -> list[str]:
    """A task with no `input` asks whatever its other keys say."""
    others = [value for key, value in task.data.items() if key not in (*_ANSWER_KEYS, "question_id", "split")]
    return _leaves(task.data.get("input") or others)


def _answers(task: Task) -> list[str]:
    return _leaves([task.data.get(key) for key in _ANSWER_KEYS])


def _texts(task: Task) -> list[str]:
    return _inputs(task) + _answers(task)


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
    """One domain's short answers. Where tasks share answers they are all labels, and "no" or "4" could be anything."""
    holders: dict[_Span, set[str]] = defaultdict(set)
    for task in tasks:
        for answer in map(str.strip, _answers(task)):
            if len(answer) >= 4 or (len(answer) >= 2 and (answer.isdecimal() or not answer.isascii())):
                holders[words_of(answer)].add(task.cluster)
    if 3 * sum(len(clusters) > 1 for clusters in holders.values()) >= len(holders):
        return set()
    return {answer for answer, clusters in holders.items() if len(clusters) == 1 and 0 < len(answer) < SHORTEST}


def _table_rows(tasks: Iterable[Task]) -> set[tuple[_Span, _Span]]:
    """Inputs that are too short to protect alone, each with its answer."""
    rows = {(words_of(text), words_of(answer)) for task in tasks for text in _inputs(task) for answer in _answers(task)}
    return {(text, answer) for text, answer in rows if 0 < len(text) < SHORTEST and answer and not _holds(answer, text)}


def _has_row(text: str, row: tuple[_Span, _Span]) -> bool:
    """Whether the answer is on a line with the input, or on the next."""
    lines = [words for line in text.splitlines() if (words := words_of(line))]
    near = (a + b for a, b in zip(lines, [*lines[1:], ()], strict=True) if _holds(a, row[0]))
    return any(_holds(words, row[1]) for words in near)


def _holds(words: _Span, span: _Span) -> bool:
    return f" {' '.join(span)} " in f" {' '.join(words)} "
