"""How many task runs a search may take."""

from __future__ import annotations

from pydantic import Field

from hyperagents.spec.records import Record


class Estimate(Record):
    """The size of each part of a run, in task runs."""

    baseline: int
    proposal: int  # one that goes on to a full evaluation
    verdict: int  # the least that is kept back for it
    most: int | None  # none where only a cap in dollars bounds it
    least: int = Field(exclude=True, default=0)  # for the smallest search that could reach a verdict
    evaluates_whole_proposals: bool = Field(default=True, exclude=True)  # as the strategy says of itself
