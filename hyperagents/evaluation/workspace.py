"""A variant's private copy on disk, for one job."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hyperagents.config import DomainConfig
from hyperagents.targets import Snapshot, clear_path, covers, file_of, key_of
from hyperagents.variant import Variant


@dataclass(frozen=True)
class Site:
    """What all of a run's workspaces are made from."""

    root: Path  # the user's repository
    snapshot: Snapshot
    scratch: Path  # where they are made
    checkout: Path | None = None  # the baseline's whole tree, where anything needs one


class Workspace:
    """Nothing is written until a script needs it, and all of it is removed on the way out."""

    def __init__(
        self, site: Site, variant: Variant, targets: Sequence[str], whole: bool = False, carry: Sequence[str] = ()
    ) -> None:
        self.variant, self.targets = variant, targets
        self._site, self._whole, self._carry = site, whole, carry
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    @classmethod
    def of(cls, site: Site, variant: Variant, config: DomainConfig) -> Self:
        """For a domain, whose own targets may be more than those that the run changes."""
        whole = config.workspace == "checkout"
        return cls(site, Variant({**site.snapshot.baseline, **variant}), site.snapshot.targets, whole, config.carry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._scratch:
            self._scratch.cleanup()

    @property
    def scratch(self) -> Path:
        if not self._scratch:
            self._scratch = tempfile.TemporaryDirectory(dir=self._site.scratch, ignore_cleanup_errors=True)
            self._lay_out()
        return Path(self._scratch.name)

    @property
    def folder(self) -> Path:
        """Holds the targets, at their paths from the repository root."""
        return self.scratch / "variant"

    @property
    def cwd(self) -> Path:
        return self.folder if self._whole else self._site.root

    @property
    def agent_path(self) -> Path:
        return self.folder / file_of(self.targets[0])

    @property
    def text_path(self) -> Path:
        """The first target's text alone, which for a string is not its whole file."""
        return self.scratch / "target.txt" if key_of(self.targets[0]) else self.agent_path

    @property
    def target_files(self) -> list[Path]:
        parts = [part for part in self.variant if any(covers(target, part) for target in self.targets)]
        return [self.folder / file_of(part) for part in parts] + [self.text_path] * bool(key_of(self.targets[0]))

    @property
    def variables(self) -> dict[str, str | None]:
        variables: dict[str, str | None] = {
            "HYPERAGENTS_VARIANT_DIR": str(self.folder),
            "HYPERAGENTS_TARGET": self.targets[0],
            "HYPERAGENTS_TARGET_TEXT": str(self.text_path),
        }
        if self._whole:  # `src` too, or an editable install would import the user's own files
            paths = [str(path) for path in (self.folder, self.folder / "src") if path.is_dir()]
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
        return variables

    def _lay_out(self) -> None:
        if self._whole:
            assert self._site.checkout
            shutil.copytree(self._site.checkout, self.folder, symlinks=True)
            for name in self._carry:
                if (self._site.root / name).exists():
                    clear_path(self.folder, name).symlink_to(self._site.root / name)
        self._site.snapshot.write(self.variant, self.folder, self._site.root)
        if key_of(self.targets[0]):
            self.text_path.write_bytes(self.variant[self.targets[0]])
