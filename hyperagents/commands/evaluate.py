"""`evaluate`: score one version of the targets on one split."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from hyperagents.engine.budget import BudgetLimits
from hyperagents.engine.conditions import conditions_of
from hyperagents.engine.context import RunContext
from hyperagents.engine.executor import RunExecutor, Watcher
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.measure import MeasurePlan
from hyperagents.evaluation.tracker import TrialRequest
from hyperagents.spec.events import ScoredVersion
from hyperagents.spec.ledger_events import SealedUsed
from hyperagents.spec.options import Options
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant
from hyperagents.store.run_folder import RunFolder

SPLITS = ("learn", "select", "sealed", "all")


def variant_at(context: RunContext, revision: str | None) -> Variant:
    """The targets at a git revision, or as they are on disk."""
    repo = context.store.repo
    if revision is None:
        return context.snapshot.baseline
    if not (commit := repo.resolve(revision)):
        raise InputError(f'"{revision}" is not a git revision')
    require_same_files(context, repo.files_at(commit, [file_of(own) for own in context.snapshot.targets]), revision)
    return context.snapshot.read(lambda name: repo.read(commit, name), f"at {revision}")


def require_same_files(context: RunContext, files: Sequence[str], version: str) -> None:
    """A version that was scored without one of its files would not be that version."""
    for name in files:
        if not os.path.lexists(context.store.root / name) and "/evals/" not in name:
            raise InputError(f"{version} has {name}, which the target on disk lacks. Versions must have the same files")


def tasks_of(context: RunContext, split: str) -> dict[str, list[Task]]:
    """By domain. A split may also go by the name that a domain gives it, such as `val`."""
    found = {}
    for name, splits in context.splits.items():
        names = context.config.domains[name].split_names
        roles = (
            dict.fromkeys(names, "select") | {names[-1]: "sealed", names[0]: "learn"} | {role: role for role in SPLITS}
        )
        if split not in roles:
            raise InputError(f'the domain {name} has no split "{split}". Choose from: {", ".join(roles)}')
        if tasks := list(splits.by_key.values()) if roles[split] == "all" else getattr(splits, roles[split]):
            found[name] = tasks
    if not found:
        raise InputError(f'no task is in the split "{split}". `hyperagents domain list` shows the splits.')
    return found


def evaluate(
    context: RunContext, revision: str | None, split: str, repeats: int, options: Options, watcher: Watcher | None
) -> dict[str, Any]:
    """Every run is fresh: whoever asks for a score wants it measured now."""
    tasks = tasks_of(context, split)
    variant = variant_at(context, revision)
    digest = variant.digest
    scored = None
    if revision:
        scored = ScoredVersion(variant=digest, revision=revision, commit=context.store.repo.resolve(revision))
    run = begin(context, options, "evaluate", [variant], scored=scored)
    session = RunExecutor(context, run, watcher)
    keys = {name: [task.key for task in own] for name, own in tasks.items()}
    with session.running(BudgetLimits(context.bounds)) as runner:
        _claim_sealed(context, run, tasks, digest)
        wants = [
            TrialRequest(digest, name, own, "evaluate", repeat)
            for repeat in range(repeats)
            for name, own in keys.items()
        ]
        runner.run(plan := MeasurePlan(context.batch_limits, wants, split))
        if not (standing := session.state.archive.entries[0].standing):
            raise HyperagentsError(plan.failure or "the budget ran out before every task had a score")
    summary, by_key = session.state.summary(), {name: splits.by_key for name, splits in context.splits.items()}
    flaky = [{"domain": name, "question_id": by_key[name][key].id} for name, key in plan.flaky()]
    measured = {"run_id": run.id, **standing.model_dump(), "repeats": repeats, "flaky": flaky}
    return measured | {key: summary[key] for key in ("spent", "review", "seam", "warnings")}


def _claim_sealed(context: RunContext, run: RunFolder, tasks: dict[str, list[Task]], variant: str) -> None:
    """Looking at how a variant does on sealed tasks uses them up, just as a verdict does."""
    sealed = {task.cluster for splits in context.splits.values() for task in splits.sealed}
    clusters = sorted(sealed & {task.cluster for own in tasks.values() for task in own})
    if clusters and variant != context.snapshot.baseline.digest:
        use = SealedUsed(
            run_id=run.id,
            baseline=context.snapshot.baseline.digest,
            finalist=variant,
            clusters=clusters,
            conditions=conditions_of(context),
        )
        context.store.ledger.claim(use, 0)
