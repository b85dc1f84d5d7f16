"""The plan that searches for nothing: its one finalist is an earlier run's, or a mix of hunks that the user chose."""

from __future__ import annotations

from random import Random

from hyperagents.spec.events import BaseEvent, Proposed, SearchEnded
from hyperagents.spec.jobs import COMBINE
from hyperagents.spec.plan import Signal, Step


class FixedCandidate:
    """A plan that proposes one given variant, and names it the finalist at once."""

    def __init__(self, variant: str, confirms: str | None) -> None:
        summary = f"the finalist of the run {confirms}" if confirms else "the hunks that you chose"
        self._steps: list[Step] = [
            Proposed(generation=1, parent=0, variant=variant, operator=COMBINE, summary=summary),
            SearchEnded(cause="generations", reason=f"there was nothing to test but {summary}", finalists=[1]),
            Signal.DONE,
        ]

    def ask(self, rng: Random) -> Step:
        return self._steps[0]

    def tell(self, event: BaseEvent) -> None:
        if type(event) is type(self._steps[0]):
            del self._steps[0]
