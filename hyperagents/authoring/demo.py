"""A scratch repository that holds the example domains, for `hyperagents demo`."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.models.local import SMOLLM3
from hyperagents.search.registry import GENERATIONAL
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.store.project import ProjectStore
from hyperagents.system.git import Repo

_PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Demo:
    """One way to run the demo: its model, its files, and what the user is told of it."""

    model: str
    config: str  # among the examples
    domains: tuple[str, ...]  # the folders that it needs
    options: dict[str, Any]
    about: str
    download: str


FULL = Demo(
    SMOLLM3,
    "domains/texts/config.json",
    ("texts",),
    {"generations": 2},
    "SmolLM3-3B answers the tasks, reads its failures and writes the edits, all on this machine. That takes minutes.",
    "6.2 GB to download, and 1.9 GB more on disk (`demo --quick` needs 720 MB)",
)
QUICK = Demo(
    "local",
    CONFIG_PATH,
    ("texts", "emails"),
    {"generations": 6, "strategy": GENERATIONAL},  # each new prompt is slow to start on this model
    "SmolLM2-360M answers the tasks on this machine. It is too small to write edits, so worked examples are added.",
    "720 MB to download",
)


def make_demo(folder: Path | None, example: str | None = None, demo: Demo = QUICK) -> ProjectStore:
    """Copy the examples into a new repository. A named example is a whole project, with its own config."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and the demo needs one")
    folder = folder or Path(tempfile.mkdtemp(prefix="hyperagents-demo-"))
    # A wheel carries the examples inside the package. In a checkout they lie beside it.
    examples = _PACKAGE / "_examples" if (_PACKAGE / "_examples").is_dir() else _PACKAGE.parent
    ignore = shutil.ignore_patterns("__pycache__")
    if example:
        shutil.copytree(examples / "domains" / example, folder, ignore=ignore, dirs_exist_ok=True)
        return ProjectStore(Repo.create(folder, f"Add the {example} example"))
    ignore = shutil.ignore_patterns("__pycache__", "config.json")
    for name in demo.domains:
        shutil.copytree(examples / "domains" / name, folder / "domains" / name, ignore=ignore)
    (folder / CONFIG_PATH).parent.mkdir()
    shutil.copy(examples / demo.config, folder / CONFIG_PATH)
    return ProjectStore(Repo.create(folder, "Add a prompt and its tasks"))
