"""A variant's private copy on disk, for one job."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from hyperagents.evaluation.project_copy import ProjectCopy
from hyperagents.evaluation.registry import traits_of
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.targets import covers, file_of, key_of
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot, clear_path
from hyperagents.system.sandbox import Sandbox


@dataclass(frozen=True)
class WorkspaceSource:
    """What all of a run's workspaces are made from."""

    root: Path  # the user's repository
    snapshot: Snapshot
    scratch: Path  # where they are made
    checkout: Path | None = None  # the baseline's whole tree, where anything needs one
    stage: ProjectCopy | None = None
    sandbox: Sandbox = field(default_factory=Sandbox)


class Workspace:
    """A variant's files in a temporary folder. Use it in a `with` block.

    Nothing is written until a script needs it, and all of it is removed on the way out.
    """

    def __init__(
        self,
        source: WorkspaceSource,
        variant: Variant,
        targets: Sequence[str],
        tree: Path | None = None,
        carry: Sequence[str] = (),
    ) -> None:
        """With a `tree`, it is a whole copy of that, with links to the user's files that `carry` names."""
        self.variant = variant
        self.targets = targets
        self.tree = tree
        self.sandbox = source.sandbox
        self._source = source
        self._carry = carry
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    @classmethod
    def of(cls, source: WorkspaceSource, variant: Variant, config: DomainConfig) -> Self:
        """The workspace for a domain, whose targets may be more than those that the run changes."""
        if source.stage and traits_of(config).needs_project_copy:
            tree: Path | None = source.stage.tree
        elif config.workspace == "checkout":
            tree = source.checkout
        else:
            tree = None
        whole_variant = Variant({**source.snapshot.baseline, **variant})
        return cls(source, whole_variant, source.snapshot.targets, tree, config.carry)

    @property
    def is_baseline(self) -> bool:
        return self.variant == self._source.snapshot.baseline

    def with_variant(self, variant: Variant) -> Workspace:
        """A fresh workspace like this one, for the given variant."""
        return Workspace(self._source, variant, self.targets, self.tree, self._carry)

    def hide_candidate(self) -> None:
        """Remove the variant's files, `.claude` and `.git`, since judges must not see whose work it is."""
        for name in (".claude", ".git", *map(file_of, self.variant)):
            clear_path(self.folder, name)

    def confined(self, variables: Mapping[str, str], shown: Sequence[Path] = ()) -> list[str]:
        """What goes before a command, to run it in the sandbox."""
        carried = [self._source.root / name for name in self._carry]
        return self.sandbox.prefix(self.folder, self.scratch / "home", variables, [*carried, *shown])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._scratch:
            self._scratch.cleanup()

    @property
    def scratch(self) -> Path:
        """The temporary folder that holds everything. The first use makes it, and writes the variant."""
        if not self._scratch:
            self._scratch = tempfile.TemporaryDirectory(dir=self._source.scratch, ignore_cleanup_errors=True)
            self._lay_out()
        return Path(self._scratch.name)

    @property
    def folder(self) -> Path:
        """Holds the targets, at their paths from the repository root."""
        return self.scratch / "variant"

    @property
    def cwd(self) -> Path:
        """Where scripts run: in the copy if it is a whole tree, and otherwise in the user's repository."""
        return self.folder if self.tree else self._source.root

    @property
    def agent_path(self) -> Path:
        """The file of the first target, which scripts are given as `--agent-path`."""
        return self.folder / file_of(self.targets[0])

    @property
    def text_path(self) -> Path:
        """The first target's text alone, which for a string is not its whole file."""
        return self.scratch / "target.txt" if key_of(self.targets[0]) else self.agent_path

    @property
    def target_files(self) -> list[Path]:
        """Every file from which a script could read a target."""
        parts = [part for part in self.variant if any(covers(target, part) for target in self.targets)]
        files = [self.folder / file_of(part) for part in parts]
        if key_of(self.targets[0]):
            files.append(self.text_path)
        return files

    @property
    def variables(self) -> dict[str, str | None]:
        """The environment variables that tell a script where the variant is."""
        variables: dict[str, str | None] = {
            "HYPERAGENTS_VARIANT_DIR": str(self.folder),
            "HYPERAGENTS_TARGET": self.targets[0],
            "HYPERAGENTS_TARGET_TEXT": str(self.text_path),
        }
        if self.tree:  # `src` too, or an editable install would import the user's own files
            paths = [str(path) for path in (self.folder, self.folder / "src") if path.is_dir()]
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
        return variables

    def _lay_out(self) -> None:
        if self.tree:
            shutil.copytree(self.tree, self.folder, symlinks=True)
            for name in self._carry:
                if (self._source.root / name).exists():
                    clear_path(self.folder, name).symlink_to(self._source.root / name)
        self._source.snapshot.write(self.variant, self.folder, self._source.root)
        project_copy = self._source.stage
        if project_copy and self.tree == project_copy.tree:
            written = self._source.snapshot.files(self.variant)
            for alias, real in project_copy.aliases.items():
                if real in written:
                    shutil.copy2(self.folder / real, clear_path(self.folder, alias))
        if key_of(self.targets[0]):
            self.text_path.write_bytes(self.variant[self.targets[0]])
