"""Other versions of the targets: at a git revision, in a file or a folder, or from an earlier run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from hyperagents.engine.context import RunContext
from hyperagents.errors import InputError
from hyperagents.formats.files import read_bytes
from hyperagents.spec.targets import covers, file_of, overlap
from hyperagents.spec.variant import Variant
from hyperagents.store.run_state import find_run
from hyperagents.store.snapshot import Snapshot


class NotAtRevision(InputError):
    """A target is newer than the revision."""


def variant_at(context: RunContext, revision: str | None) -> Variant:
    """The targets at a git revision, or as they are on disk."""
    repo = context.store.repo
    if revision is None:
        return context.snapshot.baseline
    if not (commit := repo.resolve(revision)):
        raise InputError(f'"{revision}" is not a git revision')
    files = repo.files_at(commit, [file_of(target) for target in context.snapshot.targets])
    for target in map(file_of, context.snapshot.targets):
        if not any(covers(target, name) for name in files):
            raise NotAtRevision(f"{target} does not exist at {revision}")
    return _version(context, files, lambda name: repo.read(commit, name), f"at {revision}")


def _version(context: RunContext, files: Sequence[str], read: Callable[[str], bytes | None], where: str) -> Variant:
    """The version that has these files. In a folder, it may have more than the target on disk, or fewer."""
    snapshot = context.snapshot
    root = context.store.root
    kept = {
        part: data
        for part, data in snapshot.baseline.items()
        if file_of(part) in files or not overlap(snapshot.folders, [part])
    }
    added = [name for name in files if not os.path.lexists(root / name) and snapshot.could_hold(name)]
    parts = Variant(kept | dict.fromkeys(added, b""))
    return Snapshot(snapshot.targets, parts, snapshot.hosts).read(read, where)


ON_DISK = "current"


def variant_named(context: RunContext, name: str, start: Path) -> Variant:
    """A file or a folder, a generation of a run, or a git revision."""
    snapshot = context.snapshot
    path = start / name
    if name == ON_DISK:
        return snapshot.baseline
    if path.is_file():
        if len({file_of(part) for part in snapshot.baseline}) > 1:
            raise InputError(f"{name} is one file, and the target has several. Give a folder, or a git revision")
        return snapshot.read(lambda _: read_bytes(path, name), "")
    if path.is_dir() and len(snapshot.targets) == 1 and (context.store.root / (top := snapshot.targets[0])).is_dir():
        files = [f"{top}/{file.relative_to(path)}" for file in path.rglob("*") if file.is_file()]

        def read_from_folder(file: str) -> bytes:
            source = path / Path(file).relative_to(top)
            return read_bytes(source, str(source))

        return _version(context, files, read_from_folder, "")
    if not context.store.repo.resolve(name) and (found := re.fullmatch(r"(?:(.+)/)?gen-(\d+)", name)):
        run, state = find_run(context.store, found[1])
        entry = state.archive.entries.get(int(found[2]))
        if not (entry and entry.variant) or state.started.targets != list(snapshot.targets):
            raise InputError(f"the run {run.id} has no generation {found[2]} of {', '.join(snapshot.targets)}")
        return run.blobs.variant(entry.variant)
    if not context.store.repo.resolve(name):
        raise InputError(f'"{name}" is not a file, a git revision, or a generation such as gen-3')
    return variant_at(context, name)
