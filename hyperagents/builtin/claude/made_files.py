"""The files that a task made, kept for the user and for its judges."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from hyperagents.evaluation.changes import is_inside
from hyperagents.formats.documents import media_type
from hyperagents.store.snapshot import is_plain_file
from hyperagents.util.limits import MB

MOST_FILES = 30
MOST_BYTES = 20 * MB  # of each
# Copies lie in the user's repository, where their test runner would find one that had its own name, and run it.
_ONLY_VIEWED = (".md", ".txt", ".csv", ".html", ".pdf", ".docx", ".pptx", ".xlsx", ".png", ".jpg", ".gif", ".svg")
JUDGED_FILES = 4
JUDGED_BYTES = 3 * MB


def keep(folder: Path, names: Sequence[str], destination: Path) -> dict[str, str]:
    """Copy these of a workspace's files. Returns the path of each copy, by its name."""
    files = [name for name in names if is_inside(folder, name) and is_plain_file(folder / name)]
    kept: dict[str, str] = {}
    for name in [name for name in files if (folder / name).stat().st_size <= MOST_BYTES][:MOST_FILES]:
        destination.mkdir(parents=True, exist_ok=True)
        copy = f"{len(kept) + 1}-{Path(name).name[-200:]}"
        if Path(name).suffix.lower() not in _ONLY_VIEWED:
            copy += ".txt"
        kept[name] = str(shutil.copyfile(folder / name, destination / copy))
    return kept


def media_in(kept: dict[str, str]) -> dict[str, bytes]:
    """The first pictures and PDFs that are small enough to show to a model."""
    small = {name: Path(path) for name, path in kept.items() if Path(path).stat().st_size <= JUDGED_BYTES}
    media = [(name, data) for name, path in small.items() if media_type(data := path.read_bytes())]
    return dict(media[:JUDGED_FILES])
