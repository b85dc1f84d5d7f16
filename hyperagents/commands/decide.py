"""The user's decision on a run. `accept` and `revert` are all that ever write to the user's targets."""

from __future__ import annotations

from collections.abc import Mapping

from hyperagents.commands.results.reviews import RecordedDecision
from hyperagents.commands.review import Review, changed_files
from hyperagents.engine import commits
from hyperagents.errors import Conflict, HyperagentsError, InputError, Refused
from hyperagents.proposing.request import describe
from hyperagents.spec.ledger_events import Decided, Reviewed
from hyperagents.spec.targets import file_of
from hyperagents.spec.variant import Variant
from hyperagents.store.files import write_files
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.git import Repo


def record(
    review: Review, decision: Decided, note: str = "", commit: str | None = None, pull_request: str | None = None
) -> RecordedDecision:
    entry = review.entry()
    targets = review.state.started.targets
    review.store.ledger.record_review(
        Reviewed(
            run_id=review.run.id,
            decision=decision,
            targets=targets,
            variant=entry.variant if entry.generation else None,
            summary=describe(review.context.snapshot.baseline, review.variant(entry)),
            note=note,
            commit=commit,
            unproven=review.state.is_unproven,
            pull_request=pull_request,
        )
    )
    return RecordedDecision(run_id=review.run.id, decision=decision, targets=targets, commit=commit, note=note)


def accept(review: Review, *, commit: bool, even_if_stale: bool, unproven: bool) -> RecordedDecision:
    """Write the finalist's bytes. If they are there already, as after a merge, only the decision is recorded."""
    state = review.state
    repo = review.store.repo
    require_acceptable(review, unproven=unproven)
    old = review.context.snapshot.baseline
    new = review.variant(state.best)
    if review.is_taken() and review.recorded_decision != "accepted":
        files = changed_files(old, new)
        if commit and _is_only_uncommitted(review, old, new):  # as when an earlier `accept` was killed
            repo.commit_paths(files, commits.evidence(state))
        return record(review, "accepted", commit=repo.last_commit(files) if repo.is_committed(files) else None)
    if review.applies() and not even_if_stale:
        require_fresh(review)
    merge = ""
    if state.result and not review.decision:  # `gc` removes a decided one's branch
        merge = f", or merge {state.result.branch} yourself"
    advice = f" Run `hyperagents evolve` again{merge}."
    word = "unproven" if state.is_unproven else "promoted"
    made = _write(review, old, new, word, commits.evidence(state) if commit else None, advice)
    return record(review, "accepted", commit=made)


def require_acceptable(review: Review, *, unproven: bool) -> None:
    state = review.state
    if not state.promotion and not (unproven and state.is_unproven):
        why = f"its verdict was {state.verdict.outcome}" if state.verdict else f"it is {state.status}"
        if state.is_unproven:
            why += ". Test its finalist further with `hyperagents confirm`, or take it as it is with --unproven"
        raise InputError(f"the run {state.id} promoted nothing: {why}")
    is_proven = state.verdict and state.verdict.outcome == "promoted"
    if not is_proven and (later := review.confirmations().get("rejected")) and later.verdict:
        raise Conflict(f"the run {later.id} tested this finalist further, and rejected it: {later.verdict.reasons[0]}")


def require_fresh(review: Review) -> None:
    if stale := review.stale():
        raise Conflict(
            f"the promotion is stale. {' '.join(stale)} To accept it anyway, give --yes, or the API's even_if_stale."
        )


def _is_only_uncommitted(review: Review, old: Variant, new: Variant) -> bool:
    """Whether the files differ from HEAD by this change, and by nothing else."""
    repo = review.store.repo
    snapshot = review.context.snapshot
    is_old = all(repo.read("HEAD", name) == data for name, data in snapshot.changes(new, old).items())
    written = snapshot.changes(old, new)
    on_disk = {name: (repo.root / name).read_bytes() if (repo.root / name).is_file() else None for name in written}
    return is_old and on_disk == written and not repo.is_busy


def revert(review: Review) -> RecordedDecision:
    name = review.run.id
    if review.recorded_decision != "accepted" and not review.is_taken():
        raise Conflict(f"the run {name} is not accepted, so there is nothing to revert")
    message = f"Revert the change of run {name}\n\nVerdict: reverted\nRun: {name}\n"
    old = review.variant(review.state.best)
    new = review.context.snapshot.baseline
    if review.on_disk() == new:  # as after `git revert`
        return record(review, "reverted")
    return record(review, "reverted", commit=_write(review, old, new, "earlier", message, ""))


def open_sealed(review: Review) -> None:
    """Record that the run's sealed tasks are about to be shown."""
    if not review.store.ledger.was_opened(review.run.id):
        record(review, "opened")


def reject(review: Review, note: str) -> RecordedDecision:
    if review.state.is_going:
        raise InputError(f"the run {review.run.id} is still going")
    if review.is_taken():
        raise Conflict(
            f"your files have the change of {review.run.id}. Take it out first, with `hyperagents revert` or git"
        )
    return record(review, "rejected", note=note)


def leave_note(review: Review, text: str) -> RecordedDecision:
    if not text.strip():
        raise InputError("the note is empty")
    return record(review, "noted", note=text)


def _write(review: Review, old: Variant, new: Variant, word: str, message: str | None, advice: str) -> str | None:
    """Change the targets from `old` to `new`, if they are still `old`."""
    repo = review.store.repo
    targets = review.state.started.targets
    try:
        now = Snapshot.take(repo, targets)
        files = now.changes(old, new)
    except (InputError, Refused) as error:
        raise HyperagentsError(f"the target has moved since the run: {error}. Nothing was written.") from None
    if now.baseline == new:
        raise HyperagentsError(f"{', '.join(targets)} already has the {word} text. Nothing was written.")
    held = set(map(file_of, old))
    linked = [name for name in files if (repo.root / name).resolve() != repo.root / name]
    in_the_way = [name for name in files if name not in held and (repo.root / name).exists()]
    if moved := changed_files(old, now.baseline) or linked or in_the_way:
        raise HyperagentsError(
            f"the target has moved since the run: {moved[0]} has changed, so the evidence is about other text. "
            f"Nothing was written.{advice}"
        )
    return write_and_commit(repo, files, message)


def write_and_commit(repo: Repo, files: Mapping[str, bytes | None], message: str | None) -> str | None:
    """Write or delete the user's files, all or none. With a message, commit them if none had uncommitted changes."""
    commits_it = repo.is_committed(list(files)) and not repo.is_busy and not any(map(repo.ignores, files))
    before = {name: (repo.root / name).read_bytes() if (repo.root / name).exists() else None for name in files}
    try:
        write_files(repo.root, files)
        return repo.commit_paths(list(files), message) if message and commits_it else None
    except (HyperagentsError, OSError):
        write_files(repo.root, before)
        raise
