"""The `pooled` strategy, as the registry offers it."""

from __future__ import annotations

from dataclasses import replace
from random import Random

from hyperagents.search.generational import Generational
from hyperagents.search.kind import SearchEstimate, SplitSizes, StrategyKind
from hyperagents.search.pooled.progress import CLOSING_EVALUATIONS, most_proposals
from hyperagents.search.strategy import SearchContext
from hyperagents.spec.events import BaseEvent, Evaluated, Finished, Started
from hyperagents.spec.jobs import ProposalJob
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Plan, Step


class PooledKind(StrategyKind):
    """Estimates and builds a pooled search."""

    goals = frozenset({"better", "cheaper"})
    fills_cap = True
    evaluates_whole_proposals = False

    def estimate(self, options: Options, sizes: SplitSizes) -> SearchEstimate:
        return replace(
            super().estimate(options, sizes),
            closing_runs=CLOSING_EVALUATIONS * sizes.select,
            most_proposals=most_proposals(sizes.select),
        )

    def build(self, context: SearchContext) -> Plan:
        return _PooledIfPossible(context)


class _PooledIfPossible:
    """A pooled search that becomes a generational one if tasks turn out to be scored in blocks.

    Pooling needs a score for each task. Whether the scripts give one shows in the baseline's first results.
    """

    def __init__(self, context: SearchContext) -> None:
        from hyperagents.search.pooled.strategy import Pooled  # late, because it imports SciPy

        self._plan: Plan = Pooled(context)
        self._fallback: Plan | None = Generational(context)

    def ask(self, rng: Random) -> Step:
        return self._plan.ask(rng)

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Started(job=ProposalJob()) | Evaluated():
                self._fallback = None
            case Finished(result=result) if self._fallback and any(
                outcome.block for outcome in result.outcomes.values()
            ):
                self._plan = self._fallback
                self._fallback = None
        self._plan.tell(event)
        if self._fallback:
            self._fallback.tell(event)
