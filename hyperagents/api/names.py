"""What can be chosen by name, plug-ins included. Importing this is quick, so that `--help` can."""

from __future__ import annotations

from hyperagents.evaluation.registry import DOMAIN_KINDS
from hyperagents.proposing.registry import OPERATORS
from hyperagents.search.registry import STRATEGIES


def domain_kinds() -> list[str]:
    return DOMAIN_KINDS.names()


def operators() -> list[str]:
    """Those that a config may name."""
    return [name for name in OPERATORS.names() if name != "mutate"]


def strategies() -> list[str]:
    return STRATEGIES.names()


def examples() -> list[str]:
    """The projects that `demo --example` can set up. The demo itself is the example of `prompt`."""
    return [*(name for name in DOMAIN_KINDS.built_in if name not in ("prompt", "pytest")), "python-agent"]
