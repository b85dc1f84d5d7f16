"""The steps of `evolve`: its plans in their order, and what must be written between them."""

from __future__ import annotations

import contextlib
import math
from functools import partial

from hyperagents.engine import commits
from hyperagents.engine.budget import BudgetLimits
from hyperagents.engine.conditions import has_conditions
from hyperagents.engine.estimate import estimate_runs, least_search, review_usd
from hyperagents.engine.executor import RunExecutor
from hyperagents.engine.no_finalist import no_finalist
from hyperagents.engine.roles import cost_bounds
from hyperagents.engine.runner import Runner
from hyperagents.engine.search_context import GuardedVariantStore, search_context
from hyperagents.errors import HyperagentsError
from hyperagents.judging.team import ReviewPlan
from hyperagents.search.fixed import FixedCandidate
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.events import BaseEvent, Finished, Judged, Proposed, Screened, Sized
from hyperagents.spec.jobs import CheckJob
from hyperagents.spec.ledger_events import Learned, SealedUsed
from hyperagents.spec.plan import ConcurrentPlans, Plan
from hyperagents.spec.scores import Verdict
from hyperagents.verdict.gates import GatePlan
from hyperagents.verdict.noise import NoisePlan
from hyperagents.verdict.plan import VerdictPlan
from hyperagents.verdict.rule import Rule

_UNFINISHED = "The gates or the review were not finished: the budget ran out, or a reviewer gave no review."


def evolve(executor: RunExecutor) -> None:
    """Raises `Paused` or another error once the journal says so."""
    context = executor.context
    limits = BudgetLimits(
        bounds=cost_bounds(context),
        verdict=context.verdict_reserve,
        least=least_search(context),
        review_usd=review_usd(context),
        free_operators=[name for name, operator in context.operators.items() if operator.is_free],
    )
    with executor.running(limits) as runner:
        _Evolution(executor, runner).run()


class _Evolution:
    def __init__(self, executor: RunExecutor, runner: Runner) -> None:
        self._executor = executor
        self._runner = runner
        self._context = executor.context
        self._state = executor.state
        self._started = executor.state.started
        self._blobs = executor.run.blobs

    def run(self) -> None:
        repo = self._context.store.repo
        snapshot = self._context.snapshot
        state = self._state
        with contextlib.closing(commits.Committer(repo, snapshot, self._blobs, state)) as committer:
            self._runner.listeners.append(partial(self._commit, committer))
            self._gates(self._started.baseline, final=False)
            sized = self._search()
            for committed in committer.made(wait=True):
                self._runner.record(committed)
        if not state.judged or state.claim:
            self._decide(sized)
        if state.verdict and state.verdict.outcome in ("promoted", "provisional") and not state.promotion:
            self._runner.record(commits.commit_promotion(repo, snapshot, self._blobs, state))

    def _commit(self, committer: commits.Committer, event: BaseEvent) -> None:
        """With one worker it waits for each commit, so that the order of the journal is reproducible too."""
        if isinstance(event, Proposed):
            committer.add(event)
        if isinstance(event, Proposed | Finished):
            for committed in committer.made(wait=self._executor.options.workers == 1):
                self._runner.record(committed)

    def _search(self) -> Sized:
        """Returns the size of the verdict, which is worked out alongside."""
        context = self._context
        started = self._started
        most_runs = estimate_runs(context, started.options).most or math.inf
        noise = NoisePlan(
            context.batch_limits, context.splits, started.baseline, started.options, context.config.bar, most_runs
        )
        plans: list[Plan] = [noise]
        if started.candidate:
            plans.insert(0, FixedCandidate(started.candidate))
        elif not self._state.search_end:
            variants = GuardedVariantStore(self._blobs, context.guard, context.snapshot.baseline, started.rejected)
            self._runner.before_writing.append(variants.store_for)
            strategy = STRATEGIES.get(started.options.strategy)
            plans.append(strategy.build(search_context(context, started, self._executor.options, variants)))
        self._runner.run(ConcurrentPlans(*plans))
        end = self._state.search_end
        if not end:
            raise HyperagentsError(f"the strategy {started.options.strategy} stopped without a SearchEnded")
        if not started.candidate:
            lessons = Learned(run_id=started.run_id, targets=started.targets, tried=end.tried, memory=end.memory)
            context.store.ledger.record_lessons(lessons)
        assert noise.result
        return noise.result

    def _gates(self, variant: str, *, final: bool) -> Screened:
        context = self._context
        check = CheckJob(variant=variant, final=final)
        plan = GatePlan(context.batch_limits, context.splits, check, bool(context.config.bar.check))
        self._runner.run(plan)
        assert plan.result
        return plan.result

    def _decide(self, sized: Sized) -> None:
        """The first finalist to pass the gates and the review meets the baseline."""
        assert self._state.search_end
        vetoes = []
        for generation in self._state.search_end.finalists:
            variant = self._state.archive.entries[generation].variant
            assert variant
            failures = self._failures(variant)
            if failures is None:
                self._runner.record(Judged(verdict=Verdict(outcome="inconclusive", reasons=[_UNFINISHED])))
                return
            if not failures:
                self._meet_baseline(generation, variant, sized)
                return
            vetoes += [f"Generation {generation} was vetoed: {failure.rstrip('.')}." for failure in failures]
        if vetoes:
            verdict = Verdict(outcome="rejected", reasons=vetoes)
        else:
            verdict = no_finalist(self._context, self._state, self._executor.budget.least_usd)
        self._runner.record(Judged(verdict=verdict))

    def _failures(self, variant: str) -> list[str] | None:
        """None if the gates or the review were not finished."""
        screened = self._gates(variant, final=True)
        if not screened.complete:
            return None
        return screened.failures or objections(self._executor, self._runner, self._started.baseline, variant)

    def _meet_baseline(self, generation: int, finalist: str, sized: Sized) -> None:
        context = self._context
        started = self._started
        ledger = context.store.ledger
        if not self._state.claim:
            use = SealedUsed(
                run_id=started.run_id,
                baseline=started.baseline,
                finalist=finalist,
                clusters=sorted({task.cluster for splits in context.splits.values() for task in splits.deciding}),
                conditions=started.conditions,
            )
            self._runner.record(ledger.claim(use, generation))
        claim = self._state.claim
        assert claim
        saved = None
        if started.options.goal == "cheaper":
            saved = 1 - self._blobs.variant(finalist).chars / context.snapshot.baseline.chars
        rule = Rule(context.config.bar, context.splits, claim.rank, claim.finalists, saved)
        plan = VerdictPlan(rule, context.batch_limits, started.baseline, finalist, claim, sized.repeats)
        self._runner.run(plan)
        if has_conditions(context, started.conditions):  # or a later run would pool them with results of other code
            ledger.record_scores(started.run_id, plan.pairs())


def objections(executor: RunExecutor, runner: Runner, before: str, variant: str) -> list[str] | None:
    """Runs the review team, and returns its blocking findings. None if it had none, but did not finish."""
    reviewers = [reviewer.name for reviewer in executor.context.config.reviewers]
    if not reviewers:
        return []
    plan = ReviewPlan(reviewers, before, variant, is_retried=bool(executor.context.matrix))
    runner.run(plan)
    assert plan.result
    blocking = [
        f"the review of {' and '.join(remark.reviewers)} found: {remark.problem.rstrip('.')}"
        for remark in plan.result.remarks
        if remark.blocking
    ]
    return blocking if blocking or plan.result.complete else None
