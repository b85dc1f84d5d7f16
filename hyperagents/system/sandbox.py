"""Confining code that a model wrote: no network, no keys, and no writes outside its workspace."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.system.git import Repo
from hyperagents.system.process import ask

INSIDE = "HYPERAGENTS_SANDBOX"
_ISOLATED = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--die-with-parent")
_SHARED = ("/tmp", "/var/tmp", "/run")  # a socket there would answer, even through a read-only mount
_PRIVATE = (
    *(".ssh", ".aws", ".azure", ".config", ".claude", ".claude.json", ".gnupg", ".docker", ".kube", ".netrc"),
    *(".git-credentials", ".npmrc", ".pypirc"),
)
_KEPT = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "USER", "VIRTUAL_ENV", "PYENV_ROOT", "JAVA_HOME")


def require_sandbox(user: str) -> None:
    """Raise `InputError` unless bubblewrap works on this machine. `user` says in words what needs it."""
    if problem := _problem(shutil.which("bwrap")):
        raise InputError(
            f"{user}, and there is no sandbox: {problem}. Give --no-sandbox to run that code with all your own rights."
        )


def has_sandbox() -> bool:
    return not _problem(shutil.which("bwrap"))


@functools.cache
def _problem(bwrap: str | None) -> str | None:
    """Why there can be no sandbox, or none if there can."""
    if not bwrap:
        return "install bubblewrap" if sys.platform == "linux" else "it needs bubblewrap, which runs only on Linux"
    done = ask([bwrap, *_ISOLATED, "true"])
    return f"bubblewrap does not work here{done.tail()}" if done.code else None


@dataclass(frozen=True)
class Sandbox:
    """Wraps commands in bubblewrap. If it is not `enabled`, it only cleans their environment."""

    hidden: Sequence[Path] = ()  # the user's repository, which has the answers, and other jobs' files
    enabled: bool = True

    @classmethod
    def around(cls, repo: Repo, scratch: Path, others: Sequence[Path] = (), *, enabled: bool) -> Sandbox:
        """One that hides the repository, every known copy of it, the folder that holds `scratch`, and `others`."""
        return cls([repo.root, repo.shared_folder, *repo.other_copies(), scratch.parent, *others], enabled)

    def prefix(
        self,
        folder: Path,
        home: Path,
        variables: Mapping[str, str],
        shown: Sequence[Path] = (),
        *,
        is_users: bool = False,
        is_measured: bool = False,
    ) -> list[str]:
        """What goes before a command. `folder` and `home` can be written, and `shown` only read, wherever they are.

        A command that `is_users`, and not a model's, may change git's settings too. One that `is_measured` has its
        temporary files in `home`, and can write nowhere else, so that all it writes can be counted.
        """
        (home / ".claude").mkdir(parents=True, exist_ok=True)
        inherited = {name: os.environ[name] for name in _KEPT if name in os.environ}
        fixed = {"HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1", INSIDE: str(int(self.enabled))}
        environment = {**inherited, **fixed, **variables}
        clean_env = ["env", "-i", *(f"{name}={value}" for name, value in environment.items())]
        if not self.enabled:
            return clean_env
        mounts = self._mounts(folder, home, shown, is_users=is_users, is_measured=is_measured)
        return [shutil.which("bwrap") or "bwrap", *_ISOLATED, "--cap-drop", "ALL", "--clearenv", *mounts, *clean_env]

    def _mounts(
        self, folder: Path, home: Path, shown: Sequence[Path], *, is_users: bool, is_measured: bool
    ) -> list[str]:
        """Bubblewrap's arguments that hide, show and open paths. A folder is mounted before what is inside it."""
        private = [*(Path.home() / name for name in _PRIVATE), Path(os.environ.get("CLAUDE_CONFIG_DIR") or "/run")]
        hidden = sorted({path.resolve() for path in (*map(Path, _SHARED), *private, *self.hidden) if path.exists()})
        readable = {path for path in (*_programs(), *shown) if path.exists() and path.resolve() not in hidden}
        mounts = {path: ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path] for path in hidden}
        mounts |= {path: ["--ro-bind", path, path] for path in readable if any(map(path.is_relative_to, hidden))}
        mounts |= {path: ["--bind", path, path] for path in (folder, home)}
        if not is_users and (folder / ".git").exists():
            mounts[folder / ".git"] = ["--bind", folder / ".git", folder / ".git"]
            # Programs outside the sandbox, Claude Code and its git, obey what is in these.
            obeyed = (folder / name for name in (".git/config", ".git/hooks"))
            mounts |= {path: ["--ro-bind", path, path] for path in obeyed if path.exists()}
        frozen = []
        if is_measured:
            for path in (Path("/tmp").resolve(), Path("/dev/shm")):
                (home / f".{path.name}").mkdir(exist_ok=True)
                mounts[path] = ["--bind", home / f".{path.name}", path]
            frozen = [Path("/dev"), *(path for path, words in mounts.items() if words[0] == "--tmpfs")]
        steps = [*(mounts[path] for path in sorted(mounts)), *(["--remount-ro", path] for path in frozen)]
        return [str(word) for words in steps for word in words]


def _programs() -> Iterator[Path]:
    """The folders that programs need in order to run. A virtual environment is often inside the repository."""
    yield from (Path(sys.prefix), Path(sys.base_prefix))
    for folder in map(Path, os.get_exec_path()):
        if folder.is_absolute():
            is_whole = any((folder.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
            yield folder.parent if is_whole or folder.parent.name == "node_modules" else folder
