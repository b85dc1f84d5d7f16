"""How many task runs a search may take."""

from __future__ import annotations

from pydantic import Field

from hyperagents.spec.records import Record


class Estimate(Record):
    """In task runs."""

    baseline: int
    proposal: int  # one that goes on to a full evaluation
    verdict: int
    most: int | None  # none where only a cap in dollars bounds it
    evaluates_whole_proposals: bool = Field(default=True, exclude=True)  # as the strategy says of itself

    @property
    def least(self) -> int:
        return self.baseline + self.proposal + self.verdict
