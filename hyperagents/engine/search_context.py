"""What a search is handed. Sealed tasks never come through here."""

from __future__ import annotations

from collections.abc import Collection

from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import least_verdict
from hyperagents.errors import InputError, Refused
from hyperagents.evaluation.splits import spare_tasks
from hyperagents.proposing.guard import Guard
from hyperagents.search.adaptive import Adaptive, Delegating, Proposers
from hyperagents.search.registry import STRATEGIES
from hyperagents.search.strategy import SearchContext, Strategy, VariantStore
from hyperagents.spec.cells import Cell
from hyperagents.spec.config import plugin_settings
from hyperagents.spec.events import BaseEvent, Chosen, Proposed, RunStarted, Started
from hyperagents.spec.jobs import ProposalJob, Trial
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Plan
from hyperagents.spec.variant import Variant
from hyperagents.store.blobs import Blobs


class GuardedVariantStore:
    """A search weighs many more mixes than it runs, so one is stored only when an event is about to name it."""

    def __init__(self, blobs: Blobs, guard: Guard, baseline: Variant, rejected: Collection[str]) -> None:
        self._blobs = blobs
        self._guard = guard
        self._baseline = baseline
        self._rejected = rejected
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
        subject = event.job if isinstance(event, Started) else event
        named = subject.cell if isinstance(subject, Trial) else subject
        if isinstance(named, Cell | Chosen | Proposed | ProposalJob) and named.variant in self._offered:
            self._blobs.put(self._offered.pop(named.variant).dump())


def search_context(context: RunContext, started: RunStarted, options: Options, variants: VariantStore) -> SearchContext:
    scored = {name: splits for name, splits in context.splits.items() if splits.select}
    return SearchContext(
        baseline=started.baseline,
        learn={name: [task.key for task in splits.learn] for name, splits in scored.items()},
        select={name: [task.key for task in splits.select] for name, splits in scored.items()},
        staged={name: context.config.domains[name].staged_size(len(splits.select)) for name, splits in scored.items()},
        batch_limits=context.batch_limits,
        options=options,
        bar=context.config.bar,
        operators={name: operator.weight for name, operator in context.operators.items()},
        variants=variants,
        texts={
            name: {task.key: f"{task.input} {task.expected or ''}" for task in splits.learn + splits.select}
            for name, splits in scored.items()
        },
        kept_back=least_verdict(context, options),
        spare={
            name: {task.key for task in spare_tasks(context.config.domains[name], splits)}
            for name, splits in scored.items()
        },
        hunk_ids=started.hunk_ids,
        memory=started.memory,
        tried=started.tried,
        rejected=started.rejected,
        settings=plugin_settings(STRATEGIES.get(options.strategy).settings, options.strategy, context.config),
    )


def adaptive(search: Plan, context: RunContext, started: RunStarted) -> Adaptive:
    """The search, with its proposers chosen by their gains."""
    if not isinstance(search, Strategy | Delegating):
        raise InputError(
            f'the strategy {started.options.strategy} gives no gain for each proposal, which "by_gain" needs'
        )
    config = context.config.proposer
    with_model = [name for name, operator in context.operators.items() if operator.needs_model]
    models = [config.model, *config.other_models]
    return Adaptive(search, Proposers(with_model, models, started.mutator, config.self_improve))
