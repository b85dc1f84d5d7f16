"""The `pooled` strategy, as the registry offers it."""

from __future__ import annotations

from dataclasses import replace
from random import Random

from hyperagents.search.generational import Generational
from hyperagents.search.kind import SearchEstimate, SplitSizes, StrategyKind
from hyperagents.search.pooled.progress import CLOSING_EVALUATIONS, LEAST_SAMPLE, most_proposals
from hyperagents.search.strategy import SearchContext, Strategy
from hyperagents.spec.events import BaseEvent, Chosen, Evaluated, Finished, Started
from hyperagents.spec.jobs import ProposalJob
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Plan, Step

FEW_TASKS = 10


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

    def least_runs(self, select: int) -> int:
        return min(2 * select, 4 * LEAST_SAMPLE)  # the baseline, its failures, a staged check and the finalist

    def build(self, context: SearchContext) -> Plan:
        return _PooledIfPossible(context)


class _PooledIfPossible:
    """A pooled search that becomes a generational one if the baseline's first results show nothing to pool.

    Pooling needs a score for each task, and not one for a block. And where a handful of tasks have graded scores, each
    proposal can be run on them all, and the best one kept, however small its lead.
    """

    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self._events: list[BaseEvent] = []
        self.strategy = self._pooled()
        self._is_pooled = True
        self._has_begun = False
        tasks = sum(len({*context.learn[name], *keys}) for name, keys in context.select.items())
        self._has_few_tasks = tasks <= FEW_TASKS and context.options.goal == "better"

    def ask(self, rng: Random) -> Step:
        return self.strategy.ask(rng)

    def tell(self, event: BaseEvent) -> None:
        self._events.append(event)
        self.strategy.tell(event)
        match event:
            case Chosen() if not self._is_pooled:  # a stored run that was pooled stays so
                self._switch_to(self._pooled(), is_pooled=True)
            case Started(job=ProposalJob()) | Evaluated():
                self._has_begun = True
            case Finished(result=result) if self._is_pooled and not self._has_begun:
                outcomes = result.outcomes.values()
                if any(outcome.block for outcome in outcomes):
                    self._switch_to(Generational(self._context), is_pooled=False)
                elif self._has_few_tasks and any(0 < outcome.score < 1 for outcome in outcomes):
                    options = self._context.options.model_copy(update={"parent_selection": "best"})
                    self._switch_to(Generational(replace(self._context, options=options)), is_pooled=False)

    def _pooled(self) -> Strategy:
        from hyperagents.search.pooled.strategy import Pooled  # late, because it imports SciPy

        return Pooled(self._context)

    def _switch_to(self, plan: Strategy, *, is_pooled: bool) -> None:
        self.strategy = plan
        self._is_pooled = is_pooled
        for event in self._events:
            plan.tell(event)
