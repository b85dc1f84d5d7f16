"""Which Claude Code is run."""

from __future__ import annotations

import importlib.util
import shutil
from pathlib import Path

from hyperagents.errors import InputError


def find() -> str | None:
    """The user's own, or else the one in the `claude-agent-sdk` package."""
    if own := shutil.which("claude"):
        return own
    package = importlib.util.find_spec("claude_agent_sdk")
    bundled = Path(package.origin).parent / "_bundled" / "claude" if package and package.origin else None
    return str(bundled) if bundled and bundled.is_file() else None


def require() -> str:
    if not (program := find()):
        raise InputError("Claude Code was not found. Install it, so that `claude` is on PATH.")
    return program


def stamp() -> str:
    """Changes when Claude Code is updated."""
    path = Path(require()).resolve()
    return f"{path} {path.stat().st_size}"
