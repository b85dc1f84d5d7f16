"""What an agent changed in its workspace. Git is not asked, since the agent may have changed that too."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Callable
from pathlib import Path

from hyperagents.spec.variant import lines_of

_SHOWN_BYTES = 200_000
_UNSEEN = re.compile(r"\.git|__pycache__|\.\w*cache|\.hypothesis|\.tox|\.venv|node_modules")
Stamps = dict[str, tuple[int, int]]


def stamps(folder: Path) -> Stamps:
    """The size and the time of last change of each file, by its path from `folder`. Caches are left out."""
    by_path = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _UNSEEN.fullmatch(name)]
        for name in files:
            path = Path(parent, name)
            status = path.lstat()
            by_path[path.relative_to(folder).as_posix()] = (status.st_size, status.st_ctime_ns)
    return by_path


def patch_since(folder: Path, before: Stamps, original: Callable[[str], Path]) -> str:
    """A unified diff of the files that changed since `before`. `original` finds an unchanged copy of a file."""
    after = stamps(folder)
    parts = []
    for name in sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
        old = _lines(original(name)) if name in before else []
        new = _lines(folder / name)
        lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
        parts += [line if line.endswith("\n") else f"{line}\n" for line in lines]
    return "".join(parts)


def _lines(path: Path) -> list[str]:
    """A file's lines for a diff. A link, or a large or binary file, is only described."""
    if path.is_symlink():
        return [f"(a link to {path.readlink()})"]
    if not path.is_file():
        return []
    size = path.stat().st_size
    if size <= _SHOWN_BYTES:
        data = path.read_bytes()
        if b"\0" not in data:
            return lines_of(data.decode("utf-8", "replace"))
    return [f"({size} bytes that are not shown)"]
