"""Beginning a run: its folder, and the first event of its journal."""

from __future__ import annotations

from collections.abc import Iterable

from hyperagents.engine import commits
from hyperagents.engine.conditions import conditions_of
from hyperagents.engine.context import Setup
from hyperagents.engine.repo_changes import survey
from hyperagents.spec.events import HUNK_IDS, Command, RunStarted, ScoredVersion
from hyperagents.spec.options import Options
from hyperagents.spec.variant import Variant
from hyperagents.store.run_folder import RunFolder

NOTES_SHOWN = 10


def begin(
    setup: Setup,
    options: Options,
    command: Command = "evolve",
    variants: Iterable[Variant] = (),
    candidate: str | None = None,
    scored: ScoredVersion | None = None,
) -> RunFolder:
    project, snapshot = setup.project, setup.snapshot
    rejections = [review for review in project.ledger.reviews(snapshot.targets) if review.decision == "rejected"]
    noted = project.ledger.notes(snapshot.targets)[-NOTES_SHOWN:]
    notes = [
        f"{'Rejected' if own.decision == 'rejected' else 'On a change'} ({own.summary}): {own.note}" for own in noted
    ]
    if command == "evolve" and noted and noted[-1].at >= project.ledger.first_opened(snapshot.targets):
        setup.warnings.append(
            "A note that the proposer reads was written after sealed tasks were opened, and may give them away."
        )
    lessons = project.ledger.lessons(snapshot.targets)
    commit, conditions = commits.baseline_commit(project.repo, snapshot), conditions_of(setup)
    run = project.new_run()
    for variant in variants:
        run.blobs.put(variant.dump())
    run.journal.begin(
        RunStarted(
            run_id=run.id,
            command=command,
            options=options,
            config=setup.config.model_dump(exclude_none=True),
            targets=list(snapshot.targets),
            baseline=run.blobs.put(snapshot.baseline.dump()),
            baseline_commit=commit,
            hosts=run.blobs.put(snapshot.hosts.dump()),
            splits={name: run.blobs.put(splits.model_dump_json().encode()) for name, splits in setup.splits.items()},
            fingerprints=setup.fingerprints,
            conditions=conditions,
            notes=notes,
            memory=lessons[-1].memory if lessons else "",
            tried=[f"In an earlier run: {line}" for lesson in lessons for line in lesson.tried][-NOTES_SHOWN:],
            rejected=[review.variant for review in rejections if review.variant],
            warnings=setup.warnings,
            matrix=setup.matrix,
            candidate=candidate,
            scored=scored,
            hunk_ids=HUNK_IDS,
            payers=setup.payers,
            surroundings=None if setup.evaluate else survey(project.repo),
        )
    )
    return run
