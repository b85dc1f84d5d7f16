"""Optional dependencies, and how to install one that is missing."""

from __future__ import annotations

import importlib.util
import json
from collections.abc import Iterable
from importlib import metadata

from hyperagents.errors import InputError


def require_extra(extra: str, user: str, modules: Iterable[str]) -> None:
    """Raise `InputError`, with the command that installs the extra, if any of its modules is missing.

    `user` says in words what needs it.
    """
    if not all(map(importlib.util.find_spec, modules)):
        raise InputError(f'{user} needs the "{extra}" extra. Install it with: pip install "{_requirement(extra)}"')


def _requirement(extra: str) -> str:
    """The extra, from wherever this copy was installed: the name on PyPI belongs to someone else."""
    try:
        origin = json.loads(metadata.distribution("hyperagents").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    if "url" not in origin:
        return f"PATH/TO/YOUR/CLONE[{extra}]"
    url = origin["url"]
    if "vcs_info" in origin:
        url = f"git+{url}".replace("file:///", "file://localhost/")  # older versions of pip refuse one with no host
    return f"hyperagents[{extra}] @ {url}"
