"""A proposal's first blocks, in a pooled search. They keep a hunk that wrecks the prompt out of every later mix."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from hyperagents.evaluation.tracker import TrialRequest
from hyperagents.search.pooled.pool import Mix
from hyperagents.spec.scores import Outcome

WRECKED_ODDS = 0.08  # before any result
WRECK = math.exp(-4)  # what a wreck does to the odds of passing a task
CLEARED = 0.12  # the test stops when the odds of a wreck fall to this
CONDEMNED = 6.0  # or rise to this
MAX_BLOCKS = 3
WIN = 0.75  # a score this far above what the parent would get, which a wreck does not give


@dataclass
class Staging:
    """A sequential test of "wrecked" against "about as good as its parent".

    It is Wald's sequential probability ratio test, started from prior odds and cut short after `MAX_BLOCKS`.
    """

    mix: Mix
    parent: Mix
    prompted_by: list[int]
    requests: list[TrialRequest] = field(default_factory=list)
    results: list[tuple[str, Mapping[str, Outcome]]] = field(default_factory=list)
    blocks: int = 0
    _surplus: float = 0.0  # its scores, less those expected of its parent
    _has_won: bool = False
    _log_odds: float = math.log(WRECKED_ODDS)

    def weigh(self, score: float, expected: float) -> None:
        """Add one result's log likelihood ratio. `expected` is what the parent would score on that task."""
        self._surplus += score - expected
        self._has_won = self._has_won or score - expected >= WIN
        usual = min(max(expected, 0.02), 0.95)
        wrecked = max(usual * WRECK / (usual * WRECK + 1 - usual), 0.02)
        self._log_odds += score * math.log(wrecked / usual) + (1 - score) * math.log((1 - wrecked) / (1 - usual))

    @property
    def undecided(self) -> bool:
        """Whether another block should be run."""
        return not self.blocks or (self.blocks < MAX_BLOCKS and CLEARED < math.exp(min(self._log_odds, 9)) < CONDEMNED)

    @property
    def wrecked(self) -> bool:
        """Whether the proposal is taken for a wreck. One that loses some tasks and wins others is not."""
        return self._log_odds > 0 and self._surplus < 0 and not self._has_won
