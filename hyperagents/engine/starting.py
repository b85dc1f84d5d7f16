"""Beginning a run: its folder, and the first event of its journal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hyperagents.engine import commits
from hyperagents.engine.conditions import code_of, conditions_of
from hyperagents.engine.context import RunContext
from hyperagents.engine.repo_changes import repo_state
from hyperagents.engine.roles import payers
from hyperagents.spec.events import HUNK_IDS, RunCommand, RunStarted, ScoredVersion
from hyperagents.spec.ledger_events import Reviewed
from hyperagents.spec.options import Options
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.verdict.size import can_stop_early

NOTES_SHOWN = 10
_OPENED = "A note that the proposer reads was written after sealed tasks were opened, and may give them away."


def begin(
    context: RunContext,
    options: Options,
    command: RunCommand,
    warnings: Sequence[str],
    *,
    variants: Iterable[Variant] = (),
    candidate: str | None = None,
    confirms: str | None = None,
    continues: str | None = None,
    retests: str | None = None,
    scored: ScoredVersion | None = None,
) -> RunFolder:
    """`variants` are stored beside the baseline. A `candidate` among them goes straight to the verdict."""
    store = context.store
    snapshot = context.snapshot
    reviews = store.ledger.reviews(snapshot.targets)
    noted = store.ledger.notes(snapshot.targets)[-NOTES_SHOWN:]
    lessons = store.ledger.lessons(snapshot.targets)
    if command == "evolve" and noted and noted[-1].at >= store.ledger.first_opened(snapshot.targets):
        warnings = [*warnings, _OPENED]
    commit = commits.baseline_commit(store.repo, snapshot)
    conditions = conditions_of(context)
    run = store.new_run()
    if commit != store.repo.resolve("HEAD"):
        store.repo.hold(commits.baseline_ref(run.id), commit)
    for variant in variants:
        run.blobs.put(variant.dump())
    started = RunStarted(
        run_id=run.id,
        command=command,
        options=options,
        config=context.config.model_dump(exclude_none=True),
        targets=list(snapshot.targets),
        baseline=run.blobs.put(snapshot.baseline.dump()),
        baseline_commit=commit,
        hosts=run.blobs.put(snapshot.hosts.dump()),
        splits={name: run.blobs.put(splits.model_dump_json().encode()) for name, splits in context.splits.items()},
        fingerprints=dict(context.fingerprints),
        conditions=conditions,
        notes=list(map(_note, noted)),
        memory=lessons[-1].memory if lessons else "",
        tried=[f"In an earlier run: {line}" for lesson in lessons for line in lesson.tried][-NOTES_SHOWN:],
        rejected=[review.variant for review in reviews if review.decision == "rejected" and review.variant],
        warnings=list(warnings),
        matrix=context.matrix,
        candidate=candidate,
        code=code_of(context) if command == "evolve" else None,
        confirms=confirms,
        continues=continues,
        retests=retests,
        sequential=can_stop_early(context.splits, options.goal),
        scored=scored,
        hunk_ids=HUNK_IDS,
        mutator=run.blobs.put(context.mutator.dump()) if context.mutator else None,
        payers=payers(context),
        surroundings=None if context.functions else repo_state(store.repo),
    )
    store.task_history.record(started, context.splits)
    run.journal.begin(started)
    return run


def notes_for(store: ProjectStore, started: RunStarted) -> list[str]:
    """Those that the run began with, and those left since. A note that could give a sealed task away must wait."""
    opened = store.ledger.first_opened(started.targets)
    later = [review for review in store.ledger.notes(started.targets) if started.at < review.at < opened]
    return [*started.notes, *map(_note, later)][-NOTES_SHOWN:]


def _note(review: Reviewed) -> str:
    lead = "Rejected" if review.decision == "rejected" else "On a change"
    return f"{lead} ({review.summary}): {review.note}"
