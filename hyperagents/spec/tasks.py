"""Tasks, and how they are split. A change here is a change of the journal format."""

from __future__ import annotations

import json
import re
from typing import Any, Literal

from pydantic import Field

from hyperagents.spec.records import Record
from hyperagents.spec.variant import digest_of

Role = Literal["learn", "select", "sealed"]
GROWN_FROM = "grown_from"  # the key under which a task names the one that it was grown from
MODEL_LABELLED = {"labelled_by": "model"}  # in a task whose label a model wrote


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def listing(variables: dict[str, Any]) -> str:
    """The input of a task that has only variables: the one value, or a line for each."""
    if len(variables) == 1:
        return as_text(*variables.values())
    return "\n".join(f"{name}: {as_text(value)}" for name, value in variables.items())


def task_input(data: dict[str, Any]) -> str:
    """What a task asks. A task with no `input` asks whatever its other keys say."""
    if data.get("input") not in (None, ""):
        return as_text(data["input"])
    bookkeeping = ("question_id", "split", "must_pass")
    return as_text({key: value for key, value in sorted(data.items()) if key not in bookkeeping})


def expected_of(data: dict[str, Any]) -> str | None:
    return None if data.get("expected") is None else as_text(data["expected"])


def origin_of(data: dict[str, Any]) -> str:
    """What a task that was grown from this one calls it. Ids would not do, since they repeat."""
    return digest_of(re.findall(r"\w+", task_input(data).casefold()))[:16]


class Task(Record):
    """One of the user's tasks, with the names that it is tracked by."""

    key: str  # from the content, because ids repeat between splits
    cluster: str  # shared by near-duplicates, in any domain
    data: dict[str, Any]  # as the user wrote it

    @property
    def id(self) -> str:
        return str(self.data["question_id"]).strip()

    @property
    def input(self) -> str:
        return task_input(self.data)

    @property
    def expected(self) -> str | None:
        return expected_of(self.data)


class PastTask(Record):
    """A task as an earlier run had it."""

    id: str
    input: str
    expected: str | None
    cluster: str
    seen: bool  # whether that run's search could see it


class Splits(Record):
    """One domain's tasks by role. `learn` and `select` may overlap; `sealed` and `gates` overlap nothing."""

    learn: list[Task] = Field(default_factory=list)
    select: list[Task] = Field(default_factory=list)
    sealed: list[Task] = Field(default_factory=list)
    gates: list[Task] = Field(default_factory=list)

    @property
    def deciding(self) -> list[Task]:
        """The tasks of the verdict: the sealed ones or, failing that, the known ones."""
        return self.sealed or self.select

    @property
    def by_key(self) -> dict[str, Task]:
        return {task.key: task for task in (*self.learn, *self.select, *self.sealed, *self.gates)}
