"""The files that the agent sees: the project with no answers in it, and over that, its own draft of the target."""

from __future__ import annotations

import os
import posixpath
from functools import cached_property
from pathlib import Path

from hyperagents.errors import Refused
from hyperagents.proposing.edits import Edit, Move, apply_edits, apply_moves
from hyperagents.spec.targets import covers
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot, is_own_file
from hyperagents.util import limits


class Draft:
    """Each method raises `Refused`, in words for the agent, if it cannot do what is asked."""

    def __init__(self, parent: Variant, snapshot: Snapshot, project: Path) -> None:
        self.variant = parent
        self._snapshot = snapshot
        self._project = project

    def paths(self, under: str = "") -> list[str]:
        """The target's files, and then the project's others."""
        top = _plain(under)
        return [path for path in (*self.variant, *self._others) if top == "." or covers(top, path)]

    def text(self, path: str) -> str:
        path = _plain(path)
        if path in self.variant.texts:
            return self.variant.texts[path]
        if path not in self._others or not is_own_file(self._project, path):
            raise Refused(f"there is no text file {path}")
        with (self._project / path).open("rb") as file:
            data = file.read(limits.TARGET_CHARS)
        if b"\0" in data:
            raise Refused(f"{path} is not text")
        return data.decode("utf-8", "replace")

    def write(self, path: str, text: str) -> None:
        self.variant = self.variant.with_texts({self._writable(path): text})

    def replace(self, path: str, old: str, new: str) -> None:
        self.variant = apply_edits(self.variant, [Edit(self._writable(path), old, new)])

    def move(self, path: str, to: str) -> None:
        """With no `to`, delete it."""
        if not self._snapshot.could_hold(_plain(path)):
            raise Refused(f"{path} is not in a folder whose files you may rename or delete")
        self.variant = apply_moves(self.variant, [Move(_plain(path), to and self._writable(to))])

    def _writable(self, path: str) -> str:
        path = _plain(path)
        if path not in self.variant.texts and not self._snapshot.could_hold(path):
            raise Refused(f"{path} is not part of the target. You may change only {', '.join(self._snapshot.targets)}")
        return path

    @cached_property
    def _others(self) -> dict[str, None]:
        files = (Path(parent, name) for parent, _, names in os.walk(self._project) for name in names)
        paths = sorted(file.relative_to(self._project).as_posix() for file in files)
        return dict.fromkeys(path for path in paths if path not in self._snapshot.baseline)


def _plain(path: str) -> str:
    return posixpath.normpath(path or ".")
