"""A run's branches. Each commit follows from the journal alone, so making one again after a crash changes nothing."""

from __future__ import annotations

import time

from hyperagents.engine.state import RunState
from hyperagents.errors import InputError
from hyperagents.events import Committed
from hyperagents.git import Repo
from hyperagents.journal import Blobs
from hyperagents.proposing.brief import one_line
from hyperagents.records import COMBINE
from hyperagents.search.archive import Entry
from hyperagents.targets import Snapshot

PREFIX = "hyperagents"


def require_free_names(repo: Repo) -> None:
    for name in (PREFIX, f"{PREFIX}/promoted"):
        if repo.resolve(f"refs/heads/{name}"):
            raise InputError(
                f'git cannot make branches under {name}/ while a branch is named "{name}". Rename that one.'
            )


def unlock_branches(repo: Repo, run_id: str) -> None:
    for name in (f"{PREFIX}/{run_id}", f"{PREFIX}/promoted/{run_id}"):
        repo.unlock_branches(name)


def baseline_commit(repo: Repo, snapshot: Snapshot) -> str:
    """HEAD, or where the targets differ from it, a commit on top of it that no branch of the user's holds."""
    message = "Record the targets as they were on disk\n\nThis is the baseline of a hyperagents run.\n"
    return repo.commit(repo.resolve("HEAD"), snapshot.files(snapshot.baseline), message, time.time())


def commit_proposal(repo: Repo, snapshot: Snapshot, blobs: Blobs, state: RunState, entry: Entry) -> Committed:
    assert entry.variant
    message = f"Generation {entry.generation}: {entry.summary}\n\nRun: {state.id}\nOperator: {entry.operator}\n"
    parent, files = state.archive.entries[entry.parent or 0].commit, snapshot.files(blobs.variant(entry.variant))
    branch = f"{PREFIX}/{state.id}/{'mix' if entry.operator == COMBINE else 'gen'}-{entry.generation}"
    assert parent
    commit = repo.commit_to_branch(branch, parent, files, message, state.proposed[entry.generation].at)
    return Committed(generation=entry.generation, branch=branch, commit=commit)


def commit_promotion(repo: Repo, snapshot: Snapshot, blobs: Blobs, state: RunState) -> Committed:
    assert state.judged and state.best.variant
    files = snapshot.files(blobs.variant(state.best.variant))
    commit = repo.commit(state.started.baseline_commit, files, evidence(state), state.judged.at)
    branch = f"{PREFIX}/promoted/{state.id}"
    repo.create_branch(branch, commit)
    return Committed(generation=None, branch=branch, commit=commit)


def evidence(state: RunState) -> str:
    """The promotion's commit message."""
    verdict = state.verdict
    assert verdict and verdict.gain and verdict.baseline and verdict.best
    gain, before, after = verdict.gain, verdict.baseline, verdict.best
    verb = "Shorten" if state.started.options.goal == "cheaper" else "Improve"
    lines = [
        f"{verb} {one_line(', '.join(state.started.targets), 60)}",
        "",
        *verdict.reasons,
        "",
        f"Fitness: {before.fitness:.3f} to {after.fitness:.3f}",
        *(f"  {name}: {score:.3f} to {after.domains[name]:.3f}" for name, score in before.domains.items()),
        f"95% interval of the gain: {gain.low:+.3f} to {gain.high:+.3f}",
        "",
        f"Verdict: {verdict.outcome}",
        f"Run: {state.id}",
    ]
    return "\n".join(lines) + "\n"
