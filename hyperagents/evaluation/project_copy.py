"""The tree that agents, hooks and code are tried in: the project as Claude Code sees it, less the answers."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.formats.plugins import imported_prose
from hyperagents.store.snapshot import clear_path, files_under
from hyperagents.system.git import Repo

_LOADED = ("agents", "skills", "commands", "hooks", "rules", "CLAUDE.md", "settings.json", "settings.local.json")
# Where skill-creator and `claude plugin eval` keep assertions, and outputs that met them.
RESULT_FILES = re.compile(
    r"^\.claude/(skills/[^/]+/evals|(skills/)?[^/]+-workspace)/|(^|/)(evals|eval_metadata|grading)\.json$"
    r"|(^|/)evals/(.+/)?(graders/[^/]+\.md|case\.yaml)$"
)
_NEVER = (".git", "__pycache__", "node_modules", ".venv")


@dataclass(frozen=True)
class ProjectCopy:
    """A copy of the project with no answers in it, from which each trial's workspace is made."""

    tree: Path
    aliases: dict[str, str]  # each path under `.claude` that a link stood at, and the file that it led to
    root: Path  # the user's repository
    answer_files: Collection[Path]
    unseen: Sequence[str]  # what the copy's git ignores

    def write_at(self, revision: str, folder: Path) -> None:
        """Make such a copy of another revision. Claude Code's own files are still as they are on disk."""
        folder.mkdir()
        Repo(self.root).export(revision, folder)
        _without_answers(folder, self.root, self.answer_files)
        self.commit(folder)

    def commit(self, folder: Path) -> None:
        """Make the folder a repository with one commit, which has it as it is, and no trace of anything earlier."""
        clear_path(folder, ".git")
        Repo.create(folder, "The project", self.unseen)


def claude_files(root: Path) -> dict[str, Path]:
    """What Claude Code loads, tracked or not, each with the real file behind any link."""
    tops = [root / "CLAUDE.md", *(root / ".claude" / name for name in _LOADED)]
    return {path.relative_to(root).as_posix(): path.resolve() for top in tops for path in _walk(top, ())}


def build(checkout: Path, tree: Path, root: Path, keys: Collection[str], targets: Sequence[str]) -> ProjectCopy:
    """Make the copy at `tree`, from a checkout of the baseline. `keys` are the files that hold answers.

    It is a repository with one commit, since history may hold answers. Git is told to ignore the targets.
    """
    shutil.copytree(checkout, tree, symlinks=True)
    answer_files = {(root / key).resolve() for key in keys}
    aliases = _without_answers(tree, root, answer_files)
    copy = ProjectCopy(tree, aliases, root, answer_files, [*targets, *aliases, ".claude"])
    copy.commit(tree)
    return copy


def _without_answers(tree: Path, root: Path, answer_files: Collection[Path]) -> dict[str, str]:
    """Turn a checkout into a copy of the project. Returns `ProjectCopy.aliases`."""
    point_links_inward(tree, root)
    aliases = _copy_claude_files(tree, root, answer_files)
    _remove_answers(tree, root, answer_files)
    return aliases


def point_links_inward(tree: Path, root: Path) -> None:
    """Make each link into the user's repository lead to the same place in the copy."""
    for link in filter(Path.is_symlink, list(tree.rglob("*"))):
        real = _real(link)
        if real.is_relative_to(root) and not real.is_relative_to(tree):
            link.unlink()
            link.symlink_to(os.path.relpath(tree / real.relative_to(root), link.parent))


def _copy_claude_files(tree: Path, root: Path, answer_files: Collection[Path]) -> dict[str, str]:
    """Replace the copy's `.claude` with the user's, as plain files. Returns `ProjectCopy.aliases`."""
    clear_path(tree, ".claude")
    names = [name for name in files_under(Repo(root), ".claude") if not name.startswith(".claude/worktrees/")]
    real_files = {name: _real(root / name) for name in (*names, "AGENTS.md")} | claude_files(root)
    real_files |= {name: _real(root / name) for name in imported_prose(root, real_files)}
    if "CLAUDE.md" not in real_files:  # an old one would be loaded in place of today's AGENTS.md
        clear_path(tree, "CLAUDE.md")
    aliases = {}
    for name, real in real_files.items():
        if real.is_file() and real not in answer_files and not RESULT_FILES.search(name):
            shutil.copy2(real, clear_path(tree, name))
            if real != root / name and real.is_relative_to(root):
                aliases[name] = real.relative_to(root).as_posix()
    return aliases


def _remove_answers(tree: Path, root: Path, answer_files: Collection[Path]) -> None:
    answers = [real.relative_to(root).as_posix() for real in answer_files if real.is_relative_to(root)]
    results = filter(RESULT_FILES.search, [path.relative_to(tree).as_posix() for path in tree.rglob("*.*")])
    for name in (*answers, ".hyperagents", *results):
        if os.path.lexists(tree / name):
            clear_path(tree, name)


def _real(path: Path) -> Path:
    """The path with its links followed. Unlike `resolve`, it does not raise at a loop of links."""
    return Path(os.path.realpath(path))


def _walk(path: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    """The files at or under a path. It follows links, except one that leads back to a folder that it is in."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.name not in _NEVER:
        real = path.resolve()
        if real not in ancestors:
            for child in sorted(path.iterdir()):
                yield from _walk(child, (*ancestors, real))
