"""Which Claude Code is run, and whether it has a login."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import shutil
from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.process import ask

TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"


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


def has_login() -> bool:
    """A token from `claude setup-token`, or the login that Claude Code itself keeps. We never read that one."""
    if not (program := find()):
        return False
    if os.environ.get(TOKEN):
        return True
    with contextlib.suppress(ValueError, KeyError, TypeError):
        said = ask([program, "auth", "status"], {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}).output
        return bool(json.JSONDecoder().raw_decode(said, said.index("{"))[0]["loggedIn"])
    return False
