"""The files that a run's scores depend on. Scores from before and after a change to one must never be mixed."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from hyperagents.config import SCRIPT_SUFFIXES, Command, DomainConfig, listed
from hyperagents.errors import InputError, Unscored
from hyperagents.formats.files import read_bytes
from hyperagents.git import Repo
from hyperagents.variant import digest


def script_files(root: Path, command: Command | None) -> list[str]:
    """The words of a command that are files in the repository, or that name its script outright."""
    words = [word for word in listed(command) if len(word) < 255 and "\0" not in word and (root / word).is_file()]
    return [word for word in words if isinstance(command, str) or (root / word).resolve().is_relative_to(root)]


def domain_files(repo: Repo, name: str, config: DomainConfig) -> list[str]:
    """Its scripts, and what it says that they depend on."""
    files = script_files(repo.root, config.harness) + script_files(repo.root, config.reporter)
    for path in config.depends_on:
        if not (repo.root / path).exists():
            raise InputError(f'the domain {name} "depends_on" {path}, which does not exist')
        files += repo.files(path) if (repo.root / path).is_dir() else [path]
    return [file for file in files if (repo.root / file).is_file()]


def helpers(repo: Repo, scripts: Iterable[str], except_for: Collection[str]) -> dict[str, str]:
    """The digests of code that lies beside these scripts, whether or not it is tracked."""
    folders = {(repo.root / script).parent for script in scripts}
    found = (
        path for folder in folders for path in folder.iterdir() if path.suffix in SCRIPT_SUFFIXES and path.is_file()
    )
    return take(repo.root, {os.path.relpath(path, repo.root) for path in found}.difference(except_for))


def take(root: Path, files: Iterable[str]) -> dict[str, str]:
    return {name: digest(read_bytes(root / name, name)) for name in files}


class Fingerprints:
    """Checked around every job, so a file is read again only when its size or its times change."""

    def __init__(self, root: Path, expected: Mapping[str, str]) -> None:
        self._root, self._expected = root, expected
        self._checked: dict[str, tuple[int, int, int]] = {}

    def check(self) -> None:
        for name, expected in self._expected.items():
            try:
                status = (self._root / name).stat()
                stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                same = self._checked.get(name) == stamp or digest((self._root / name).read_bytes()) == expected
            except OSError:
                same = False
            if not same:
                raise Unscored("changed", f"{name} has changed since the run began. Put it back, or start a new run")
            self._checked[name] = stamp
