"""A task with a starting state, or with tests of its end, and the files that those need."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.evaluation.starting_state import set_up
from hyperagents.evaluation.verification import Verification, verified
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats.tasks import find_files
from hyperagents.judging.work import inner_path
from hyperagents.spec.coding import Setup, files_for_work, setup_of, verify_of
from hyperagents.spec.config import DomainConfig
from hyperagents.system.git import Repo
from hyperagents.system.process import ProcessManager


class CodingTask:
    """Making one raises `InputError` if its "setup" or its "verify" is malformed. A task may have neither."""

    def __init__(self, data: Mapping[str, Any], config: DomainConfig, root: Path) -> None:
        self.setup = setup_of(data)
        self.verify = verify_of(data)
        self.is_coding = bool(self.verify) or self.setup != Setup()
        self._found = find_files(files_for_work(data), config, root) if self.is_coding else {}
        self._repo = Repo(root)

    @property
    def secret_files(self) -> list[Path]:
        """Those on disk, which a checkout must not have."""
        return list(self._files.values())

    def check(self) -> None:
        """Raise `InputError` if anything that it names is missing."""
        for name, path in self._found.items():
            if not path:
                raise InputError(f"its file {name} does not exist")
        for revision in filter(None, [self.setup.revision, self.verify.revision if self.verify else None]):
            if not self._repo.resolve(revision):
                raise InputError(f"git has no revision {revision}. A shallow clone needs `git fetch --unshallow`")
        try:
            for place in self.verify.sources if self.verify else []:
                inner_path(place)
        except ValueError as error:
            raise InputError(f'in "verify", {error}') from None

    def begin(self, workspace: Workspace, processes: ProcessManager, *, has_files: bool) -> None:
        """Finish the starting state of a workspace that is at the task's revision, and has its `files`.

        Where there are tests to pass, the changes are committed, or `git diff` would show what to undo.
        """
        setup = self.setup
        set_up(workspace, setup, self._files, processes)
        is_changed = has_files or setup.patch or setup.script or setup.command
        if is_changed and (bool(self.verify) if setup.committed is None else setup.committed):
            workspace.commit()

    def verified(self, workspace: Workspace, processes: ProcessManager) -> Verification:
        verify = self.verify
        assert verify
        hidden: dict[str, bytes | None] = {}
        for place, name in verify.sources.items():
            if verify.revision:
                files = self._repo.files_at(verify.revision, [name]) or [name]
                hidden |= {place + file.removeprefix(name): self._repo.read(verify.revision, file) for file in files}
            else:
                source = self._files[name]
                paths = filter(Path.is_file, [source, *source.rglob("*")])
                hidden |= {str(place / path.relative_to(source)): path.read_bytes() for path in paths}
        return verified(workspace, verify, hidden, processes)

    @cached_property
    def _files(self) -> dict[str, Path]:
        return {name: path for name, path in self._found.items() if path}
