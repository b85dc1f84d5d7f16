"""The guard's rules for a variant that adds or deletes a file."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from hyperagents.errors import Refused
from hyperagents.formats.front_matter import body_start
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.git import Repo

# Files that git, Python, a checker or Claude Code would obey merely because they are there.
_OBEYED = re.compile(
    r"\..*|conftest\.py|(site|user)customize\.py|.*\.pth|(pytest|tox|mypy)\.ini|setup\.cfg|(pyproject|ruff)\.toml"
    r"|(hooks|settings(\.local)?|plugin)\.json|(claude(\.local)?|agents|skill)\.md",
    re.IGNORECASE,
)
_LONGEST_NAME = 200  # bytes


def check_added(path: str, variant: Variant, snapshot: Snapshot) -> None:
    if not snapshot.folders:
        raise Refused(f"it adds the file {path}, and only a target that is a folder can gain one")
    if not snapshot.could_hold(path):
        raise Refused(f"it adds the file {path!r}, which is not a plain path inside {' or '.join(snapshot.folders)}")
    steps = _steps_inside(path, snapshot)
    if any(_OBEYED.fullmatch(step) for step in steps):
        raise Refused(f"it adds {path}: a hidden file, or a tool's settings, may not be added")
    if any(len(step.encode()) > _LONGEST_NAME for step in steps):
        raise Refused(f"it adds a file whose name is over {_LONGEST_NAME} bytes long")
    folded = f"{path.casefold()}/"  # some file systems ignore letter case
    for other in {*variant, *snapshot.baseline} - {path}:
        if folded.startswith(f"{other.casefold()}/") or other.casefold().startswith(folded):
            raise Refused(f"it adds {path}, which clashes with {other}")


def check_deleted(path: str, snapshot: Snapshot, named: Collection[str]) -> None:
    """`named` are the files that a domain names as its target."""
    if not snapshot.could_hold(path) or path in named:
        raise Refused(f"it deletes {path}, which is a target itself")
    text = snapshot.baseline.texts.get(path)
    if text is None:
        raise Refused(f"it deletes {path}, which is not UTF-8 text")
    if _OBEYED.fullmatch(PurePosixPath(path).name) or (path.endswith(".md") and body_start(text)):
        raise Refused(f"it deletes {path}, which defines an agent, a skill or a tool's settings")


def require_room(variant: Variant, snapshot: Snapshot, repo: Repo) -> None:
    """Raise `Refused` if a new file could not become part of the target in the user's repository."""
    for path in sorted(variant.keys() - snapshot.baseline.keys()):
        if os.path.lexists(repo.root / path) or (repo.root / path).resolve() != repo.root / path:
            raise Refused(f"it adds {path}, where the repository has a link, or a file that git ignores")
        if repo.ignores(path) and any(repo.files(top) for top in snapshot.folders if path.startswith(f"{top}/")):
            raise Refused(f"it adds {path}, which git would ignore")


def _steps_inside(path: str, snapshot: Snapshot) -> tuple[str, ...]:
    folder = next(folder for folder in snapshot.folders if path.startswith(f"{folder}/"))
    return PurePosixPath(path).relative_to(folder).parts
