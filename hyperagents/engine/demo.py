"""A scratch repository that holds the example domains, for `hyperagents demo`."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from hyperagents.config import CONFIG_PATH
from hyperagents.engine.project import Project
from hyperagents.errors import InputError
from hyperagents.git import Repo

_PACKAGE = Path(__file__).parent.parent
OPTIONS = {"generations": 6, "strategy": "generational"}  # each new prompt is slow to start on the embedded model


def make_demo(folder: Path | None, example: str | None = None) -> Project:
    """A named example is a whole project, with its own config."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and the demo needs one")
    folder = folder or Path(tempfile.mkdtemp(prefix="hyperagents-demo-"))
    # A wheel carries the examples inside the package. In a checkout they lie beside it.
    examples = _PACKAGE / "_examples" if (_PACKAGE / "_examples").is_dir() else _PACKAGE.parent
    ignore = shutil.ignore_patterns("__pycache__")
    if example:
        shutil.copytree(examples / "domains" / example, folder, ignore=ignore, dirs_exist_ok=True)
        return Project(Repo.create(folder, f"Add the {example} example"))
    for name in ("texts", "emails"):
        shutil.copytree(examples / "domains" / name, folder / "domains" / name, ignore=ignore)
    (folder / CONFIG_PATH).parent.mkdir()
    shutil.copy(examples / CONFIG_PATH, folder / CONFIG_PATH)
    return Project(Repo.create(folder, "Add a prompt and its two domains"))
