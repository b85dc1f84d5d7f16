"""Beginning a run: its folder, and the first event of its journal."""

from __future__ import annotations

from collections.abc import Iterable

from hyperagents.engine import commits
from hyperagents.engine.conditions import conditions_of
from hyperagents.engine.context import RunContext
from hyperagents.engine.repo_changes import repo_state
from hyperagents.spec.events import HUNK_IDS, RunCommand, RunStarted, ScoredVersion
from hyperagents.spec.options import Options
from hyperagents.spec.variant import Variant
from hyperagents.store.run_folder import RunFolder

NOTES_SHOWN = 10


def begin(
    context: RunContext,
    options: Options,
    command: RunCommand = "evolve",
    variants: Iterable[Variant] = (),
    candidate: str | None = None,
    scored: ScoredVersion | None = None,
) -> RunFolder:
    store, snapshot = context.store, context.snapshot
    rejections = [review for review in store.ledger.reviews(snapshot.targets) if review.decision == "rejected"]
    noted = store.ledger.notes(snapshot.targets)[-NOTES_SHOWN:]
    notes = [
        f"{'Rejected' if own.decision == 'rejected' else 'On a change'} ({own.summary}): {own.note}" for own in noted
    ]
    if command == "evolve" and noted and noted[-1].at >= store.ledger.first_opened(snapshot.targets):
        context.warnings.append(
            "A note that the proposer reads was written after sealed tasks were opened, and may give them away."
        )
    lessons = store.ledger.lessons(snapshot.targets)
    commit, conditions = commits.baseline_commit(store.repo, snapshot), conditions_of(context)
    run = store.new_run()
    for variant in variants:
        run.blobs.put(variant.dump())
    run.journal.begin(
        RunStarted(
            run_id=run.id,
            command=command,
            options=options,
            config=context.config.model_dump(exclude_none=True),
            targets=list(snapshot.targets),
            baseline=run.blobs.put(snapshot.baseline.dump()),
            baseline_commit=commit,
            hosts=run.blobs.put(snapshot.hosts.dump()),
            splits={name: run.blobs.put(splits.model_dump_json().encode()) for name, splits in context.splits.items()},
            fingerprints=context.fingerprints,
            conditions=conditions,
            notes=notes,
            memory=lessons[-1].memory if lessons else "",
            tried=[f"In an earlier run: {line}" for lesson in lessons for line in lesson.tried][-NOTES_SHOWN:],
            rejected=[review.variant for review in rejections if review.variant],
            warnings=context.warnings,
            matrix=context.matrix,
            candidate=candidate,
            scored=scored,
            hunk_ids=HUNK_IDS,
            payers=context.payers,
            surroundings=None if context.evaluate else repo_state(store.repo),
        )
    )
    return run
