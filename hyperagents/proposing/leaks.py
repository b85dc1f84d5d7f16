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

# In words. A text between these lengths is protected whole; a longer one, by every span of the longest.
SHORTEST = 4
LONGEST = 8
_BOILERPLATE = 3  # a span in this many different tasks belongs to none of them
_IDENTIFIER = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?<![\d.])\d{5,}|\b\d{3}[ -]\d{3,4}[ -]\d{4}\b")
_ANSWER_KEYS = ("expected", "answer")
_Span = tuple[str, ...]


class Leaks:
    """Knows the tasks' telling words, and refuses a text that copies them.

    A refusal never quotes the text, since it is shown to the proposer.
    """

    def __init__(self, baseline: str, splits: Mapping[str, Splits], spare: Mapping[str, list[Task]]) -> None:
        """`spare` has the `select` tasks that the proposer may be shown."""
        all_tasks: list[Task] = []
        learn: list[Task] = []  # of domains with sealed tasks. These may be copied, since others test the copy.
        unsealed: list[Task] = []  # of domains with none
        answers: set[_Span] = set()
        for name, domain_splits in splits.items():
            all_tasks += domain_splits.by_key.values()
            if domain_splits.sealed:
                learn += domain_splits.learn + spare.get(name, [])
            else:
                unsealed += [*domain_splits.learn, *domain_splits.select]
                answers |= _lone_answers(domain_splits.select)
        baseline_spans = set(_spans_in(baseline))
        self._known = _telling_spans(unsealed) - baseline_spans
        self._held_out = _telling_spans(all_tasks) - baseline_spans
        for task in learn:
            for text in _texts(task):
                self._held_out.difference_update(_spans_in(text))
        self._openings = {span[:SHORTEST] for span in self._known | self._held_out}
        self._answers = {answer for answer in answers if not _holds(words_of(baseline), answer)}
        self._rows = [row for row in _table_rows(unsealed) if not _has_row(baseline, row)]
        self._identifiers = _identifiers_in_tasks(all_tasks) - _identifiers(baseline)

    def check(self, text: str) -> None:
        """Raise `Refused` if the text copies something from a task that it may not."""
        lines = [_read_line(line) for line in text.split("\n")]
        if any(not self._identifiers.isdisjoint(identifiers) for _, identifiers in lines):
            raise Refused("it copies an address or a long number from a task")
        words = tuple(chain.from_iterable(line_words for line_words, _ in lines))
        # Spans are built only where the first words of a protected one stand.
        openings = zip(*(words[offset:] for offset in range(SHORTEST)), strict=False)
        starts = compress(count(), map(self._openings.__contains__, openings))
        spans = {words[start : start + size] for start in starts for size in range(SHORTEST, LONGEST + 1)}
        answered = any(_holds(words, answer) for answer in self._answers)
        if self._known & spans or answered or any(_has_row(text, row) for row in self._rows):
            raise Refused("it copies a task or its answer, and there are too few tasks to test it on others")
        if self._held_out & spans:
            raise Refused("it copies text from a task that is held out for testing")


@lru_cache(maxsize=20_000)
def _read_line(line: str) -> tuple[_Span, set[str]]:
    """A line's words and identifiers. They are cached, since a run's variants share most of their lines."""
    return words_of(line), _identifiers(line)


def _leaves(value: object) -> list[str]:
    """Every string and number in a JSON value, as text."""
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [] if value is None or isinstance(value, bool) else [str(value)]


def _inputs(task: Task) -> list[str]:
    """The texts that a task asks with. One with no `input` asks whatever its other keys say."""
    others = [value for key, value in task.data.items() if key not in (*_ANSWER_KEYS, "question_id", "split")]
    return _leaves(task.data.get("input") or others)


def _answers(task: Task) -> list[str]:
    return _leaves([task.data.get(key) for key in _ANSWER_KEYS])


def _texts(task: Task) -> list[str]:
    return _inputs(task) + _answers(task)


def _identifiers(text: str) -> set[str]:
    """The email addresses, telephone numbers and long numbers in a text. A round number is not one."""
    return {match.casefold() for match in _IDENTIFIER.findall(text) if not re.fullmatch(r"\d0+", match)}


def _identifiers_in_tasks(tasks: Iterable[Task]) -> set[str]:
    identifiers: set[str] = set()
    for task in tasks:
        values = [value for key, value in task.data.items() if key != "question_id"]
        for text in _leaves(values):
            identifiers |= _identifiers(text)
    return identifiers


def _spans_in(text: str, sizes: Iterable[int] = range(SHORTEST, LONGEST + 1)) -> Iterator[_Span]:
    """Every run of consecutive words of these lengths."""
    words = words_of(text)
    return (words[start : start + size] for size in sizes for start in range(len(words) - size + 1))


def _telling_spans(tasks: Iterable[Task]) -> set[_Span]:
    """The spans that belong to one task or to a few, and not to a template that many share."""
    holders: dict[_Span, set[str]] = defaultdict(set)
    for task in tasks:
        for text in _texts(task):
            size = min(LONGEST, len(words_of(text)))
            if size >= SHORTEST:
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
    rows: set[tuple[_Span, _Span]] = set()
    for task in tasks:
        rows |= {(words_of(text), words_of(answer)) for text in _inputs(task) for answer in _answers(task)}
    return {(text, answer) for text, answer in rows if 0 < len(text) < SHORTEST and answer and not _holds(answer, text)}


def _has_row(text: str, row: tuple[_Span, _Span]) -> bool:
    """Whether the answer is on a line with the input, or on the next."""
    question, answer = row
    lines = [words for words in map(words_of, text.splitlines()) if words]
    with_next = zip(lines, [*lines[1:], ()], strict=True)
    return any(_holds(line, question) and _holds(line + next_line, answer) for line, next_line in with_next)


def _holds(words: _Span, span: _Span) -> bool:
    """Whether `span` stands in `words`, unbroken."""
    return f" {' '.join(span)} " in f" {' '.join(words)} "
