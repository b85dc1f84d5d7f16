"""What the repository's ledger holds. Add fields, never kinds: older releases share it, and could not read those."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from hyperagents.spec.events import BaseEvent
from hyperagents.spec.scores import Pair, SequentialTest


class SealedUsed(BaseEvent):
    """A finalist is about to be tested on sealed tasks.

    Written before the verdict's first job, so that abandoning a run does not undo the use.
    """

    event: Literal["sealed_used"] = "sealed_used"
    run_id: str
    baseline: str
    finalist: str
    clusters: list[str]
    conditions: dict[str, str]  # results are pooled only where these are the same
    targets: list[str] = Field(default_factory=list)
    baseline_text: str | None = None  # a digest that leaves out the files' names
    alpha: float | None = None
    level: float | None = None
    continues: str | None = None  # the first run of the sequential test that it goes on with


class SealedScored(BaseEvent):
    """A verdict's results, kept so that a later test of the same finalist can use them.

    A sequential test's are not in `pairs`: it stops when they look good, so no test of fixed size may pool them.
    """

    event: Literal["sealed_scored"] = "sealed_scored"
    run_id: str
    pairs: list[Pair]
    test: SequentialTest | None = None
    passed: bool = False


Decided = Literal["accepted", "rejected", "reverted", "noted", "opened"]  # `opened`: its sealed tasks were shown


class Reviewed(BaseEvent):
    """What the user did with a run's result."""

    event: Literal["reviewed"] = "reviewed"
    run_id: str
    decision: Decided
    targets: list[str]
    variant: str | None
    summary: str = ""
    note: str = ""
    commit: str | None = None
    unproven: bool = False  # it was accepted without having passed
    pull_request: str | None = None  # the address of one that was opened for it


class Learned(BaseEvent):
    """What a search tried, and the proposer's notes, for later runs on the same targets.

    Written when a search ends, before any sealed task is run, so it can hold nothing of them.
    """

    event: Literal["learned"] = "learned"
    run_id: str
    targets: list[str]
    tried: list[str]
    memory: str


LedgerEvent = Annotated[SealedUsed | SealedScored | Learned | Reviewed, Field(discriminator="event")]
