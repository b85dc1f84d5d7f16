"""What an operator may learn for itself. All of it is about `learn` tasks: no other task can be named here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from hyperagents.proposing.request import ScoredExample
from hyperagents.spec.archive import Entry
from hyperagents.spec.cost import Cost
from hyperagents.spec.variant import Variant


@dataclass(frozen=True)
class PastVariant:
    entry: Entry
    diff: str  # from the baseline
    results: list[ScoredExample]


class Lab(Protocol):
    runs_left: int
    cost: Cost  # of its trials so far

    def entries(self) -> list[Entry]:
        """The run's archive so far."""

    def past(self, generation: int) -> PastVariant:
        """Raises `Refused` if there is no such generation."""

    def run(self, variant: Variant, ids: Sequence[str], count: int) -> list[ScoredExample]:
        """Run the tasks with these ids or, with none, so many: first the failures that the proposer was shown.

        It is paid from the run's cap. Raises `Refused` for a task that is not a `learn` task, if too few runs are left,
        or if the variant gets no score.
        """

    def rerun(self, variant: Variant, examples: Sequence[ScoredExample]) -> list[ScoredExample]:
        """As `run`, on the tasks of some of the proposer's examples."""
