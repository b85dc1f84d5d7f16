"""Improves the prompts in a git repository, and tells you to ship only what it can prove.

The public surface is the names in `__all__`, the command line, and the files that it reads and writes. The modules
are internal.
"""

from typing import TYPE_CHECKING, Any

from hyperagents.errors import HyperagentsError, InputError, Paused

if TYPE_CHECKING:
    from hyperagents.builtin.callback import Example, Proposal, Score
    from hyperagents.library import Result, confirm, optimize

__version__ = "0.1.0"
__all__ = ["Example", "HyperagentsError", "InputError", "Paused", "Proposal", "Result", "Score", "confirm", "optimize"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hyperagents import library
    from hyperagents.builtin import callback

    return getattr(library if name in ("Result", "confirm", "optimize") else callback, name)
