"""The tree that agents, hooks and code are tried in: the project as Claude Code sees it, less the answers."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.git import Repo
from hyperagents.targets import clear_path

_LOADED = ("agents", "skills", "commands", "hooks", "rules", "CLAUDE.md", "settings.json", "settings.local.json")
_NEVER = (".git", "__pycache__", "node_modules", ".venv")


@dataclass(frozen=True)
class Stage:
    tree: Path
    aliases: dict[str, str]  # each path under `.claude` that a link stood at, and the file that it led to


def claude_files(root: Path) -> dict[str, Path]:
    """What Claude Code loads, tracked or not, each with the real file behind any link."""
    tops = [root / "CLAUDE.md", *(root / ".claude" / name for name in _LOADED)]
    return {path.relative_to(root).as_posix(): path.resolve() for top in tops for path in _walk(top, ())}


def build(checkout: Path, tree: Path, root: Path, keys: Collection[str], targets: Sequence[str]) -> Stage:
    """It is a repository with one commit, since history may hold answers. Git is told to ignore the targets."""
    shutil.copytree(checkout, tree, symlinks=True)
    for link in filter(Path.is_symlink, list(tree.rglob("*"))):
        if (real := link.resolve()).is_relative_to(root) and not real.is_relative_to(tree):
            link.unlink()
            link.symlink_to(os.path.relpath(tree / real.relative_to(root), link.parent))
    clear_path(tree, ".claude")
    answers, aliases = {(root / key).resolve() for key in keys}, {}
    for name, real in claude_files(root).items():
        if real not in answers and "evals" not in Path(name).parts[3:]:
            shutil.copy2(real, clear_path(tree, name))
            if real != root / name and real.is_relative_to(root):
                aliases[name] = real.relative_to(root).as_posix()
    for name in Repo(root).files(".claude"):  # such as a script that a hook calls
        if (root / name).is_file() and not (root / name).is_symlink() and len(Path(name).parts) == 2:
            shutil.copy2(root / name, clear_path(tree, name))
    inside = [real.relative_to(root).as_posix() for real in answers if real.is_relative_to(root)]
    for name in (*inside, ".hyperagents", *(path.relative_to(tree).as_posix() for path in tree.rglob("evals.json"))):
        if os.path.lexists(tree / name):
            clear_path(tree, name)
    Repo.create(tree, "The project", [*targets, *aliases, ".claude"])
    return Stage(tree, aliases)


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.name not in _NEVER and (real := path.resolve()) not in above:
        for inner in sorted(path.iterdir()):
            yield from _walk(inner, (*above, real))
