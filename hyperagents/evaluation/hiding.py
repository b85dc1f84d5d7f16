"""What code that is not trusted must not see: the answers in a task, and the files that hold answers."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from hyperagents.formats.evals import ANSWERS, CRITERIA
from hyperagents.formats.fields import OUTPUTS
from hyperagents.spec.tasks import GROWN_FROM, Task, as_text
from hyperagents.store.snapshot import is_plain_file
from hyperagents.util import limits

_ANSWER_KEYS = {*ANSWERS, *OUTPUTS, *CRITERIA, "outcome", "verify", "test", "test_list", "labels", "split", GROWN_FROM}
_ANSWER_WORDS = re.compile(
    r"expect|answer(?!_?(choices|options))|gold|(?<!re)solution|truth|correct|rubric", re.IGNORECASE
)
_QUESTION_KEYS = ("question_id", "input")
_SAME_AS_ANSWER = 0.9  # a key that has the answer in this share of the tasks is the answer
_SAMPLE = 20  # tasks that are looked for in each file
_TELLING_CHARS = 8


Place = tuple[str, ...]  # the keys that lead to a value in a task. A list's items have the list's place.


@dataclass(frozen=True)
class TaskFilter:
    """Takes the answers out of a domain's tasks."""

    withheld: Collection[Place] = ()

    @classmethod
    def of(cls, tasks: Sequence[Task], chosen: Sequence[str] | None) -> TaskFilter:
        """`chosen` are the user's own keys. All tasks lose the same ones, or a gap would give the answer away."""
        if chosen is not None:
            return cls({(key,) for task in tasks for key in task.data if key not in ("question_id", *chosen)})
        are_answers: dict[Place, list[bool]] = defaultdict(list)
        for task in tasks:
            for place, value in _values_in({key: task.data[key] for key in task.data if key not in _QUESTION_KEYS}):
                are_answers[place].append(as_text(value) == task.expected)
        return cls(
            {place for place in are_answers if _names_answer(place) or fmean(are_answers[place]) >= _SAME_AS_ANSWER}
        )

    def shown(self, task: Task) -> Task:
        return task.model_copy(update={"data": self._without_answers(task.data, ())})

    def _without_answers(self, value: Any, place: Place) -> Any:
        if isinstance(value, list):
            return [self._without_answers(item, place) for item in value]
        if not isinstance(value, Mapping):
            return value
        kept = (key for key in value if (*place, key) not in self.withheld)
        return {key: self._without_answers(value[key], (*place, key)) for key in kept}


def _values_in(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _values_in(item, place)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield (*place, key), inner
            yield from _values_in(inner, (*place, key))


def _names_answer(place: Place) -> bool:
    key = place[-1]
    return key.lower() in (_ANSWER_KEYS if len(place) == 1 else ANSWERS) or bool(_ANSWER_WORDS.search(key))


def copies_of_tasks(root: Path, files: Iterable[str], task_lists: Iterable[Sequence[Task]]) -> list[str]:
    """Those of the files that hold most of some list's tasks: an export, an old log, or the answers by id."""
    samples = [_telling_marks(tasks[:_SAMPLE]) for tasks in task_lists if len(tasks) >= _SAMPLE // 4]
    copies = []
    for name in files:
        if is_plain_file(root / name) and (root / name).stat().st_size <= limits.TABLE_BYTES:
            data = (root / name).read_bytes()
            if any(2 * sum(_has(data, marks) for marks in sample) > len(sample) for sample in samples):
                copies.append(name)
    return copies


def _telling_marks(tasks: Sequence[Task]) -> list[list[list[str]]]:
    """Each task's marks, less those that most of them share, such as the name of a key."""
    marks = list(map(_marks, tasks))
    tasks_with = Counter(mark for of_task in marks for mark in set(map(tuple, of_task)))
    return [[mark for mark in of_task if 2 * tasks_with[tuple(mark)] <= len(tasks)] for of_task in marks]


def _marks(task: Task) -> list[list[str]]:
    """The ways in which a file may show that it has this task. In each, it has all of the texts."""
    question = max(re.split(r'[\n"\\]|: ', task.input), key=len)
    answer = max(re.split(r'[\n"\\]', task.expected or ""), key=len)
    marks = []
    if len(question) >= _TELLING_CHARS:
        marks += [[question, answer], [json.dumps(question)[1:-1], json.dumps(answer)[1:-1]]]
    if answer and len(task.id + answer) >= _TELLING_CHARS and not task.id.isdigit():
        marks.append([task.id, answer])
    return marks


def _has(data: bytes, marks: list[list[str]]) -> bool:
    return any(all(text.encode("utf-8", "replace") in data for text in texts) for texts in marks)
