"""What an agent changed in its workspace. Git is not asked, since the agent may have changed that too."""

from __future__ import annotations

import difflib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from hyperagents.formats.documents import media_type, office_text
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


def changed_since(folder: Path, before: Stamps) -> list[str]:
    """The files that were added, written or removed."""
    after = stamps(folder)
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def patch_since(folder: Path, before: Stamps, original: Callable[[str], Path]) -> str:
    """A unified diff of the files that changed since `before`. `original` finds an unchanged copy of a file."""
    parts = []
    for name in changed_since(folder, before):
        old = _lines(original(name)) if name in before else []
        new = _lines(folder / name) if is_inside(folder, name) else []
        lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
        parts += [line if line.endswith("\n") else f"{line}\n" for line in lines]
    return "".join(parts)


def is_inside(folder: Path, name: str) -> bool:
    """Whether the path leads through no link to a folder elsewhere."""
    return Path(os.path.realpath((folder / name).parent)).is_relative_to(folder.resolve())


def are_same(one: Path, other: Path) -> bool:
    """Whether two paths are files with the same content, or links to the same place."""
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()


def copy_files(source: Path, destination: Path) -> None:
    """Copy a workspace, less its byte code and anything that is not a file, a folder or a link."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return ["__pycache__", *(path.name for path in paths if path.is_fifo() or path.is_socket())]

    shutil.copytree(source, destination, symlinks=True, ignore=left_out)


def _lines(path: Path) -> list[str]:
    """A file's lines for a diff. An office document gives its text. A link, or a large or binary file, is described."""
    if path.is_symlink():
        return [f"(a link to {path.readlink()})"]
    if not path.is_file():
        return []
    size = path.stat().st_size
    with path.open("rb") as file:
        data = file.read(_SHOWN_BYTES)
    if kind := media_type(data):
        return [f"({size} bytes of {kind})"]
    if size <= _SHOWN_BYTES and b"\0" not in data:
        return lines_of(data.decode("utf-8", "replace"))
    if (text := office_text(path)) is not None:
        return ["(the text of a document, without its layout)", *lines_of(text[:_SHOWN_BYTES])]
    return [f"({size} bytes that are not shown)"]
