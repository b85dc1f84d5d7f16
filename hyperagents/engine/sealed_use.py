"""What the ledger is told when a run is about to look at sealed tasks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from hyperagents.engine.context import RunContext
from hyperagents.evaluation.past import Past
from hyperagents.spec.ledger_events import SealedUsed
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import digest_of


def use_of(
    context: RunContext,
    run_id: str,
    tasks: Iterable[Task],
    *,
    baseline: str | None = None,
    finalist: str | None = None,
    conditions: Mapping[str, str] | None = None,
) -> SealedUsed:
    """With no `finalist`, its results are never pooled with another run's.

    It names the clusters of the tasks' earlier wordings too, so that rewording them does not clear the count of looks.
    """
    used = list(tasks)
    everything = [task for splits in context.splits.values() for task in splits.by_key.values()]
    earlier = Past(context.store.past_tasks()).versions(everything)
    clusters = {task.cluster for task in used} | {version.cluster for task in used for version in earlier[task.key]}
    return SealedUsed(
        run_id=run_id,
        baseline=baseline or context.snapshot.baseline.digest,
        finalist=finalist or run_id,
        clusters=sorted(clusters),
        conditions=dict(conditions or {}),
        targets=list(context.snapshot.targets),
        baseline_text=None if baseline else digest_of(sorted(context.snapshot.baseline.texts.values())),
        alpha=context.config.bar.alpha,
    )
