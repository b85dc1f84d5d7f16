"""The one application layer. The command line, the service and `optimize` all call it. It never prints or prompts.

Each name is loaded on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyperagents.api.project import Project as Project
    from hyperagents.api.run import Run as Run


def __getattr__(name: str) -> Any:
    if name not in ("Project", "Run"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{name.lower()}"), name)
