"""The choices of one run that are not in the config."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from hyperagents.spec.records import Record

Goal = Literal["better", "cheaper"]
ParentSelection = Literal["random", "latest", "best", "score_prop", "score_child_prop", "pareto"]
DEFAULT_STRATEGY = "pooled"
DEFAULT_GENERATIONS = 20
ADJUSTABLE = ("workers", "patience", "cluster", "no_sandbox")  # the options that a resumed run may change


class Options(Record):
    """A run's caps, its workers and its way of searching, as flags or arguments set them."""

    generations: int | None = Field(default=None, ge=0)  # by default 20 or, for `pooled`, what a cap allows
    stall: int = 10
    max_cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_task_runs: int | None = Field(default=None, ge=1)
    max_unpriced_runs: int | None = None  # stands in for the dollar cap where nobody reports a cost
    workers: int = Field(default=4, ge=1)
    patience: float = Field(default=60.0, ge=0, allow_inf_nan=False)  # seconds to wait out an outage before pausing
    cluster: str | None = None
    no_cache: bool = False
    no_sandbox: bool = False
    seed: int = 0
    strategy: str = DEFAULT_STRATEGY
    goal: Goal = "better"
    model: str | None = None  # to search on, in place of the domains' own. A comparison then takes the verdict's place.
    parent_selection: ParentSelection = "score_child_prop"
    skip_staged: bool = False
