"""A comparison's results. They are stored whole, so that showing a comparison replays none of it."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field

from hyperagents.spec.cells import Entrant
from hyperagents.spec.config import Effort
from hyperagents.spec.records import Record
from hyperagents.spec.scores import Gain


class Preference(Record):
    """The share of pairs in which judges preferred a cell to the incumbent, with a 95% interval."""

    mean: float
    low: float
    high: float


class PlannedCell(Record):
    """A cell as it is shown before it has results."""

    name: str
    version: str
    model: str | None
    effort: Effort | None
    fitness: float | None = None
    section_tokens: int | None = None  # about how long the section is that it goes without

    @classmethod
    def of(cls, entrant: Entrant, **figures: object) -> Self:
        return cls.model_validate(entrant.model_dump(exclude={"cell"}) | figures)


class CellFigures(PlannedCell):
    """One cell's results."""

    domains: dict[str, float] = Field(default_factory=dict)
    split: str | None = None
    tasks: int = 0
    measures: dict[str, dict[str, float]] = Field(default_factory=dict)
    confusion: dict[str, dict[str, dict[str, int]]] = Field(default_factory=dict)
    gain: Gain | None = None  # over the incumbent
    kinds: dict[str, float] = Field(default_factory=dict)  # the mean score on each kind of task
    preferred: Preference | None = None
    usd: float | None = None  # for one task, as are the next two
    tokens: float | None = None
    seconds: float | None = None


class Agreement(Record):
    """The share of verdicts on which two judges agree, and on which a judge agrees with the user's label."""

    judges: float | None = None
    labels: float | None = None


class IdleAssertion(Record):
    """An assertion that passes, or fails, in every run of every cell. It tells no cells apart."""

    domain: str
    question_id: str
    text: str
    always: Literal["passes", "fails"]


class Figures(Record):
    """All the results of a comparison."""

    cells: list[CellFigures]
    judges: int | None = None
    level: float | None = None
    agreement: Agreement = Agreement()
    idle_assertions: list[IdleAssertion] = Field(default_factory=list)
    regressions: list[str] = Field(default_factory=list)
