"""What code that is not trusted must not see: the answers in a task, and the files that hold answers."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.formats.evals import ANSWERS, CRITERIA
from hyperagents.formats.fields import OUTPUTS
from hyperagents.spec.tasks import GROWN_FROM, Task, as_text
from hyperagents.store.snapshot import is_plain_file
from hyperagents.util import limits

_ANSWER_KEYS = {*ANSWERS, *OUTPUTS, *CRITERIA, "outcome", "verify", "test", "test_list", "labels", "split", GROWN_FROM}
_ANSWER_WORDS = re.compile(r"expect|answer(?!_?(choices|options))|gold|solution|truth|correct|rubric", re.IGNORECASE)
_QUESTION_KEYS = ("question_id", "input")
_SAME_AS_ANSWER = 0.9  # a key that has the answer in this share of the tasks is the answer
_SAMPLE = 20  # tasks that are looked for in each file
_TELLING_CHARS = 8


@dataclass(frozen=True)
class TaskFilter:
    """Takes the answers out of a domain's tasks."""

    keys: Collection[str] = ()  # those that are kept

    @classmethod
    def of(cls, tasks: Sequence[Task], chosen: Sequence[str] | None) -> TaskFilter:
        """`chosen` are the user's own keys. All tasks lose the same ones, or a gap would give the answer away."""
        if chosen is not None:
            return cls(["question_id", *chosen])
        keys = dict.fromkeys(key for task in tasks for key in task.data)
        return cls([key for key in keys if key in _QUESTION_KEYS or not _is_answer(key, tasks)])

    def shown(self, task: Task) -> Task:
        data = {key: task.data[key] for key in task.data if key in self.keys}
        asked = {key: value if key in _QUESTION_KEYS else _without_answers(value) for key, value in data.items()}
        return task.model_copy(update={"data": asked})


def _is_answer(key: str, tasks: Sequence[Task]) -> bool:
    if key.lower() in _ANSWER_KEYS or _ANSWER_WORDS.search(key):
        return True
    having = [task for task in tasks if key in task.data]
    return sum(as_text(task.data[key]) == task.expected for task in having) >= _SAME_AS_ANSWER * len(having)


def _without_answers(value: Any) -> Any:
    """An object, such as a task's "metadata", less any key that names an answer."""
    if not isinstance(value, Mapping):
        return value
    kept = (key for key in value if key not in ANSWERS and not _ANSWER_WORDS.search(key))
    return {key: _without_answers(value[key]) for key in kept}


def copies_of_tasks(root: Path, files: Iterable[str], task_lists: Iterable[Sequence[Task]]) -> list[str]:
    """Those of the files that hold most of some list's tasks: an export, an old log, or the answers by id."""
    samples = [[_marks(task) for task in tasks[:_SAMPLE]] for tasks in task_lists if len(tasks) >= _SAMPLE // 4]
    copies = []
    for name in files:
        if is_plain_file(root / name) and (root / name).stat().st_size <= limits.TABLE_BYTES:
            data = (root / name).read_bytes()
            if any(2 * sum(_has(data, marks) for marks in sample) > len(sample) for sample in samples):
                copies.append(name)
    return copies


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
