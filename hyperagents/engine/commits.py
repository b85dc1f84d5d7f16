"""A run's branches. Each commit follows from the journal alone, so making one again after a crash changes nothing."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from hyperagents.errors import InputError
from hyperagents.spec.events import Committed, MutatorCommitted, Proposed
from hyperagents.spec.jobs import COMBINE
from hyperagents.spec.mutator import files_in
from hyperagents.store.blobs import Blobs
from hyperagents.store.run_state import RunState
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.git import Repo
from hyperagents.util.text import one_line

PREFIX = "hyperagents"
PROMOTED = f"{PREFIX}/promoted"
UNPROVEN = f"{PREFIX}/unproven"
BASELINE_SUBJECT = "Record the targets as they were on disk"


def require_free_names(repo: Repo) -> None:
    for name in (PREFIX, PROMOTED, UNPROVEN):
        if repo.resolve(f"refs/heads/{name}"):
            raise InputError(
                f'git cannot make branches under {name}/ while a branch is named "{name}". Rename that one.'
            )


def baseline_ref(run_id: str) -> str:
    return f"baselines/{run_id}"


def unlock_branches(repo: Repo, run_id: str) -> None:
    for prefix in (PREFIX, PROMOTED, UNPROVEN):
        repo.unlock_branches(f"{prefix}/{run_id}")


def baseline_commit(repo: Repo, snapshot: Snapshot) -> str:
    """HEAD, or where the targets differ from it, a commit on top of it that no branch of the user's holds."""
    message = f"{BASELINE_SUBJECT}\n\nThis is the baseline of a hyperagents run.\n"
    head = repo.resolve("HEAD")
    committed = repo.files_at(head, snapshot.folders) if head and snapshot.folders else []
    deleted = {name: None for name in committed if not os.path.lexists(repo.root / name)}
    return repo.commit(head, {**snapshot.files(snapshot.baseline), **deleted}, message, time.time())


class Committer:
    """Gives each proposal its branch, in order and in the background, so that no worker waits for git."""

    def __init__(self, repo: Repo, snapshot: Snapshot, blobs: Blobs, state: RunState) -> None:
        self._repo = repo
        self._snapshot = snapshot
        self._blobs = blobs
        self._state = state
        self._commits = {number: entry.commit for number, entry in state.archive.entries.items() if entry.commit}
        self._pool = ThreadPoolExecutor(1)
        self._pending = deque[Future[Committed]]()
        for proposed in state.proposed.values():
            self.add(proposed)

    def add(self, proposed: Proposed) -> None:
        if proposed.variant and proposed.generation not in self._commits:
            self._pending.append(self._pool.submit(self._commit, proposed))

    def made(self, wait: bool) -> Iterator[Committed]:
        """An error is kept for a caller that waits, and so has no paid job in flight to lose by it."""
        while self._pending and (wait or (self._pending[0].done() and not self._pending[0].exception())):
            yield self._pending.popleft().result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _commit(self, proposed: Proposed) -> Committed:
        run = self._state.id
        number = proposed.generation
        before = self._blobs.variant(self._state.archive.entries[proposed.parent].variant or "")
        files = self._snapshot.changes(before, self._blobs.variant(proposed.variant or ""))
        message = f"Generation {number}: {proposed.summary}\n\nRun: {run}\nOperator: {proposed.operator}\n"
        branch = f"{PREFIX}/{run}/{'mix' if proposed.operator == COMBINE else 'gen'}-{number}"
        parent = self._commits[proposed.parent]
        commit = self._repo.commit_to_branch(branch, parent, files, message, proposed.at)
        self._commits[number] = commit
        return Committed(generation=number, branch=branch, commit=commit)


def commit_mutators(repo: Repo, folder: str, blobs: Blobs, state: RunState) -> Iterator[MutatorCommitted]:
    """A branch for each version of the mutator that has none. Each event must be recorded before the next is taken."""
    versions = state.mutators.versions
    for number, version in list(versions.items()):
        if not version.variant or version.commit:
            continue
        parent = state.started.baseline_commit if version.parent is None else versions[version.parent].commit
        assert parent
        files = {**dict.fromkeys(repo.files_at(parent, [folder])), **files_in(blobs.variant(version.variant), folder)}
        message = f"Mutator {number}: {version.summary}\n\nRun: {state.id}\n"
        commit = repo.commit(parent, files, message, state.started.at)
        branch = f"{PREFIX}/{state.id}/mutator-{number}"
        repo.create_branch(branch, commit)
        yield MutatorCommitted(version=number, branch=branch, commit=commit)


def commit_result(repo: Repo, snapshot: Snapshot, blobs: Blobs, state: RunState) -> Committed:
    """The finalist as one commit on the baseline, with its evidence."""
    assert state.judged and state.best.variant
    files = snapshot.changes(snapshot.baseline, blobs.variant(state.best.variant))
    commit = repo.commit(state.started.baseline_commit, files, evidence(state), state.judged.at)
    branch = f"{UNPROVEN if state.is_unproven else PROMOTED}/{state.id}"
    repo.create_branch(branch, commit)
    return Committed(generation=None, branch=branch, commit=commit, unproven=state.is_unproven)


def evidence(state: RunState) -> str:
    """The commit message of the run's result."""
    verdict = state.verdict
    assert verdict
    targets = one_line(", ".join(state.started.targets), 60)
    if state.is_unproven:
        subject = f"Change {targets}, unproven"
    elif state.started.options.goal == "cheaper":
        subject = f"Lower the cost of {targets}"
    else:
        subject = f"Improve {targets}"
    lines = [subject, "", *verdict.reasons, ""]
    if (gain := verdict.gain) and (before := verdict.baseline) and (after := verdict.best):
        lines += [
            f"Fitness: {before.fitness:.3f} to {after.fitness:.3f}",
            *(f"  {name}: {score:.3f} to {after.domains[name]:.3f}" for name, score in before.domains.items()),
            f"95% interval of the gain: {gain.low:+.3f} to {gain.high:+.3f}",
            "",
        ]
    return "\n".join([*lines, f"Verdict: {verdict.outcome}", f"Run: {state.id}", ""])
