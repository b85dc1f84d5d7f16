"""The strategies, by name, and the rules that tie options to them. Importing this loads none of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperagents.errors import InputError
from hyperagents.util.registry import Registry

if TYPE_CHECKING:
    from hyperagents.search.kind import StrategyKind
    from hyperagents.spec.options import Options

GENERATIONAL = "generational"
STRATEGIES: Registry[StrategyKind] = Registry(
    "strategy",
    "hyperagents.strategies",
    {
        "pooled": "hyperagents.search.pooled.kind:PooledKind",
        GENERATIONAL: "hyperagents.search.generational:GenerationalKind",
    },
)


def with_strategy(options: Options) -> Options:
    """The options with their strategy settled. Raises `InputError` if they conflict.

    Choosing how parents are selected chooses the strategy too.
    """
    if "parent_selection" in options.model_fields_set:
        if "strategy" in options.model_fields_set and options.strategy != GENERATIONAL:
            raise InputError("--parent-selection belongs to the generational strategy")
        options = options.model_copy(update={"strategy": GENERATIONAL})
    if options.goal not in STRATEGIES.get(options.strategy).goals:
        able = [name for name in STRATEGIES.built_in if options.goal in STRATEGIES.get(name).goals]
        raise InputError(f'the goal "{options.goal}" needs the {" or the ".join(able)} strategy')
    return options


def block_warnings(strategy: str) -> list[str]:
    """What to tell the user of a run whose scores came in blocks, and not one for each task."""
    if strategy == "pooled":
        return ["A metric is not a mean over tasks, so results could not be pooled: the search was generational."]
    return []
