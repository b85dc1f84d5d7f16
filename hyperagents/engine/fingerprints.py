"""The files that a run's scores depend on. Scores from before and after a change to one must never be mixed."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from hyperagents.errors import InputError, Unscored
from hyperagents.formats.files import read_json
from hyperagents.spec.config import CONFIG_PATH, SCRIPT_SUFFIXES, Command, DomainConfig, listed
from hyperagents.spec.variant import digest_of, file_digest
from hyperagents.system.git import Repo

_SHELL_WORD = re.compile(r"""'[^']*'|"[^"]*"|[;&|(`\n]|[^\s;&|()`<>]+""")
_RUNS_NEXT = re.compile(r"[;&|(`\n!]|(.*/)?(\.|source|exec|env|(ba|da|k|z)?sh|python[\d.]*|node|ruby|perl|php|lua)")


def script_files(root: Path, command: Command | None) -> list[str]:
    """The words of a command that are files in the repository, or that name its script outright."""
    words = [word for word in listed(command) if len(word) < 255 and "\0" not in word and (root / word).is_file()]
    return [word for word in words if isinstance(command, str) or (root / word).resolve().is_relative_to(root)]


def check_words(root: Path, argv: Sequence[str], targets: Collection[str]) -> list[str]:
    """The words of the bar's check, less any target that it only reads, as `markdownlint prompt.md` does."""
    paths = {root / target for target in targets}
    is_line = len(argv) > 2 and argv[0].endswith("sh") and argv[1] == "-c"
    words = [word.strip("'\"") for word in _SHELL_WORD.findall(argv[2])] if is_line else argv
    run = [
        word
        for before, word in itertools.pairwise([";", *(word for word in words if not word.startswith("-"))])
        if root / word in paths and (_RUNS_NEXT.fullmatch(before) or _is_script(root / word))
    ]
    return [*(word for word in argv if root / word not in paths), *run]


def _is_script(path: Path) -> bool:
    return path.suffix in SCRIPT_SUFFIXES or path.read_bytes().startswith(b"#!")


def domain_files(repo: Repo, name: str, config: DomainConfig) -> list[str]:
    """Its scripts, the code beside them if they have a folder of their own, and what it says that they depend on."""
    files = script_files(repo.root, config.harness) + script_files(repo.root, config.reporter)
    for folder in {(repo.root / script).parent for script in files} - {repo.root}:
        if any((repo.root / tasks).parent == folder for tasks in config.task_files.values()):  # the domain's own folder
            files += [os.path.relpath(path, repo.root) for path in _code_in(folder)]
    for path in config.depends_on:
        if not (repo.root / path).exists():
            raise InputError(f'the domain {name} "depends_on" {path}, which does not exist')
        files += repo.files(path) if (repo.root / path).is_dir() else [path]
    return [file for file in files if (repo.root / file).is_file()]


def helpers(repo: Repo, scripts: Iterable[str], except_for: Collection[str]) -> dict[str, str]:
    """The digests of code that lies beside these scripts, whether or not it is tracked."""
    folders = {(repo.root / script).parent for script in scripts}
    found = (path for folder in folders for path in _code_in(folder))
    return take(repo.root, {os.path.relpath(path, repo.root) for path in found}.difference(except_for))


def _code_in(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.suffix in SCRIPT_SUFFIXES and path.is_file()]


def take(root: Path, files: Iterable[str]) -> dict[str, str]:
    try:
        return {name: file_digest(root / name) for name in files}
    except OSError as error:
        raise InputError(f"{os.path.relpath(error.filename, root)}: {str(error.strerror).lower()}") from None


def config_part(root: Path, domains: Iterable[str]) -> str:
    """A fingerprint of the config that leaves out the other domains: these ones' names, a colon, and a digest."""
    config = read_json(root / CONFIG_PATH, CONFIG_PATH)
    names = sorted(domains)
    if isinstance(config, dict) and isinstance(config.get("domains"), dict):
        config = config | {"domains": [config["domains"].get(name) for name in names]}
    return f"{' '.join(names)}:{digest_of(config)}"


class Fingerprints:
    """Checked around every job, so a file is read again only when its size or its times change."""

    def __init__(self, root: Path, expected: Mapping[str, str]) -> None:
        self._root = root
        self._expected = expected
        self._checked: dict[str, tuple[int, int, int]] = {}

    def changed(self) -> list[str]:
        return [name for name in self._expected if not self._is_same(name)]

    def check(self) -> None:
        if changed := self.changed():
            names = ", ".join(changed[:5])
            if len(changed) > 5:
                names += f" and {len(changed) - 5} more"
            has, it = ("has", "it") if len(changed) == 1 else ("have", "them")
            raise Unscored("changed", f"{names} {has} changed since the run began. Put {it} back, or start a new run")

    def _is_same(self, name: str) -> bool:
        try:
            status = (self._root / name).stat()
            stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if self._checked.get(name) != stamp and self._fingerprint(name) != self._expected[name]:
                return False
        except (OSError, InputError):
            return False
        self._checked[name] = stamp
        return True

    def _fingerprint(self, name: str) -> str:
        """Older runs have a digest of the whole config."""
        domains, is_part, _ = self._expected[name].partition(":")
        return config_part(self._root, domains.split()) if is_part else file_digest(self._root / name)
