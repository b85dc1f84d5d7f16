"""A variant's private copy on disk, for one job."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from hyperagents.evaluation.changes import copy_files
from hyperagents.evaluation.project_copy import ProjectCopy
from hyperagents.evaluation.registry import traits_of
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.targets import covers, file_of, is_code, key_of
from hyperagents.spec.variant import Variant
from hyperagents.store.files import remove_empty_folders
from hyperagents.store.snapshot import Snapshot, clear_path
from hyperagents.system.functions import VIRTUAL_ENVIRONMENTS
from hyperagents.system.git import IDENTITY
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
    blind: Path | None = None  # the checkout less all that holds answers, for code that is not trusted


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
        removed: Collection[str] | None = None,
    ) -> None:
        """With a `tree`, it is a whole copy of that, with links to the user's files that `carry` names.

        `removed` are files of the baseline that this version of the targets does not have: by default, all it lacks.
        """
        self.variant = variant
        self.targets = targets
        self.tree = tree
        self.sandbox = source.sandbox
        self._source = source
        self.revision: str | None = None  # of the project, if not the baseline's. It must be set before any use.
        self._carry = carry
        self._removed = source.snapshot.baseline.keys() - variant.keys() if removed is None else removed
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    @classmethod
    def of(cls, source: WorkspaceSource, variant: Variant, config: DomainConfig, removed: Collection[str] = ()) -> Self:
        """The workspace for a domain, whose targets may be more than those that the run changes."""
        if source.stage and traits_of(config).needs_project_copy:
            tree: Path | None = source.stage.tree
        elif config.workspace == "checkout":
            tree = source.checkout
        else:
            tree = None
        kept = {part: data for part, data in source.snapshot.baseline.items() if part not in removed}
        return cls(source, Variant({**kept, **variant}), source.snapshot.targets, tree, config.carry, removed)

    @property
    def is_baseline(self) -> bool:
        return self.variant == self._source.snapshot.baseline

    def with_variant(self, variant: Variant) -> Workspace:
        """A fresh workspace like this one, for the given variant."""
        return Workspace(self._source, variant, self.targets, self.tree, self._carry, self._removed)

    def on(self, tree: Path | None) -> Workspace:
        """A fresh workspace with the same variant, in a copy of another tree."""
        return Workspace(self._source, self.variant, self.targets, tree, self._carry, self._removed)

    def with_baseline_code(self) -> Workspace:
        """A fresh workspace that has only the variant's changes to prompts and data, so it is safe to run code in."""
        baseline = self._source.snapshot.baseline
        safe = {part: self.variant[part] for part in baseline if part in self.variant and not is_code(part)}
        return Workspace(self._source, Variant({**baseline, **safe}), self.targets, self.tree, self._carry)

    def hide_candidate(self) -> None:
        """Remove the variant's files, `.claude` and `.git`, since judges must not see whose work it is."""
        for name in (".claude", ".git", *map(file_of, self.variant)):
            clear_path(self.folder, name)

    def confined(
        self,
        variables: Mapping[str, str],
        shown: Sequence[Path] = (),
        home: Path | None = None,
        *,
        is_users: bool = False,
        is_measured: bool = False,
    ) -> list[str]:
        """What goes before a command, to run it in the sandbox."""
        carried = [self._source.root / name for name in self._carry]
        home = home or self.scratch / "home"
        return self.sandbox.prefix(
            self.folder, home, variables, [*carried, *shown], is_users=is_users, is_measured=is_measured
        )

    @property
    def environments(self) -> list[Path]:
        """Where the user's repository keeps the packages that its programs need."""
        return [self._source.root / name for name in VIRTUAL_ENVIRONMENTS]

    def commit(self) -> None:
        """Make the copy's one commit hold it as it now is."""
        assert self._source.stage
        self._source.stage.commit(self.folder)

    def keep_start(self) -> None:
        """Keep the folder as it now is, as `start`."""
        copy_files(self.folder, self.scratch / "start")

    @property
    def start(self) -> Path:
        """The project as it was before any work on it."""
        assert self.tree
        kept = self.scratch / "start"
        return kept if kept.exists() else self.tree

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
        if self.tree:
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [self._import_path, os.environ.get("PYTHONPATH")]))
        return variables

    @property
    def working_variables(self) -> dict[str, str]:
        """The environment of a command that works on the copy, in the sandbox."""
        return {"PYTHONPATH": self._import_path, "CLAUDE_PROJECT_DIR": str(self.folder), **IDENTITY}

    @property
    def _import_path(self) -> str:
        """It has `src` too, or an editable install would import the user's own files."""
        return os.pathsep.join(str(path) for path in (self.folder, self.folder / "src") if path.is_dir())

    def _lay_out(self) -> None:
        if self.revision and self._source.stage:
            self._source.stage.write_at(self.revision, self.folder)
        elif self.tree:
            shutil.copytree(self.tree, self.folder, symlinks=True)
        self.link_carried()
        self.write_variant()

    def link_carried(self) -> None:
        for name in self._carry if self.tree else []:
            if (self._source.root / name).exists():
                clear_path(self.folder, name).symlink_to(self._source.root / name)

    def write_variant(self) -> None:
        for name in self._removed:
            clear_path(self.folder, name)
            remove_empty_folders(self.folder, name)
        self._source.snapshot.write(self.variant, self.folder, self._source.root)
        project_copy = self._source.stage
        if project_copy and self.tree == project_copy.tree:
            written = self._source.snapshot.files(self.variant)
            for alias, real in project_copy.aliases.items():
                if real in written:
                    shutil.copy2(self.folder / real, clear_path(self.folder, alias))
        if key_of(self.targets[0]):
            texts = [text for part, text in self.variant.items() if covers(self.targets[0], part)]
            self.text_path.write_bytes(b"\n".join(texts))
