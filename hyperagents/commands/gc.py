"""`gc`: remove the branches and files that finished runs no longer need."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from hyperagents.engine import commits
from hyperagents.errors import InputError
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import RunState


def collect_garbage(store: ProjectStore, dry_run: bool) -> Iterator[str]:
    """Remove what finished runs no longer need, and name it. Journals, blobs and undecided results stay.

    So does a branch that is checked out, or that the user has committed to.
    """
    decided = store.ledger.decisions()
    branches = store.repo.idle_branches(commits.PREFIX)
    held = store.repo.held()
    for run in store.runs():
        try:
            state = RunState.read(run)
        except InputError:  # nothing is known of what a damaged run still needs
            continue
        if state.status != "finished":
            continue
        if commits.baseline_ref(run.id) in held and not dry_run:
            store.repo.release(commits.baseline_ref(run.id))
        ours = {entry.branch: entry.commit for entry in state.archive.entries.values() if entry.branch}
        ours |= {version.branch: version.commit for version in state.mutators.versions.values() if version.branch}
        if state.result and run.id in decided:
            ours[state.result.branch] = state.result.commit
        for branch, commit in ours.items():
            if branch in branches and branches[branch] == commit:
                if not dry_run:
                    store.repo.delete_branch(branch, branches[branch])
                yield branch
        if run.evaluations.exists():
            if not dry_run:
                shutil.rmtree(run.evaluations)
            yield str(run.evaluations.relative_to(store.root))
