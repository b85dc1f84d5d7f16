"""The only code that runs git. Apart from `commit_paths`, it never touches the working tree, the index or HEAD."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from hyperagents.errors import HyperagentsError, InputError
from hyperagents.spec.variant import file_digest

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.safecrlf=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_KEPT_VARIABLES = re.compile(r"GIT_(EXEC_PATH|CONFIG_\w+|(AUTHOR|COMMITTER)_(NAME|EMAIL))")
_NAME = "hyperagents"
OUR_EMAIL = "hyperagents@localhost"
IDENTITY = {
    "GIT_AUTHOR_NAME": _NAME,
    "GIT_AUTHOR_EMAIL": OUR_EMAIL,
    "GIT_COMMITTER_NAME": _NAME,
    "GIT_COMMITTER_EMAIL": OUR_EMAIL,
}


def _encoded(message: str) -> bytes:
    """A commit message as bytes that git will take."""
    return message.replace("\0", "").encode("utf-8", "replace")


class GitError(HyperagentsError):
    """A git command failed."""


def _each_after(flag: str, values: Sequence[str]) -> list[str]:
    """The flag and the first value, the flag and the second, and so on."""
    return [word for value in values for word in (flag, value)]


def _git(folder: Path, arguments: Sequence[str], stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """Run git in the folder, with no hooks and few of the user's `GIT_` variables, and return its output."""
    try:
        from git import Git
    except ImportError as error:
        raise HyperagentsError("git was not found: install it, or put it on PATH") from error

    variables = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", **(env or {})}
    # GitPython can add to the inherited environment but not take from it, hence `env -u`.
    inherited = [name for name in os.environ if name.startswith("GIT_") and name not in variables]
    inherited = [name for name in inherited if not _KEPT_VARIABLES.fullmatch(name)]
    command = ["git", *_each_after("-c", _SETTINGS), *arguments]
    if inherited:
        command = ["env", *_each_after("-u", inherited), *command]
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        # One `Git` for each call: shared between threads, GitPython's objects return wrong bytes.
        status, output, errors = Git(folder).execute(
            command,
            istream=source,
            env=variables,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status:
        raise GitError(f"git {arguments[0]} failed: {errors.strip()}")
    return output


def is_executable(path: Path, data: bytes) -> bool:
    """Whether a file should have its run bit: as it is on disk or, if it is new, by its first line."""
    return os.access(path, os.X_OK) if path.exists() else data.startswith(b"#!")


class Repo:
    """A git repository, named by the root of its working tree."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._modes: dict[str, str] = {}
        self._blobs: dict[tuple[str, bytes], str] = {}

    @classmethod
    def find(cls, folder: Path) -> Repo:
        """The repository that the folder is in. Raises `InputError` if there is none."""
        try:
            return cls(Path(cls(folder)._line("rev-parse", "--show-toplevel")).resolve())
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise InputError(f"{folder} is not in a git repository. Run `git init` there first.") from None

    @classmethod
    def create(cls, folder: Path, message: str, unseen: Sequence[str] = ()) -> Repo:
        """A new repository whose first commit holds the folder, less the `unseen` paths, which it ignores."""
        repo = cls(folder.resolve())
        repo._line("init", "--quiet", "--initial-branch=main")
        repo._line("add", "--all", "--force")
        if unseen:
            repo._line("rm", "-r", "--quiet", "--cached", "--ignore-unmatch", "--", *unseen)
            (repo.root / ".git/info").mkdir(exist_ok=True)
            (repo.root / ".git/info/exclude").write_bytes(b"".join(os.fsencode(f"/{path}\n") for path in unseen))
        repo._line("commit", "--quiet", "--allow-empty", "--message", message, env=IDENTITY)
        return repo

    @cached_property
    def shared_folder(self) -> Path:
        """The git folder that all linked worktrees have in common."""
        return self.root / self._line("rev-parse", "--git-common-dir")

    @property
    def is_busy(self) -> bool:
        """Whether a merge, a rebase or the like is under way, in which a commit of ours would have no place."""
        folder = self.root / self._line("rev-parse", "--git-dir")
        marks = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply")
        return any((folder / mark).exists() for mark in marks)

    def resolve(self, revision: str) -> str | None:
        """The id of the commit that a revision names, or none."""
        try:
            return self._line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def files(self, folder: str = ".") -> list[str]:
        """Tracked files, and untracked ones that are not ignored."""
        return sorted(set(self._paths("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", folder)))

    def files_at(self, commit: str, paths: Sequence[str]) -> list[str]:
        """The files that a commit has at or under these paths."""
        return self._paths("ls-tree", "-r", "-z", "--name-only", commit, "--", *paths)

    def tracked(self) -> dict[str, str]:
        """A name for the content of each tracked file, as it is on disk."""
        entries = (entry.split("\t", 1) for entry in self._paths("ls-files", "-z", "--stage"))
        names = {path: fields.split()[1] for fields, path in entries}
        for path in self._paths("ls-files", "-z", "--modified"):
            names[path] = file_digest(self.root / path) if (self.root / path).is_file() else ""
        return names

    def read(self, commit: str, path: str) -> bytes | None:
        """A file as a checkout of the commit would hold it."""
        try:
            return _git(self.root, ["cat-file", "--filters", f"{commit}:{path}"])
        except GitError:
            return None

    def uncommitted(self) -> list[str]:
        """Files that differ from HEAD, and untracked ones that are not ignored."""
        return [row[3:] for row in self._paths("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")]

    def changed_between(self, old: str, new: str) -> list[str]:
        return self._paths("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)

    def log(self, old: str | None, new: str) -> list[tuple[str, str, str]]:
        """The id, the committer's address and the message of each commit that `new` has and `old` lacks."""
        revisions = [new, f"^{old}"] if old else [new]
        commits = []
        for row in self._paths("log", "-z", "--no-show-signature", "--format=%H%n%ce%n%B", *revisions):
            commit, email, message = row.split("\n", 2)
            commits.append((commit, email, message))
        return commits

    def history(self, most: int) -> list[tuple[str, str, str]]:
        """The id, the parent and the message of HEAD's latest commits that have exactly one parent."""
        arguments = "-z", "--no-show-signature", "--min-parents=1", "--max-parents=1", "--format=%H%n%P%n%B"
        rows = self._paths("log", *arguments, f"-{most}") if self.resolve("HEAD") else []
        return [(commit, parent, message) for commit, parent, message in (row.split("\n", 2) for row in rows)]

    def lines_changed(self, old: str, new: str) -> dict[str, int]:
        """By file, how many lines were added or removed. A binary file has none."""
        rows = (
            row.split("\t", 2) for row in self._paths("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
        )
        return {path: 0 if added == "-" else int(added) + int(removed) for added, removed, path in rows}

    def remotes(self) -> list[str]:
        return self._line("remote").split()

    def branch(self) -> str:
        """The one that is checked out. It is empty if HEAD is detached."""
        return self._line("branch", "--show-current")

    def setting(self, name: str) -> str:
        """It is empty if it is not set."""
        return self._line("config", "--default=", "--", name)

    def other_copies(self) -> list[Path]:
        """The other folders on this machine that are known to have this history: worktrees, and local remotes."""
        lines = [*self._line("worktree", "list", "--porcelain").splitlines(), *self._line("remote", "-v").splitlines()]
        matches = (re.fullmatch(r"worktree (/.+)|\S+\t(?:file://)?(/.+) \(fetch\)", line) for line in lines)
        return [Path(match[1] or match[2]) for match in matches if match]

    def last_commit(self, paths: Sequence[str]) -> str:
        """The id of the last commit that changed any of these paths."""
        return self._line("rev-list", "-1", "HEAD", "--", *paths)

    def once_had(self, path: str) -> bool:
        """Whether a recent commit deleted this file."""
        return path in self._deleted

    @cached_property
    def _deleted(self) -> set[str]:
        """The files that were deleted in the last 500 commits that deleted anything."""
        arguments = "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=D", "--no-show-signature", "-500"
        return set(self._paths("log", *arguments)) if self.resolve("HEAD") else set()

    def authors(self) -> set[str]:
        """The names of the authors of the last 500 commits."""
        if not self.resolve("HEAD"):
            return set()
        return set(self._paths("log", "-z", "--format=%an", "--no-show-signature", "-500"))

    def ignores(self, path: str) -> bool:
        """Whether git would pass over a new file at this path."""
        try:
            self._line("check-ignore", "--stdin", "-z", stdin=os.fsencode(path), env={"GIT_LITERAL_PATHSPECS": "0"})
        except GitError:
            return False
        return True

    def is_committed(self, paths: Sequence[str]) -> bool:
        """Whether HEAD, the index and the disk all agree on these files."""
        return not self._paths("status", "--porcelain", "-z", "--ignored", "--untracked-files=all", "--", *paths)

    def commit(self, parent: str | None, files: Mapping[str, bytes | None], message: str, at: float) -> str:
        """The parent with these files written, or the parent itself if that changes nothing. No ref moves.

        A file that is none is deleted. The same arguments give the same commit, so a resumed run can repeat this.
        """
        tree = self._tree(parent, files)
        if parent and tree == self._line("rev-parse", f"{parent}^{{tree}}"):
            return parent
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{int(at)} +0000")
        parents = ["-p", parent] if parent else []
        return self._line("commit-tree", tree, *parents, stdin=_encoded(message), env=IDENTITY | dates)

    def commit_to_branch(
        self, name: str, parent: str, files: Mapping[str, bytes | None], message: str, at: float
    ) -> str:
        """As `commit` and `create_branch`, in far fewer processes."""
        text = _encoded(message)
        committer = f"{_NAME} <{OUR_EMAIL}>"
        stream = (
            f"commit refs/heads/{name}\nmark :1\ncommitter {committer} {int(at)} +0000\ndata {len(text)}\n".encode()
        )
        stream += text + f"\nfrom {parent}\n".encode()
        for path, data in files.items():
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            if data is None:
                stream += f'D "{quoted}"\n'.encode()
                continue
            if path not in self._modes:
                self._modes[path] = self._line("ls-tree", parent, "--", path)[:6] or self._mode_of(path, data)
            if (path, data) not in self._blobs:
                self._blobs[path, data] = self._line("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
            stream += f'M {self._modes[path]} {self._blobs[path, data]} "{quoted}"\n'.encode()
        return self._line("fast-import", "--quiet", stdin=stream + b"\nget-mark :1\n")

    def patch(
        self, before: Mapping[str, bytes | None], after: Mapping[str, bytes | None], *, to_read: bool = False
    ) -> bytes:
        """The change from one set of files to another, as a patch that `git apply` takes. None stands for no file.

        One that is `to_read` has a file's text even where a filter, such as git-crypt, stores something else.
        """
        sides = ({path: data for path, data in files.items() if data is not None} for files in (before, after))
        trees = [self._tree(None, files, unfiltered=to_read) for files in sides]
        return _git(self.root, ["diff-tree", "--patch", "-M", "--binary", "--no-ext-diff", "--no-textconv", *trees])

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files into the folder."""
        with self._scratch_index(commit) as env:
            self._line("checkout-index", "--all", "--force", f"--prefix={folder}/", env=env)

    def apply(self, patch: bytes) -> None:
        """Apply a patch to a private checkout, such that `git diff` shows all of it, with its new files."""
        self._line("update-index", "-q", "--refresh")  # a copy's files have other times than its index says
        self._line("apply", "--index", "--whitespace=nowarn", stdin=patch)
        self._line("reset", "--quiet", "--intent-to-add")

    def create_branch(self, name: str, commit: str) -> None:
        """Make a branch at the commit, unless it is there already. One that is elsewhere is an error."""
        if self.resolve(f"refs/heads/{name}") != commit:
            self._line("update-ref", f"refs/heads/{name}", commit, "")

    def hold(self, name: str, commit: str) -> None:
        """Keep a commit that is on no branch from being pruned."""
        self._line("update-ref", f"refs/hyperagents/{name}", commit)

    def held(self) -> list[str]:
        return self._line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/hyperagents").split()

    def release(self, name: str) -> None:
        self._line("update-ref", "-d", f"refs/hyperagents/{name}")

    def unlock_branches(self, name: str) -> None:
        """Remove the locks that a killed git left on this branch, or on those under it. They must be ours alone."""
        path = self.shared_folder / "refs" / "heads" / name
        for lock in (path.with_name(f"{path.name}.lock"), *path.glob("*.lock")):
            lock.unlink(missing_ok=True)

    def delete_branch(self, name: str, commit: str) -> None:
        """Delete a branch, which must still be at the commit."""
        self._line("update-ref", "-d", f"refs/heads/{name}", commit)

    def idle_branches(self, prefix: str) -> dict[str, str]:
        """The commit of each branch under the prefix that no worktree has checked out."""
        listing = self._line(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)", f"refs/heads/{prefix}"
        )
        rows = [line.split(" ", 2) for line in listing.splitlines()]
        return {name: commit for name, commit, worktree in rows if not worktree}

    def commit_paths(self, paths: Sequence[str], message: str) -> str:
        """Commit these files as they are on disk to the user's branch. Whatever else is staged stays staged."""
        identity = {}
        for variable, ours in IDENTITY.items():
            part = variable.rpartition("_")[2]
            if not os.environ.get(variable) and not self.setting(f"user.{part.lower()}"):
                identity[variable] = os.environ.get(f"GIT_AUTHOR_{part}") or ours
        text = _encoded(message)
        new = self._paths("ls-files", "-z", "--others", "--", *paths)
        if new:
            self._line("add", "--intent-to-add", "--", *new)
        try:
            self._line("commit", "--quiet", "--only", "--file=-", "--", *paths, stdin=text, env=identity)
        except GitError:
            if new:
                self._line("rm", "--quiet", "--cached", "--force", "--", *new)
            raise
        return self._line("rev-parse", "HEAD")

    def _has_filter(self, path: str) -> bool:
        return self._paths("check-attr", "-z", "filter", "--", path)[-1] not in ("unspecified", "unset")

    def _mode_of(self, path: str, data: bytes) -> str:
        return "100755" if is_executable(self.root / path, data) else "100644"

    def _tree(self, parent: str | None, files: Mapping[str, bytes | None], *, unfiltered: bool = False) -> str:
        """The id of a tree that is the parent's, with these files written."""
        with self._scratch_index(parent) as env:
            staged = self._paths("ls-files", "-z", "--stage", "--", *files, env=env)
            modes = {entry.split("\t", 1)[1]: entry[:6] for entry in staged}
            entries = b""
            for path, data in files.items():
                if data is None:
                    entries += os.fsencode(f"0 {'0' * len(parent or '')}\t{path}\0")
                    continue
                how = "--no-filters" if unfiltered and self._has_filter(path) else f"--path={path}"
                blob = self._line("hash-object", "-w", "--stdin", how, stdin=data)
                mode = "100755" if modes.get(path) == "100755" else "100644"
                if path not in modes:
                    mode = self._mode_of(path, data)
                entries += os.fsencode(f"{mode} {blob}\t{path}\0")
            self._line("update-index", "--add", "--replace", "-z", "--index-info", stdin=entries, env=env)
            return self._line("write-tree", env=env)

    @contextlib.contextmanager
    def _scratch_index(self, commit: str | None) -> Iterator[dict[str, str]]:
        """The variables that point git at a temporary index, which holds the commit."""
        with tempfile.TemporaryDirectory(prefix="hyperagents-") as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self._line("read-tree", "--no-recurse-submodules", commit or "--empty", env=env)
            yield env

    def _line(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Run git, and return its output as text, without the last line end."""
        return os.fsdecode(_git(self.root, arguments, stdin, env)).removesuffix("\n")

    def _paths(self, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
        """Run a git command that has `-z`, and return the entries that it lists."""
        return self._line(*arguments, env=env).split("\0")[:-1]
