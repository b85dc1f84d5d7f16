"""What runs in a trial, and what a comparison is made of."""

from __future__ import annotations

from typing import Literal

from hyperagents.spec.config import Effort
from hyperagents.spec.records import Record

# How an agent is given a task: as the whole session, or by a parent. Or else the parent, or Explore, does without it.
Dispatch = Literal["direct", "delegated", "inline", "explore"]


class Cell(Record):
    """What runs: a variant, and how it is run. An unset model or effort is the domain's own."""

    variant: str
    model: str | None = None
    effort: Effort | None = None
    dispatch: Dispatch | None = None
    vote: str | None = None  # how an ensemble's members chose its answers
    copy_number: int | None = None  # tells apart cells that are otherwise the same

    @property
    def key(self) -> str:
        """The name that the cell's results are kept under. For a cell that is only a variant, that variant."""
        return " ".join(str(value) for _, value in self if value is not None)


class Entrant(Record):
    """A cell in a comparison, with the names that it is shown by."""

    name: str
    version: str
    model: str | None
    effort: Effort | None
    cell: Cell
    section_tokens: int | None = None  # about how long the section is that this version goes without


class Matrix(Record):
    """What a comparison runs. The first entrant is the incumbent."""

    entrants: list[Entrant]
    tasks: dict[str, list[str]]
    repeats: int
    evidence: str  # whether the tasks are sealed or known

    @property
    def task_runs(self) -> int:
        return len(self.entrants) * self.repeats * sum(map(len, self.tasks.values()))

    def named(self, name: str) -> Entrant:
        return next(entrant for entrant in self.entrants if entrant.name == name)


class Choice(Record):
    """What a comparison decided: the cell to use, and why."""

    outcome: Literal["adopt", "keep", "inconclusive"]
    cell: str
    reasons: list[str]
