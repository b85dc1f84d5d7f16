"""Reviewing a run's mutator, and taking a version of it into the repository."""

from __future__ import annotations

from hyperagents.commands.decide import write_and_commit
from hyperagents.commands.results.reviews import AcceptedMutator, MutatorDiff
from hyperagents.commands.review import Review
from hyperagents.engine.mutators import mutator_folder, read_mutator, version_of
from hyperagents.errors import Conflict
from hyperagents.spec.mutator import files_in
from hyperagents.spec.variant import Variant


def mutator_diff(review: Review, version: int | None) -> MutatorDiff:
    """From the version that the run began with."""
    number, mutator = _version(review, version)
    folder = mutator_folder(review.context.config, review.store.root)
    patch = review.store.repo.patch(files_in(_version(review, 0)[1], folder), files_in(mutator, folder))
    return MutatorDiff(run_id=review.run.id, version=number, folder=folder, patch=patch.decode("utf-8", "replace"))


def mutator_texts(review: Review) -> dict[str, str]:
    return Variant(files_in(_version(review, None)[1], "")).texts


def accept_mutator(review: Review, version: int | None, *, commit: bool, even_if_stale: bool) -> AcceptedMutator:
    """Make the repository's mutator this version. Later runs begin with it, on any target."""
    number, mutator = _version(review, version)
    root = review.store.root
    folder = mutator_folder(review.context.config, root)
    present = read_mutator(root / folder, folder) if (root / folder).exists() else Variant({})
    known = [each.variant for each in review.state.mutators.versions.values()]
    if present and present.digest not in known and not (even_if_stale and review.store.repo.is_committed([folder])):
        raise Conflict(
            f"{folder} is not the mutator that the run {review.run.id} began with. Nothing was written. To replace it "
            "anyway, commit it, and give --yes, or the API's even_if_stale."
        )
    old = files_in(present, folder)
    new = files_in(mutator, folder)
    files = {name: new.get(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)}
    if linked := [name for name in files if (root / name).resolve() != root / name]:
        raise Conflict(f"{linked[0]} is behind a link. Nothing was written.")
    message = (
        f"Take version {number} of the mutator\n\n{review.state.mutators.versions[number].summary}\n\n"
        f"It was ranked by the search's own estimates. No verdict has tested it.\n\nRun: {review.run.id}\n"
    )
    made = write_and_commit(review.store.repo, files, message if commit else None) if files else None
    return AcceptedMutator(run_id=review.run.id, version=number, folder=folder, changed=list(files), commit=made)


def _version(review: Review, version: int | None) -> tuple[int, Variant]:
    number, digest = version_of(review.state, version)
    return number, review.run.blobs.variant(digest)
