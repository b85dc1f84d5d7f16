"""Optional dependencies, and how to install one that is missing."""

from __future__ import annotations

import importlib.util
import json
from collections.abc import Iterable
from importlib import metadata

from hyperagents.errors import InputError


def require_extra(extra: str, user: str, modules: Iterable[str]) -> None:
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
    # Older versions of pip refuse a git URL with no host.
    url = f"git+{origin['url']}".replace("file:///", "file://localhost/") if "vcs_info" in origin else origin["url"]
    return f"hyperagents[{extra}] @ {url}"
