"""Writing a file so that no reader sees half of it, and deleting one so that nothing is left."""

from __future__ import annotations

import contextlib
import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from hyperagents.system.git import is_executable


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its permissions. A symlink at `path` is replaced, not written through."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".hyperagents-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_empty_folders(root: Path, name: str) -> None:
    """Remove the folders under `root` that held only this file, which is gone."""
    with contextlib.suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (root / folder).rmdir()


def write_files(root: Path, files: Mapping[str, bytes | None]) -> None:
    """Write the files under `root`, and delete those that are none. A new script gets its run bit."""
    for name, data in files.items():
        if data is None:
            (root / name).unlink(missing_ok=True)
            remove_empty_folders(root, name)
    for name, data in files.items():
        if data is not None:
            gets_run_bit = not (root / name).exists() and is_executable(root / name, data)
            write_whole(root / name, data)
            if gets_run_bit:
                (root / name).chmod(0o755)
