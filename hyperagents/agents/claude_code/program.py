"""Which Claude Code is run."""

from __future__ import annotations

import importlib.util
import shutil
from pathlib import Path

from hyperagents.errors import InputError


def find() -> str | None:
    """The path of the user's Claude Code, or else of the one in the `claude-agent-sdk` package."""
    if installed := shutil.which("claude"):
        return installed
    package = importlib.util.find_spec("claude_agent_sdk")
    if not package or not package.origin:
        return None
    bundled = Path(package.origin).parent / "_bundled" / "claude"
    return str(bundled) if bundled.is_file() else None


def require() -> str:
    """The path of Claude Code. Raises `InputError` if there is none."""
    program = find()
    if not program:
        raise InputError("Claude Code was not found. Install it, so that `claude` is on PATH.")
    return program


def stamp() -> str:
    """A text that changes when Claude Code is updated."""
    path = Path(require()).resolve()
    return f"{path} {path.stat().st_size}"
