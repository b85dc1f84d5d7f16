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
    found = {}
    for above, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _UNSEEN.fullmatch(name)]
        for path in (Path(above, name) for name in files):
            found[path.relative_to(folder).as_posix()] = (status := path.lstat()).st_size, status.st_ctime_ns
    return found


def patch_since(folder: Path, before: Stamps, original: Callable[[str], Path]) -> str:
    after = stamps(folder)
    parts = []
    for name in sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
        old = _lines(original(name)) if name in before else []
        new = _lines(folder / name)
        lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
        parts += [line if line.endswith("\n") else f"{line}\n" for line in lines]
    return "".join(parts)


def _lines(path: Path) -> list[str]:
    if path.is_symlink():
        return [f"(a link to {path.readlink()})"]
    if not path.is_file():
        return []
    if (size := path.stat().st_size) > _SHOWN_BYTES or b"\0" in (data := path.read_bytes()):
        return [f"({size} bytes that are not shown)"]
    return lines_of(data.decode("utf-8", "replace"))
