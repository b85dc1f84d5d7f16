"""`evaluate`: score one version of the targets on one split."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from hyperagents.engine.budget import Terms
from hyperagents.engine.conditions import conditions_of
from hyperagents.engine.context import Setup
from hyperagents.engine.executor import Session, Watcher
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.evidence import Want
from hyperagents.evaluation.measure import Measure
from hyperagents.spec.events import ScoredVersion
from hyperagents.spec.ledger_events import SealedUsed
from hyperagents.spec.options import Options
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant
from hyperagents.store.run_folder import RunFolder

SPLITS = ("learn", "select", "sealed", "all")


def variant_at(setup: Setup, revision: str | None) -> Variant:
    """The targets at a git revision, or as they are on disk."""
    repo = setup.project.repo
    if revision is None:
        return setup.snapshot.baseline
    if not (commit := repo.resolve(revision)):
        raise InputError(f'"{revision}" is not a git revision')
    require_same_files(setup, repo.files_at(commit, [file_of(own) for own in setup.snapshot.targets]), revision)
    return setup.snapshot.read(lambda name: repo.read(commit, name), f"at {revision}")


def require_same_files(setup: Setup, files: Sequence[str], version: str) -> None:
    """A version that was scored without one of its files would not be that version."""
    for name in files:
        if not os.path.lexists(setup.project.root / name) and "/evals/" not in name:
            raise InputError(f"{version} has {name}, which the target on disk lacks. Versions must have the same files")


def tasks_of(setup: Setup, split: str) -> dict[str, list[Task]]:
    """By domain. A split may also go by the name that a domain gives it, such as `val`."""
    found = {}
    for name, splits in setup.splits.items():
        names = setup.config.domains[name].split_names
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
    setup: Setup, revision: str | None, split: str, repeats: int, options: Options, watcher: Watcher | None
) -> dict[str, Any]:
    """Every run is fresh: whoever asks for a score wants it measured now."""
    tasks = tasks_of(setup, split)
    variant = variant_at(setup, revision)
    digest = variant.digest
    scored = None
    if revision:
        scored = ScoredVersion(variant=digest, revision=revision, commit=setup.project.repo.resolve(revision))
    run = begin(setup, options, "evaluate", [variant], scored=scored)
    session = Session(setup, run, watcher)
    keys = {name: [task.key for task in own] for name, own in tasks.items()}
    with session.running(Terms(setup.bounds)) as runner:
        _claim_sealed(setup, run, tasks, digest)
        wants = [Want(digest, name, own, "evaluate", repeat) for repeat in range(repeats) for name, own in keys.items()]
        runner.run(plan := Measure(setup.shapes, wants, split))
        if not (standing := session.state.archive.entries[0].standing):
            raise HyperagentsError(plan.failure or "the budget ran out before every task had a score")
    summary, by_key = session.state.summary(), {name: splits.by_key for name, splits in setup.splits.items()}
    flaky = [{"domain": name, "question_id": by_key[name][key].id} for name, key in plan.flaky()]
    measured = {"run_id": run.id, **standing.model_dump(), "repeats": repeats, "flaky": flaky}
    return measured | {key: summary[key] for key in ("spent", "review", "seam", "warnings")}


def _claim_sealed(setup: Setup, run: RunFolder, tasks: dict[str, list[Task]], variant: str) -> None:
    """Looking at how a variant does on sealed tasks uses them up, just as a verdict does."""
    sealed = {task.cluster for splits in setup.splits.values() for task in splits.sealed}
    clusters = sorted(sealed & {task.cluster for own in tasks.values() for task in own})
    if clusters and variant != setup.snapshot.baseline.digest:
        use = SealedUsed(
            run_id=run.id,
            baseline=setup.snapshot.baseline.digest,
            finalist=variant,
            clusters=clusters,
            conditions=conditions_of(setup),
        )
        setup.project.ledger.claim(use, 0)
