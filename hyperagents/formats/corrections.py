"""A domain's "corrections": what the user has decided about single tasks, kept apart from the files that hold them."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from hyperagents.formats.evals import plain_key
from hyperagents.formats.fields import is_answer_name
from hyperagents.formats.files import read_json
from hyperagents.spec.config import Section, parse_section
from hyperagents.spec.variant import digest_of


class Correction(Section):
    question_id: str  # for a reader. The task is found by its key.
    decision: Literal["approved", "corrected", "dropped"]
    expected: Any = None  # of one that is corrected


class Corrections(Section):
    version: Literal[1] = 1
    tasks: dict[str, Correction] = Field(default_factory=dict)  # by `key_of` the task, so an edited task loses its own

    @classmethod
    def read(cls, root: Path, name: str | None) -> Corrections:
        return parse_section(cls, read_json(root / name, name), name) if name else cls()

    def applied(self, tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not self.tasks:
            return tasks
        decided = ((task, self.tasks.get(key_of(task))) for task in tasks)
        return [corrected(task, each) for task, each in decided if not (each and each.decision == "dropped")]


def key_of(task: dict[str, Any]) -> str:
    return digest_of(task)[:16]


def corrected(task: dict[str, Any], correction: Correction | None) -> dict[str, Any]:
    """A script may read the answer from the key that its file has it under, such as "label"."""
    if not correction or correction.decision != "corrected":
        return task
    keys = [key for key in task if is_answer_name(plain_key(key)) and task[key] == task.get("expected")]
    return task | dict.fromkeys([*keys, "expected"], correction.expected)
