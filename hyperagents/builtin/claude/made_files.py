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
JUDGED_FILES = 4
JUDGED_BYTES = 3 * MB


def keep(folder: Path, names: Sequence[str], destination: Path) -> dict[str, str]:
    """Copy these of a workspace's files. Returns the path of each copy, by its name."""
    files = [name for name in names if is_inside(folder, name) and is_plain_file(folder / name)]
    kept = {}
    for name in [name for name in files if (folder / name).stat().st_size <= MOST_BYTES][:MOST_FILES]:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        kept[name] = str(shutil.copyfile(folder / name, destination / name))
    return kept


def media_in(kept: dict[str, str]) -> dict[str, bytes]:
    """The first pictures and PDFs that are small enough to show to a model."""
    small = {name: Path(path) for name, path in kept.items() if Path(path).stat().st_size <= JUDGED_BYTES}
    media = [(name, data) for name, path in small.items() if media_type(data := path.read_bytes())]
    return dict(media[:JUDGED_FILES])
