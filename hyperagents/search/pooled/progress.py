"""How far a search has got through its budget, so that it can turn from proposing to choosing in time."""

from __future__ import annotations

import math

from hyperagents.search.strategy import SearchContext
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Failed, Finished, Sized, Started
from hyperagents.spec.jobs import Job, ProposalJob, Trial
from hyperagents.spec.options import DEFAULT_GENERATIONS
from hyperagents.spec.spending import Spending

PROPOSING = 0.6  # the share of the search during which it asks for proposals
CLOSING_EVALUATIONS = 4  # on top of the search's own runs, where no cap forbids
LEAST_RUNS = 15  # task runs between two proposals
PROPOSALS_PER_TASK = 3  # at most, for each `select` task: few tasks cannot tell many hunks apart
RUNS_PER_PRICE = 1.5  # the same, as a multiple of what a proposal costs
SAMPLE_SHARE = 0.04  # of a capped search, the most that one prompt's evaluation may take
LEAST_SAMPLE = 10  # task runs
EAGER_PROPOSING = 0.85  # in place of `PROPOSING`, where edits nearly always help
EAGER_FROM = 0.4  # the share of helpful hunks from which proposals come sooner
EAGER_AT = 0.6  # and that at which they wait for no testing
IN_FLIGHT = 0.2  # of all the proposals that a search will make, the most that may be made at a time


def most_proposals(select: int) -> int:
    """The most proposals that a search makes under a cap, with this many `select` tasks."""
    return max(DEFAULT_GENERATIONS, PROPOSALS_PER_TASK * select)


class SearchProgress:
    """Counts what a search has used, in task runs, and says when the next proposal is due.

    Attempts that were lost or failed count towards a cap and towards nothing else, so they change no choice.
    """

    def __init__(self, context: SearchContext) -> None:
        self._options = context.options
        self._kept_back = sum(context.kept_back.values())
        self._select = sum(map(len, context.select.values()))
        self.evaluation_runs = self._select  # what one prompt's evaluation takes
        self._baseline = context.baseline
        self._spending = Spending()
        self._trials = Cost()  # of finished jobs
        self._proposals = Cost()  # likewise
        self._open: dict[int, int] = {}  # by job, its part of `_runs`
        self._runs = 0  # asked for since the first proposal, apart from the baseline's evaluation
        self._has_proposed = False

    def tell(self, event: BaseEvent) -> None:
        self._spending.tell(event)
        match event:
            case Sized():
                self._kept_back = sum(event.kept_back.values())
            case Started():
                if isinstance(event.job, ProposalJob):
                    self._has_proposed = True
                self._count(event.id, event.job)
            case Failed() if event.parts:
                self._runs -= self._open.pop(event.id)
                for number, part in event.parts.items():
                    self._count(number, part)
            case Finished(result=result):
                counted_runs = self._open.pop(event.id)
                if counted_runs and result.outcomes:
                    self._runs += len(result.outcomes) - counted_runs
                if result.outcomes:
                    self._trials += result.cost
                elif result.cost.proposals:
                    self._proposals += result.cost

    @property
    def generations(self) -> int:
        """How many proposals the search may make.

        Unless the user gave a number, a cap that counts everything decides it.
        """
        options = self._options
        if options.generations is not None:
            return options.generations
        counted = self._trials.usd_a_run > 0 and not (self._trials.unpriced or self._proposals.unpriced)
        capped = options.max_task_runs is not None or (options.max_cost_usd is not None and counted)
        return most_proposals(self._select) if capped else DEFAULT_GENERATIONS

    @property
    def capped_runs(self) -> float:
        """The task runs that the caps still allow the search."""
        options = self._options
        committed = self._spending.committed
        left = math.inf if options.max_task_runs is None else options.max_task_runs - committed("task_runs")
        usd = self._trials.usd_a_run
        if options.max_cost_usd is not None and usd:
            left = min(left, (options.max_cost_usd - committed("usd")) / usd + 1e-6)
        return left - self._kept_back

    @property
    def sample_share(self) -> float:
        """The share of the `select` tasks on which the caps allow a prompt to be evaluated."""
        runs = self.capped_runs + self._spending.committed("task_runs")
        return min(1.0, max(LEAST_SAMPLE, SAMPLE_SHARE * runs) / self._select)

    @property
    def runs_left(self) -> float:
        """The task runs left before the finalist's evaluation.

        With no cap, the search has as many as fully evaluating every proposal would take.
        """
        return min(self.capped_runs - self.evaluation_runs, self.generations * self._select - self._runs)

    @property
    def closing_runs(self) -> float:
        """What is left for full evaluations at the end."""
        return min(self.capped_runs, (self.generations + CLOSING_EVALUATIONS) * self._select - self._runs)

    @property
    def progress(self) -> float:
        """The share of the search that is done, from 0 to 1."""
        used = self._runs + self._price * self._proposals.proposals
        return used / max(used + self.runs_left, used, 1e-9)

    @property
    def has_room_to_propose(self) -> bool:
        return self.progress < PROPOSING or self.capped_runs > 3 * self._select

    @property
    def can_afford_haste(self) -> bool:
        """Whether the caps leave room to propose before the baseline is fully scored."""
        return self.capped_runs > 5 * self._select

    def proposal_due(self, made: int, wholeness: float, helpful_share: float) -> bool:
        """Whether another proposal is due, after `made` of them.

        The more of the hunks help, the less is spent on testing between two. Whole prompts take more testing.
        """
        if not made:
            return True
        eagerness = min(1.0, max(0.0, (helpful_share - EAGER_FROM) / (EAGER_AT - EAGER_FROM)))
        spacing = (1 + wholeness) * (1 - eagerness)
        until = PROPOSING + eagerness * (EAGER_PROPOSING - PROPOSING)
        least = min(PROPOSING * self._select, spacing * max(LEAST_RUNS, RUNS_PER_PRICE * self._price))
        paid_for = self._price if self.capped_runs < math.inf else 0.0
        spread_out = PROPOSING * (self._runs + self.runs_left) / self.generations - paid_for
        # Proposals take long. With many workers, those that will be in flight are asked for that much sooner.
        lead = min(self._options.workers // 2, self.at_once - 1) * max(0.0, 1 - self.progress / PROPOSING)
        return self.progress < until and self._runs >= (made - lead) * max(least, spread_out)

    @property
    def at_once(self) -> int:
        """How many proposals may be in flight or being staged. None of them can learn from another."""
        if not self._proposals.proposals:
            return 1
        affordable = PROPOSING * (self._runs + self.runs_left) / (LEAST_RUNS + self._price)
        return max(1, min(self._options.workers, int(IN_FLIGHT * min(self.generations, affordable))))

    @property
    def _price(self) -> float:
        """The price of a proposal, in task runs."""
        usd = self._trials.usd_a_run
        return round(self._proposals.usual_usd / max(1, self._proposals.proposals) / usd, 6) if usd else 0.0

    def _count(self, number: int, job: Job) -> None:
        """Add a job's task runs to the search's, once however often the job is attempted."""
        if number not in self._open:
            searches = isinstance(job, Trial) and (job.cell.variant != self._baseline or job.purpose == "learn")
            self._open[number] = len(job.tasks) if isinstance(job, Trial) and searches and self._has_proposed else 0
            self._runs += self._open[number]
