"""What a search is handed. Sealed tasks never come through here."""

from __future__ import annotations

from collections.abc import Collection
from random import Random

from hyperagents.engine.context import RunContext
from hyperagents.errors import Refused
from hyperagents.proposing.guard import Guard
from hyperagents.search.generational import Generational
from hyperagents.search.strategy import SearchContext, VariantStore
from hyperagents.spec.events import BaseEvent, Chosen, Evaluated, Finished, Proposed, RunStarted, Started
from hyperagents.spec.jobs import ProposalJob
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Plan, Step
from hyperagents.spec.variant import Variant
from hyperagents.store.blobs import Blobs
from hyperagents.verdict.plan import verdict_runs


class GuardedVariantStore:
    """A search weighs many more mixes than it runs, so one is stored only when an event is about to name it."""

    def __init__(self, blobs: Blobs, guard: Guard, baseline: Variant, rejected: Collection[str]) -> None:
        self._blobs, self._guard, self._baseline, self._rejected = blobs, guard, baseline, rejected
        self._offered: dict[str, Variant] = {}

    def load(self, digest: str) -> Variant:
        return self._offered.get(digest) or self._blobs.variant(digest)

    def offer(self, variant: Variant) -> str | None:
        try:
            self._guard.check(variant, self._baseline, self._rejected)
        except Refused:
            return None
        self._offered[variant.digest] = variant
        return variant.digest

    def store_for(self, event: BaseEvent) -> None:
        named = event.job if isinstance(event, Started) else event
        if isinstance(named, Chosen | Proposed | ProposalJob) and named.variant in self._offered:
            self._blobs.put(self._offered.pop(named.variant).dump())


def search_context(context: RunContext, started: RunStarted, options: Options, variants: VariantStore) -> SearchContext:
    scored = {name: splits for name, splits in context.splits.items() if splits.select}
    return SearchContext(
        baseline=started.baseline,
        learn={name: [task.key for task in own.learn] for name, own in scored.items()},
        select={name: [task.key for task in own.select] for name, own in scored.items()},
        staged={name: context.config.domains[name].staged_size(len(own.select)) for name, own in scored.items()},
        batch_limits=context.batch_limits,
        options=options,
        bar=context.config.bar,
        operators=context.config.proposer.operators or [],
        variants=variants,
        texts={
            name: {t.key: f"{t.input} {t.expected or ''}" for t in own.learn + own.select}
            for name, own in scored.items()
        },
        kept_back=verdict_runs(context.splits),
        memory=started.memory,
        tried=started.tried,
        rejected=started.rejected,
    )


def strategy_for(context: SearchContext) -> Plan:
    return Generational(context) if context.options.strategy == "generational" else _PooledIfPossible(context)


class _PooledIfPossible:
    """Pooling needs a score for each task. Whether the scripts give one shows in the baseline's first results."""

    def __init__(self, context: SearchContext) -> None:
        from hyperagents.search.pooled.strategy import Pooled  # late, because it imports SciPy

        self._plan: Plan = Pooled(context)
        self._spare: Plan | None = Generational(context)

    def ask(self, rng: Random) -> Step:
        return self._plan.ask(rng)

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Started(job=ProposalJob()) | Evaluated():
                self._spare = None
            case Finished(result=result) if self._spare and any(run.block for run in result.outcomes.values()):
                self._plan, self._spare = self._spare, None
        for plan in filter(None, (self._plan, self._spare)):
            plan.tell(event)
