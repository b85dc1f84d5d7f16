"""The steps of `evolve`: its plans in their order, and what must be written between them."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from functools import partial
from random import Random

from hyperagents.engine import commits
from hyperagents.engine.budget import Budget, BudgetLimits
from hyperagents.engine.conditions import has_conditions
from hyperagents.engine.estimate import estimate_runs, least_search, least_verdict, review_usd
from hyperagents.engine.executor import RunExecutor
from hyperagents.engine.mutators import mutator_folder
from hyperagents.engine.no_finalist import no_finalist
from hyperagents.engine.roles import cost_bounds
from hyperagents.engine.runner import Runner
from hyperagents.engine.sealed_use import use_of
from hyperagents.engine.search_context import GuardedVariantStore, adaptive, search_context
from hyperagents.errors import HyperagentsError
from hyperagents.judging.team import ReviewPlan
from hyperagents.search.fixed import FixedCandidate
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.events import BaseEvent, Finished, Judged, MutatorProposed, Proposed, Screened, Sized
from hyperagents.spec.jobs import CheckJob
from hyperagents.spec.ledger_events import Learned
from hyperagents.spec.plan import ConcurrentPlans, Plan, Step
from hyperagents.spec.scores import PASSING, Pair, SequentialTest, Verdict
from hyperagents.verdict.gates import GatePlan
from hyperagents.verdict.left_out import scored
from hyperagents.verdict.noise import NoisePlan
from hyperagents.verdict.plan import VerdictPlan
from hyperagents.verdict.proof import priced, proof_of
from hyperagents.verdict.rule import Rule

_UNFINISHED = "The gates or the review were not finished: the budget ran out, or a reviewer gave no review."
_SLIGHT = "The search puts its best gain at {gain:+.3f}, under half of min_gain, so it was not tested."


def evolve(executor: RunExecutor) -> None:
    """Raises `Paused` or another error once the journal says so."""
    context = executor.context
    started = executor.state.started
    limits = BudgetLimits(cost_bounds(context))
    if not started.candidate:
        limits = replace(
            limits,
            verdict=least_verdict(context, started.options),
            least=least_search(context, started.options),
            review_usd=review_usd(context),
            free_operators=[name for name, operator in context.operators.items() if operator.is_free],
            proposal_runs=context.proposal_runs,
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
            if not self._started.confirms:
                self._gates(self._started.baseline, final=False)
            sized = self._search()
            self._commit_mutators()
            for committed in committer.made(wait=True):
                self._runner.record(committed)
        if not state.judged or state.claim:
            self._decide(sized)
        assert state.verdict
        if (state.verdict.outcome in PASSING or state.is_unproven) and not state.result:
            self._runner.record(commits.commit_result(repo, snapshot, self._blobs, state))

    def _commit(self, committer: commits.Committer, event: BaseEvent) -> None:
        """With one worker it waits for each commit, so that the order of the journal is reproducible too."""
        if isinstance(event, Proposed):
            committer.add(event)
        if isinstance(event, MutatorProposed):
            self._commit_mutators()
        if isinstance(event, Proposed | Finished):
            for committed in committer.made(wait=self._executor.options.workers == 1):
                self._runner.record(committed)

    def _commit_mutators(self) -> None:
        store = self._context.store
        if self._context.config.proposer.self_improve and self._started.mutator:
            folder = mutator_folder(self._context.config, store.root)
            for committed in commits.commit_mutators(store.repo, folder, self._blobs, self._state):
                self._runner.record(committed)

    def _search(self) -> Sized:
        """Returns the size of the verdict, which is worked out alongside."""
        context = self._context
        started = self._started
        # With no search, nothing is kept back, and no run goes to measuring noise.
        most_runs = 0 if started.candidate else estimate_runs(context, started.options).most or math.inf
        noise = NoisePlan(
            context.batch_limits,
            context.splits,
            started.baseline,
            started.options,
            context.config.bar,
            most_runs,
            is_sequential=started.sequential and not started.candidate,
        )
        plans: list[Plan] = [noise]
        if started.candidate:
            plans.insert(0, FixedCandidate(started.candidate, started.confirms))
        elif not self._state.search_end:
            variants = GuardedVariantStore(self._blobs, context.guard, context.snapshot.baseline, started.rejected)
            self._runner.before_writing.append(variants.store_for)
            strategy = STRATEGIES.get(started.options.strategy)
            search = strategy.build(search_context(context, started, self._executor.options, variants))
            plans.append(adaptive(search, context, started) if context.config.proposer.is_adaptive else search)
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
        end = self._state.search_end
        assert end
        least_gain = self._context.config.bar.min_gain / 2 if self._started.options.goal == "better" else -math.inf
        vetoes = []
        for generation in end.finalists:
            variant = self._state.archive.entries[generation].variant
            assert variant
            failures = self._failures(variant)
            if failures is None:
                self._leave_untested(generation, variant, _UNFINISHED)
                return
            if not failures and (model := self._started.options.model):
                command = f"hyperagents compare {self._started.run_id}/gen-{generation} --model {model}"
                self._leave_untested(generation, variant, f"It was found on {model}. `{command}` tests it.")
                return
            if not failures and (gain := end.gains.get(generation, math.inf)) < least_gain - 1e-9:
                self._leave_untested(generation, variant, _SLIGHT.format(gain=gain))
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
        tasks = [task for splits in context.splits.values() for task in splits.deciding]
        if not self._state.claim:
            use = use_of(context, started.run_id, tasks, finalist=finalist, conditions=started.conditions)
            continuable = {task.key for task in tasks if started.sequential and not started.options.no_cache}
            self._runner.record(ledger.claim(use, generation, continuable, started.continues))
        claim = self._state.claim
        assert claim
        rule = replace(self._rule(finalist), rank=claim.rank, finalists=claim.finalists, risk=claim.risk)
        if claim.test:
            rule = replace(rule, planned=claim.test.planned)
        plan = VerdictPlan(rule, context.batch_limits, started.baseline, finalist, claim, sized.repeats)
        self._runner.run(_Priced(plan, self._executor.budget))
        if not has_conditions(context, started.conditions):  # a later run would take them for results of other code
            return
        results: list[Pair] | SequentialTest = scored(plan.results())
        if rule.planned:
            runs = [*(claim.test.runs if claim.test else []), started.run_id]
            results = SequentialTest(runs=runs, rank=claim.rank, planned=rule.planned, pairs=plan.lasting_results())
        assert self._state.verdict
        ledger.record_scores(started.run_id, results, passed=self._state.verdict.outcome in PASSING)

    def _rule(self, finalist: str) -> Rule:
        context = self._context
        saved = None
        if self._started.options.goal == "cheaper":
            saved = 1 - self._blobs.variant(finalist).chars / context.snapshot.baseline.chars
        planned = sum(len(splits.sealed) for splits in context.splits.values()) if self._started.sequential else None
        return Rule(context.config.bar, context.splits, saved=saved, planned=planned)

    def _leave_untested(self, generation: int, finalist: str, reason: str) -> None:
        verdict = Verdict(outcome="inconclusive", reasons=[reason], generation=generation)
        verdict = verdict.model_copy(update={"proof": proof_of(verdict, self._rule(finalist), [])})
        self._runner.record(Judged(verdict=priced(verdict, self._executor.budget.usd_a_run)))


class _Priced:
    """The verdict's plan, with what proof would cost added to its verdict, at the prices that this run has paid."""

    def __init__(self, plan: VerdictPlan, budget: Budget) -> None:
        self._plan = plan
        self._budget = budget

    def ask(self, rng: Random) -> Step:
        step = self._plan.ask(rng)
        return Judged(verdict=priced(step.verdict, self._budget.usd_a_run)) if isinstance(step, Judged) else step

    def tell(self, event: BaseEvent) -> None:
        self._plan.tell(event)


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
