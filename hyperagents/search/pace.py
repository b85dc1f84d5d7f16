"""How far a search has got through its budget, so that it can turn from proposing to choosing in time."""

from __future__ import annotations

import math

from hyperagents.events import Failed, Finished, Sized, Stamped, Started
from hyperagents.records import DEFAULT_GENERATIONS, Cost, Proposal
from hyperagents.search.strategy import Ground

PROPOSING = 0.7  # the share of the search during which it asks for proposals
CLOSING_EVALUATIONS = 4  # on top of the search's own runs, where no cap forbids
LEAST_RUNS = 15  # task runs between two proposals
PROPOSALS_PER_TASK = 3  # at most, for each `select` task: few tasks cannot tell many hunks apart
RUNS_PER_PRICE = 1.5  # the same, as a multiple of what a proposal costs


class Pace:
    def __init__(self, ground: Ground) -> None:
        self._options, self._kept_back = ground.options, sum(ground.kept_back.values())
        self._select = sum(map(len, ground.select.values()))
        self._trials = self._proposals = Cost()
        self._open: dict[int, Started] = {}
        self._opening: int | None = None  # task runs before the first proposal

    def tell(self, event: Stamped) -> None:
        match event:
            case Sized():
                self._kept_back = sum(event.kept_back.values())
            case Started():
                if isinstance(event.job, Proposal) and self._opening is None:
                    self._opening = self._trials.task_runs
                if event.id in self._open:  # it was lost, and is charged
                    self._settle(event.id, self._open[event.id].reserved)
                self._open[event.id] = event
            case Failed():
                self._settle(event.id, event.cost)
            case Finished():
                self._settle(event.id, event.result.cost)

    @property
    def generations(self) -> int:
        """Unless the user gave a number, a cap that can be counted decides it."""
        options = self._options
        if options.generations is not None:
            return options.generations
        capped = options.max_task_runs is not None or (options.max_cost_usd is not None and self._trials.usd > 0)
        return max(DEFAULT_GENERATIONS, PROPOSALS_PER_TASK * self._select) if capped else DEFAULT_GENERATIONS

    @property
    def capped_runs(self) -> float:
        """The task runs that the caps still allow the search."""
        options, spent = self._options, sum((s.reserved for s in self._open.values()), self._trials + self._proposals)
        left = math.inf if options.max_task_runs is None else options.max_task_runs - spent.task_runs
        if options.max_cost_usd is not None and self._run_usd:
            left = min(left, (options.max_cost_usd - spent.usd) / self._run_usd + 1e-6)
        return left - self._kept_back

    @property
    def runs_left(self) -> float:
        """Before the finalist's full evaluation. With no cap, as many as fully evaluating every proposal would take."""
        return min(self.capped_runs - self._select, self.generations * self._select - self._runs)

    @property
    def closing_runs(self) -> float:
        """What is left for full evaluations at the end."""
        return min(self.capped_runs, (self.generations + CLOSING_EVALUATIONS) * self._select - self._runs)

    @property
    def progress(self) -> float:
        used = self._runs + self._price * self._proposals.proposals
        return used / max(used + self.runs_left, used, 1e-9)

    @property
    def has_room_to_propose(self) -> bool:
        return self.progress < PROPOSING or self.capped_runs > 3 * self._select

    def proposal_due(self, made: int, spacing: float) -> bool:
        """`spacing` stretches the time between proposals."""
        if not made:
            return True
        least = min(PROPOSING * self._select, spacing * max(LEAST_RUNS, RUNS_PER_PRICE * self._price))
        spread_out = PROPOSING * (self._runs + self.runs_left) / self.generations - self._price * (
            self.capped_runs < math.inf
        )
        return self.progress < PROPOSING and self._runs >= made * max(least, spread_out)

    @property
    def _runs(self) -> int:
        runs = self._trials.task_runs + sum(started.reserved.task_runs for started in self._open.values())
        return 0 if self._opening is None else runs - self._opening

    @property
    def _run_usd(self) -> float:
        return self._trials.usd / max(1, self._trials.task_runs)

    @property
    def _price(self) -> float:
        """Of a proposal, in task runs."""
        return self._proposals.usd / max(1, self._proposals.proposals) / self._run_usd if self._run_usd else 0.0

    def _settle(self, number: int, cost: Cost) -> None:
        if (started := self._open.pop(number, None)) and isinstance(started.job, Proposal):
            self._proposals += cost
        else:
            self._trials += cost
