"""Pushing a branch and opening a pull request, with the user's own git settings, hooks, keys and `gh`."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path

from hyperagents.errors import HyperagentsError
from hyperagents.system.process import ask

_SECONDS = 300.0
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1"}


def push(root: Path, remote: str, commit: str, branch: str) -> None:
    """It never writes over a branch that has other commits."""
    done = ask(["git", "push", "--", remote, f"{commit}:refs/heads/{branch}"], _UNATTENDED, root, _SECONDS)
    if done.code:
        raise HyperagentsError(f"git could not push {branch} to {remote}{done.tail()}")


def open_pull_request(root: Path, branch: str, base: str, title: str, body: str) -> str:
    """Its address, also if the branch has one already. Raises `HyperagentsError` if there is none."""
    if not shutil.which("gh"):
        raise HyperagentsError("GitHub's `gh` is not installed")
    with tempfile.TemporaryDirectory(prefix="hyperagents-") as folder:
        file = Path(folder, "body.md")
        file.write_text(body, "utf-8", "replace")
        argv = ["gh", "pr", "create", f"--head={branch}", f"--base={base}", f"--title={title}", f"--body-file={file}"]
        done = ask(argv, _UNATTENDED, root, _SECONDS)
    addresses: list[str] = re.findall(r"https://\S+/pull/\d+", done.output)
    if not addresses or (done.code and "already exists" not in done.output):
        raise HyperagentsError(f"`gh pr create` failed{done.tail()}")
    return addresses[-1]
