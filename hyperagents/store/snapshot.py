"""Targets: from what the user names to a variant, and from a variant back to files."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hyperagents.errors import InputError, Refused
from hyperagents.formats import strings
from hyperagents.formats.files import read_bytes
from hyperagents.spec.targets import covers, file_of, key_of
from hyperagents.spec.variant import Variant
from hyperagents.system.git import Repo
from hyperagents.util import limits


def normalize(root: Path, target: str, start: Path | None = None, what: str = "target") -> str:
    """The target from the repository root, with symlinks resolved. It is looked for under `start` first."""
    name, separator, key = target.partition("::")
    path = ((start if start and (start / name).exists() else root) / name).resolve()
    if not path.is_relative_to(root):
        raise InputError(f"the {what} {name} is outside the repository, at {path}")
    relative = path.relative_to(root)
    if not relative.parts or ".git" in relative.parts:
        raise InputError(f"{name} cannot be the {what}: name a file, or a folder inside the repository")
    if separator and not key:
        raise InputError(f"the target {target} needs a name after ::")
    return relative.as_posix() + separator + key


@dataclass(frozen=True)
class Snapshot:
    """The targets as they were when a run began."""

    targets: Sequence[str]
    baseline: Variant
    hosts: Variant  # the whole files that string targets live in

    def __post_init__(self) -> None:
        if (chars := self.baseline.chars) > limits.TARGET_CHARS:
            raise InputError(
                f"{', '.join(self.targets)}: {chars:,} characters of text, and the limit for a target is "
                f"{limits.TARGET_CHARS:,}. Name only the files that should change."
            )

    @classmethod
    def take(cls, repo: Repo, targets: Sequence[str]) -> Snapshot:
        """Read the targets from disk. Raises `InputError` for one that cannot be optimized."""
        parts = {}
        hosts = {}
        for target in targets:
            name = file_of(target)
            path = repo.root / name
            if inner := next((other for other in targets if other != target and covers(target, other)), None):
                raise InputError(f"the target {inner} is already part of the target {target}")
            if not path.exists():
                raise InputError(f"the target {name} does not exist")
            if _is_in_submodule(repo, name):
                raise InputError(f"the target {name} is in a submodule. Run hyperagents inside that repository.")
            if key := key_of(target):
                hosts[name] = read_bytes(path, name)
                for meant in strings.keys_meant(name, hosts[name], key):
                    text = strings.read_string(name, hosts[name], meant)
                    parts[f"{name}::{meant}"] = text.encode("utf-8", "surrogatepass")
            else:
                files = _files_of(repo, name)
                _require_few(name, [repo.root / file for file in files])
                parts |= {file: read_bytes(repo.root / file, file) for file in files}
            if not any(covers(target, part) for part in Variant(parts).texts):
                raise InputError(f"the target {target} holds no UTF-8 text")
        return cls(targets, Variant(parts), Variant(hosts))

    def files(self, variant: Variant) -> dict[str, bytes]:
        """The whole files that hold this variant."""
        files = dict(self.hosts)
        for part, data in variant.items():
            name = file_of(part)
            key = key_of(part)
            files[name] = strings.write_string(name, files[name], key, data.decode()) if key else data
        return files

    def write(self, variant: Variant, folder: Path, root: Path) -> None:
        """Lay the variant out under `folder`, at the same paths and with the same run bits as under `root`."""
        for name, data in self.files(variant).items():
            path = clear_path(folder, name)
            path.write_bytes(data)
            if os.access(root / name, os.X_OK):
                path.chmod(0o755)

    def read(self, source: Callable[[str], bytes | None], where: str) -> Variant:
        """Another version of the same targets, from a reader of whole files."""
        parts = {}
        for part in self.baseline:
            name = file_of(part)
            key = key_of(part)
            data = source(name)
            if data is None:
                raise InputError(f"{name} does not exist {where}")
            parts[part] = strings.read_string(name, data, key).encode("utf-8", "surrogatepass") if key else data
        return Variant(parts)

    def read_edited(self, folder: Path) -> Variant:
        """The variant in a private copy that a proposer has edited. It may have changed nothing but the targets."""
        present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
        extra = present - {file_of(part) for part in self.baseline}
        if added := sorted(file for file in extra if any(covers(target, file) for target in self.targets)):
            raise Refused(f"it adds the file {added[0]}: only the targets' present files may change")

        def edited(name: str) -> bytes | None:
            return read_bytes(folder / name, name) if is_plain_file(folder / name) else None

        try:
            variant = self.read(edited, "any more")
            files = self.files(variant)
            for name in self.hosts:
                if strings.meaning(name, files[name]) != strings.meaning(name, (folder / name).read_bytes()):
                    raise Refused(f"it changes {name} outside the target string")
        except (InputError, UnicodeDecodeError) as error:
            raise Refused(str(error)) from None
        return variant


def files_under(repo: Repo, folder: str) -> list[str]:
    """A folder's files that git does not ignore, or all if it ignores the whole folder, as it often does `.claude`."""
    ignored = (path for path in (repo.root / folder).rglob("*") if path.is_file() or path.is_symlink())
    return repo.files(folder) or sorted(path.relative_to(repo.root).as_posix() for path in ignored)


def _is_in_submodule(repo: Repo, name: str) -> bool:
    path = PurePosixPath(name)
    below_root = [path, *path.parents][:-1]
    return any((repo.root / folder / ".git").exists() for folder in below_root)


def _files_of(repo: Repo, target: str) -> list[str]:
    """The files that make up a target that is a file or a folder."""
    if not (repo.root / target).is_dir():
        return [target]
    files = [file for file in files_under(repo, target) if is_plain_file(repo.root / file)]
    if any(file.lower() == f"{target.lower()}/skill.md" for file in files):  # a skill keeps its tests inside
        return [file for file in files if not file.startswith(f"{target}/evals/")]
    return files


def _require_few(target: str, files: Sequence[Path]) -> None:
    """Raise `InputError` if the target has too many files, or they are too large."""
    if len(files) > limits.TARGET_FILES:
        raise InputError(f"the target {target} has {len(files):,} files, and the limit is {limits.TARGET_FILES:,}")
    if len(files) > 1 and sum(file.stat().st_size for file in files) > limits.FILE_BYTES:
        raise InputError(f"the target {target} is over the limit of {limits.FILE_BYTES // limits.MB} MB")


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def clear_path(folder: Path, name: str) -> Path:
    """Make room for `name` in a private folder, such that writing it cannot follow a symlink out of the folder."""
    path = folder
    for step in PurePosixPath(name).parts:
        path.mkdir(exist_ok=True)
        path = path / step
        if path.is_symlink():
            path.unlink()
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path
