"""Targets: from what the user names to a variant, and from a variant back to files."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from hyperagents.errors import InputError, Refused
from hyperagents.formats import strings
from hyperagents.formats.files import read_bytes
from hyperagents.spec.targets import covers, file_of, key_of, overlap
from hyperagents.spec.variant import Variant
from hyperagents.system.git import Repo, is_executable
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
        most = limits.FOLDER_CHARS if self.folders else limits.TARGET_CHARS
        if (chars := self.baseline.chars) > most:
            raise InputError(
                f"{', '.join(self.targets)}: {chars:,} characters of text, and the limit for a target is "
                f"{most:,}. Name only the files that should change."
            )

    @property
    def folders(self) -> list[str]:
        """The targets in which a variant may add, delete and rename files."""
        return [target for target in self.targets if not key_of(target) and target not in self.baseline]

    def could_hold(self, name: str) -> bool:
        """Whether a file at this path would be part of one of the folders."""
        path = PurePosixPath(name)
        is_plain = str(path) == name and ".." not in path.parts and "::" not in name and name.isprintable()
        inside = [folder for folder in self.folders if name.startswith(f"{folder}/")]
        return is_plain and any(not _is_skill_test(name, folder, self.baseline) for folder in inside)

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

    def changes(self, before: Variant, after: Variant) -> dict[str, bytes | None]:
        """The whole files that differ, as `after` has them. One that it lacks is none."""
        files = self.files(after)
        return {name: files.get(name) for name in sorted(set(map(file_of, before.differs_in(after))))}

    def write(self, variant: Variant, folder: Path, root: Path) -> None:
        """Lay the variant out under `folder`, at the same paths and with the same run bits as under `root`."""
        for name, data in self.files(variant).items():
            path = clear_path(folder, name)
            path.write_bytes(data)
            if is_executable(root / name, data):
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
        paths = (path for top in self.folders for path in (folder / top).rglob("*"))
        names = (path.relative_to(folder).as_posix() for path in paths if is_plain_file(path))
        present = [name for name in names if self.could_hold(name) and (name in self.baseline or not is_litter(name))]
        others = [part for part in self.baseline if not overlap(self.folders, [part])]
        edited_targets = replace(self, baseline=Variant(dict.fromkeys([*present, *others], b"")))

        def edited(name: str) -> bytes | None:
            return read_bytes(folder / name, name) if is_own_file(folder, name) else None

        try:
            variant = edited_targets.read(edited, "any more")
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
    return [file for file in files if not _is_skill_test(file, target, files)]


def _is_skill_test(name: str, folder: str, files: Iterable[str]) -> bool:
    """A skill keeps its tests inside its folder, and they are no part of the target."""
    return name.startswith(f"{folder}/evals/") and any(file.lower() == f"{folder.lower()}/skill.md" for file in files)


def _require_few(target: str, files: Sequence[Path]) -> None:
    """Raise `InputError` if the target has too many files, or they are too large."""
    if len(files) > limits.TARGET_FILES:
        raise InputError(f"the target {target} has {len(files):,} files, and the limit is {limits.TARGET_FILES:,}")
    if len(files) > 1 and sum(file.stat().st_size for file in files) > limits.FILE_BYTES:
        raise InputError(f"the target {target} is over the limit of {limits.FILE_BYTES // limits.MB} MB")


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def is_own_file(folder: Path, name: str) -> bool:
    """Whether it is a plain file that no link leads to. Code that we do not trust may have made the folder."""
    return is_plain_file(folder / name) and (folder / name).resolve() == folder.resolve() / name


def is_litter(name: str) -> bool:
    """Whether running a program, or a checker, leaves such a file behind."""
    return any(re.fullmatch(r"__pycache__|\.\w*cache|node_modules", step) for step in PurePosixPath(name).parts)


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
