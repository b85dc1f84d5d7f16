"""The tree that agents, hooks and code are tried in: the project as Claude Code sees it, less the answers."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.store.snapshot import clear_path, files_under
from hyperagents.system.git import Repo

_LOADED = ("agents", "skills", "commands", "hooks", "rules", "CLAUDE.md", "settings.json", "settings.local.json")
# Where skill-creator keeps assertions, and outputs that met them.
_RESULTS = re.compile(
    r"^\.claude/(skills/[^/]+/evals|(skills/)?[^/]+-workspace)/|(^|/)(evals|eval_metadata|grading)\.json$"
)
_NEVER = (".git", "__pycache__", "node_modules", ".venv")


@dataclass(frozen=True)
class ProjectCopy:
    tree: Path
    aliases: dict[str, str]  # each path under `.claude` that a link stood at, and the file that it led to


def claude_files(root: Path) -> dict[str, Path]:
    """What Claude Code loads, tracked or not, each with the real file behind any link."""
    tops = [root / "CLAUDE.md", *(root / ".claude" / name for name in _LOADED)]
    return {path.relative_to(root).as_posix(): path.resolve() for top in tops for path in _walk(top, ())}


def build(checkout: Path, tree: Path, root: Path, keys: Collection[str], targets: Sequence[str]) -> ProjectCopy:
    """It is a repository with one commit, since history may hold answers. Git is told to ignore the targets."""
    shutil.copytree(checkout, tree, symlinks=True)
    for link in filter(Path.is_symlink, list(tree.rglob("*"))):
        if (real := _real(link)).is_relative_to(root) and not real.is_relative_to(tree):
            link.unlink()
            link.symlink_to(os.path.relpath(tree / real.relative_to(root), link.parent))
    clear_path(tree, ".claude")
    answers = {(root / key).resolve() for key in keys}
    aliases = {}
    repo = Repo(root)
    beside = [name for name in files_under(repo, ".claude") if not name.startswith(".claude/worktrees/")]
    for name, real in ({name: _real(root / name) for name in beside} | claude_files(root)).items():
        if real.is_file() and real not in answers and not _RESULTS.search(name):
            shutil.copy2(real, clear_path(tree, name))
            if real != root / name and real.is_relative_to(root):
                aliases[name] = real.relative_to(root).as_posix()
    inside = [real.relative_to(root).as_posix() for real in answers if real.is_relative_to(root)]
    found = [name for path in tree.rglob("*.json") if _RESULTS.search(name := path.relative_to(tree).as_posix())]
    for name in (*inside, ".hyperagents", *found):
        if os.path.lexists(tree / name):
            clear_path(tree, name)
    Repo.create(tree, "The project", [*targets, *aliases, ".claude"])
    return ProjectCopy(tree, aliases)


def _real(path: Path) -> Path:
    """Unlike `resolve`, it does not raise at a loop of links."""
    return Path(os.path.realpath(path))


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.name not in _NEVER and (real := path.resolve()) not in above:
        for inner in sorted(path.iterdir()):
            yield from _walk(inner, (*above, real))
