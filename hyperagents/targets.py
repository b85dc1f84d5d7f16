"""Targets: from what the user names to a variant, and from a variant back to files."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hyperagents import limits
from hyperagents.errors import InputError, Refused
from hyperagents.formats import strings
from hyperagents.formats.files import read_bytes
from hyperagents.git import Repo
from hyperagents.variant import Variant

_PROSE = ("", ".md", ".mdx", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".hbs", ".tmpl", ".xml")


def file_of(target: str) -> str:
    return target.partition("::")[0]


def key_of(target: str) -> str:
    return target.partition("::")[2]


def is_prose(part: str) -> bool:
    """Whether it is a prompt, and not code or data."""
    return bool(key_of(part)) or PurePosixPath(part).suffix.lower() in _PROSE


def main_file_first(parts: Iterable[str]) -> list[str]:
    """A skill's folder has one."""
    return sorted(parts, key=lambda part: PurePosixPath(part).name.lower() != "skill.md")


def covers(target: str, other: str) -> bool:
    """Whether `other` is the target, or lies inside it."""
    return other == target or other.startswith((f"{target}/", f"{target}::"))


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
        parts, hosts = {}, {}
        for target in targets:
            name, path = file_of(target), repo.root / file_of(target)
            if inner := next((other for other in targets if other != target and covers(target, other)), None):
                raise InputError(f"the target {inner} is already part of the target {target}")
            if not path.exists():
                raise InputError(f"the target {name} does not exist")
            if any(
                (repo.root / above / ".git").exists()
                for above in [PurePosixPath(name), *PurePosixPath(name).parents][:-1]
            ):
                raise InputError(f"the target {name} is in a submodule. Run hyperagents inside that repository.")
            if key := key_of(target):
                hosts[name] = read_bytes(path, name)
                parts[target] = strings.read_string(name, hosts[name], key).encode("utf-8", "surrogatepass")
            else:
                files = [f for f in files_under(repo, name) if _is_plain(repo.root / f)] if path.is_dir() else [name]
                if any(file.lower() == f"{name.lower()}/skill.md" for file in files):  # a skill keeps its tests inside
                    files = [file for file in files if not file.startswith(f"{name}/evals/")]
                _require_few(name, [repo.root / file for file in files])
                parts |= {file: read_bytes(repo.root / file, file) for file in files}
            if not any(covers(target, part) for part in Variant(parts).texts):
                raise InputError(f"the target {target} holds no UTF-8 text")
        return cls(targets, Variant(parts), Variant(hosts))

    def files(self, variant: Variant) -> dict[str, bytes]:
        """The whole files that hold this variant."""
        files = dict(self.hosts)
        for part, data in variant.items():
            name, key = file_of(part), key_of(part)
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
            name, key = file_of(part), key_of(part)
            if (data := source(name)) is None:
                raise InputError(f"{name} does not exist {where}")
            parts[part] = strings.read_string(name, data, key).encode("utf-8", "surrogatepass") if key else data
        return Variant(parts)

    def read_edited(self, folder: Path) -> Variant:
        """The variant in a private copy that a proposer has edited. It may have changed nothing but the targets."""
        found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
        extra = found - {file_of(part) for part in self.baseline}
        if added := sorted(f for f in extra if any(covers(target, f) for target in self.targets)):
            raise Refused(f"it adds the file {added[0]}: only the targets' present files may change")
        try:
            variant = self.read(lambda f: read_bytes(folder / f, f) if _is_plain(folder / f) else None, "any more")
            files = self.files(variant)
            for name in self.hosts:
                if strings.meaning(name, files[name]) != strings.meaning(name, (folder / name).read_bytes()):
                    raise Refused(f"it changes {name} outside the target string")
        except (InputError, UnicodeDecodeError) as error:
            raise Refused(str(error)) from None
        return variant


def files_under(repo: Repo, folder: str) -> list[str]:
    """Those that git does not ignore, unless it ignores the whole folder, as it often does `.claude`."""
    ignored = (path for path in (repo.root / folder).rglob("*") if path.is_file() or path.is_symlink())
    return repo.files(folder) or sorted(path.relative_to(repo.root).as_posix() for path in ignored)


def _require_few(target: str, files: Sequence[Path]) -> None:
    if len(files) > limits.TARGET_FILES:
        raise InputError(f"the target {target} has {len(files):,} files, and the limit is {limits.TARGET_FILES:,}")
    if len(files) > 1 and sum(file.stat().st_size for file in files) > limits.FILE_BYTES:
        raise InputError(f"the target {target} is over the limit of {limits.FILE_BYTES // limits.MB} MB")


def _is_plain(path: Path) -> bool:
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


_LIKELY: Mapping[str, str] = {
    "a prompt file": r"(^|/)(prompts?/.*|[^/]*(prompt|system|instructions)[^/]*)\.(md|txt|prompt|j2|jinja2?)$",
    "a prompt": r"\.prompt$",
    "a Claude Code agent": r"(^|/)agents/.*\.md$",
    "a skill": r"(^|/)skill\.md$",
    "a Claude Code command": r"(^|/)\.claude/commands/.*\.md$",
    "project instructions": r"(^|/)(claude|agents)\.md$",
}
_UNLIKELY = re.compile(r"(^|/)(readme[^/]*$|(node_modules|vendor|\.?venv|site-packages|runs|\.hyperagents)/)", re.I)
_PROMPT_NAME = re.compile("prompt|system|instruction", re.IGNORECASE)


def likely_targets(repo: Repo, most: int = 12) -> dict[str, str]:
    """Targets that the user may mean, the likeliest first, each with what it seems to be."""
    files = [name for name in repo.files() if not _UNLIKELY.search(name) and _is_plain(repo.root / name)]
    files.sort(key=lambda name: (bool(re.search(r"(^|/)(tests?|docs?)/", name)), name.count("/"), name))
    found: dict[str, str] = {}
    for kind, pattern in _LIKELY.items():
        found |= {name: kind for name in files if name not in found and re.search(pattern, name, re.IGNORECASE)}
    for name in (name for name in files if strings.holds_strings(name) and not is_prose(name)):
        if len(found) >= most:
            break
        path = repo.root / name
        if path.stat().st_size < 200_000 and _PROMPT_NAME.search(name + (data := path.read_bytes()).decode("latin-1")):
            try:
                values = strings.list_strings(name, data)
            except InputError:
                continue
            for key, value in values.items():
                if len(value.split()) >= 4 and _PROMPT_NAME.search(key) and not re.search(r"(^|\.)\d+\.", key):
                    found[f"{name}::{key}"] = "a string"
    return dict(list(found.items())[:most])
