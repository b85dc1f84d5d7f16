"""A kind of strategy: what it can aim for, how much it will run, and how to build its plan."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel

from hyperagents.search.strategy import SearchContext
from hyperagents.spec.options import DEFAULT_GENERATIONS, Goal, Options
from hyperagents.spec.plan import Plan

LEARN_SAMPLE = 10  # more `learn` tasks are run on a parent for each child, so that each is shown something new


@dataclass(frozen=True)
class SplitSizes:
    """How many tasks the splits hold, over all domains."""

    select: int
    learn_only: int  # those in `learn` and not in `select`


@dataclass(frozen=True)
class SearchEstimate:
    """How much a strategy expects to run."""

    proposal_runs: int  # the task runs for one proposal that goes on to a full evaluation
    closing_runs: int = 0  # at the end of the search
    most_proposals: int = DEFAULT_GENERATIONS  # where the user gives a cap and no number


class StrategyKind(ABC):
    """The interface that a strategy implements, whether it is built in or a plug-in."""

    goals: ClassVar[frozenset[Goal]] = frozenset({"better"})
    settings: ClassVar[type[BaseModel] | None] = None  # the model of its object in the config's "settings"
    fills_cap: ClassVar[bool] = False  # whether, under a cap, it decides for itself how many proposals to make
    evaluates_whole_proposals: ClassVar[bool] = True  # each as the child of one parent, and not as parts to be mixed

    def estimate(self, options: Options, sizes: SplitSizes) -> SearchEstimate:
        return SearchEstimate(proposal_runs=sizes.select + min(sizes.learn_only, LEARN_SAMPLE))

    def least_runs(self, select: int) -> int:
        """The task runs of the smallest search, in a domain with this many `select` tasks."""
        return 2 * select

    @abstractmethod
    def build(self, context: SearchContext) -> Plan:
        """Make the search's plan. It must evaluate the baseline as generation 0, and end with `SearchEnded`."""
