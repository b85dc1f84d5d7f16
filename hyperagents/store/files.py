"""Writing a file so that no reader sees half of it."""

from __future__ import annotations

import os
import uuid
from pathlib import Path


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
