"""A run from start to end: the plans in their order, and what must be written between them."""

from __future__ import annotations

import contextlib
import errno
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from hyperagents.engine import commits
from hyperagents.engine.budget import Budget, BudgetLimits
from hyperagents.engine.cache_policy import CachePolicy
from hyperagents.engine.conditions import has_conditions
from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import Estimate, least_search, review_usd
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.no_finalist import no_finalist
from hyperagents.engine.repo_changes import changes_since
from hyperagents.engine.resources import clear_up, working
from hyperagents.engine.runner import Runner
from hyperagents.engine.search_context import GuardedVariantStore, search_context, strategy_for
from hyperagents.errors import Conflict, Paused, Unscored
from hyperagents.evaluation.preflight import PreflightPlan
from hyperagents.judging.team import ReviewPlan
from hyperagents.search.fixed import FixedCandidate
from hyperagents.spec.events import (
    BaseEvent,
    Dropped,
    Ended,
    Evaluated,
    Finished,
    Judged,
    Proposed,
    Resumed,
)
from hyperagents.spec.jobs import CheckJob
from hyperagents.spec.ledger_events import Learned, SealedUsed
from hyperagents.spec.options import Options
from hyperagents.spec.plan import ConcurrentPlans, Plan
from hyperagents.spec.scores import Verdict
from hyperagents.store.files import write_whole
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.upgrades import require_resumable
from hyperagents.system.git import GitError
from hyperagents.verdict.gates import GatePlan
from hyperagents.verdict.noise import NoisePlan
from hyperagents.verdict.plan import VerdictPlan, verdict_runs
from hyperagents.verdict.rule import Rule

Watcher = Callable[[BaseEvent, RunState], None]
JOBS_A_TALLY = 200
_MOVED = (
    "Files that the scripts may import, or the model's address, changed while the run was stopped. If that alters "
    'scores, start a new run. A change to a file in "depends_on" would be refused.'
)
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class RunExecutor:
    """One process's turn at a run. Starting and resuming are the same thing: every plan is told the whole journal."""

    def __init__(
        self,
        context: RunContext,
        run: RunFolder,
        watcher: Watcher | None = None,
        resumed: Mapping[str, Any] | None = None,
    ) -> None:
        """`resumed` is given for a run that this process did not begin, and holds the options to change."""
        self._context, self._run, self.watcher, self._resumed = context, run, watcher, resumed is not None
        self.state = RunState.read(run)
        self.options = Options.model_validate(self.state.options.model_dump() | dict(resumed or {}))
        self._finished, self.has_held = 0, False

    def evolve(self) -> None:
        """Raises `Paused` or another error once the journal says so."""
        context = self._context
        with self.running(
            BudgetLimits(context.bounds, verdict_runs(context.splits), least_search(context), review_usd(context))
        ) as runner:
            committer = commits.Committer(context.store.repo, context.snapshot, self._run.blobs, self.state)
            with contextlib.closing(committer):
                runner.listeners.append(lambda event: self._commit(committer, event))
                self._screen(self.state.started.baseline, final=False)
                self._search()
                for committed in committer.made(wait=True):
                    runner.record(committed)
            if not self.state.judged or self.state.claim:
                self._decide()
            verdict = self.state.verdict
            if verdict and verdict.outcome in ("promoted", "provisional") and not self.state.promotion:
                runner.record(
                    commits.commit_promotion(context.store.repo, context.snapshot, self._run.blobs, self.state)
                )

    @contextlib.contextmanager
    def running(self, terms: BudgetLimits) -> Iterator[Runner]:
        """However the block ends, the journal says how."""
        context, run, started = self._context, self._run, self.state.started
        if self._resumed:
            require_resumable(run.journal.read(), run.journal.path)
        if run.is_queued:
            raise Conflict(f"the run {run.id} is queued, and will go on by itself. Stop it first, to resume it here")
        with run.held(), run.journal.kept_open(), contextlib.ExitStack() as stack:
            self.has_held = True
            write_whole(run.owner, str(os.getpid()).encode())
            self._take_over()
            worker = stack.enter_context(working(context, self.options, (run, started)))
            moved = self._resumed and not has_conditions(context, started.conditions)
            reuse = stack.enter_context(
                contextlib.closing(CachePolicy(context, started, worker, not moved, self.options.cluster))
            )
            self.state, self._budget = RunState(started), Budget(self.options, terms)
            runner = Runner(
                run.journal, self.options, self._budget, context.batch_limits, worker.execute, self.state.tell
            )
            self._runner, runner.listeners = runner, [reuse.hear, self._hear]
            if not self.options.no_cache:
                runner.recall = reuse.recall
            try:
                if self._resumed:
                    runner.record(Resumed(options=self.options, warnings=[_MOVED] * moved))
                runner.run(PreflightPlan(context.probed))
                yield runner
                if started.surroundings:
                    runner.record(changes_since(context.store.repo, started.surroundings, started.targets))
                runner.close(Ended(status="finished"))
            except BaseException as error:
                full = isinstance(error, OSError | GitError) and any(words in str(error) for words in _NO_ROOM)
                reason = context.secrets.mask(f"the disk is full: {error}" if full else str(error))
                status: Literal["paused", "failed", "interrupted"] = "failed"
                if full or isinstance(error, Paused | KeyboardInterrupt):
                    status = "interrupted" if isinstance(error, KeyboardInterrupt) else "paused"
                try:
                    runner.close(Ended(status=status, reason=reason))
                except OSError:
                    self._budget.tell(ended := Ended(status=status, reason=reason))
                    self.state.tell(ended)
                if full:
                    raise Paused(reason) from None
                raise

    def objections(self, before: str, variant: str) -> list[str] | None:
        """The review team's blocking findings. None if it had none, but did not finish."""
        if not (reviewers := [own.name for own in self._context.config.reviewers]):
            return []
        self._runner.run(team := ReviewPlan(reviewers, before, variant, is_retried=bool(self.state.started.matrix)))
        assert team.result
        blocking = [own for own in team.result.remarks if own.blocking]
        found = [f"the review of {' and '.join(own.reviewers)} found: {own.problem.rstrip('.')}" for own in blocking]
        return found if found or team.result.complete else None

    def _take_over(self) -> None:
        """A dead process's scripts may still be spending, so they are ended even if the run cannot go on."""
        context = self._context
        if self._resumed:
            clear_up(context, self._run)
            commits.unlock_branches(context.store.repo, self._run.id)
        try:
            Fingerprints(context.store.root, context.fingerprints).check()
        except Unscored as error:
            self.state.tell(self._run.journal.append(Ended(status="paused", reason=str(error))))
            raise Paused(str(error)) from None

    def _hear(self, event: BaseEvent) -> None:
        if self.watcher:
            self.watcher(event, self.state)
        self._finished += isinstance(event, Finished)
        is_due = isinstance(event, Finished) and self._finished % JOBS_A_TALLY == 0
        if is_due or (isinstance(event, Evaluated | Dropped) and event.standing):  # for a plot against spend
            self._runner.record(self.state.tally())

    def _commit(self, committer: commits.Committer, event: BaseEvent) -> None:
        """With one worker it waits for each commit, so that the order of the journal is reproducible too."""
        if isinstance(event, Proposed):
            committer.add(event)
        if isinstance(event, Proposed | Finished):
            for committed in committer.made(wait=self.options.workers == 1):
                self._runner.record(committed)

    def _search(self) -> None:
        context, state, started = self._context, self.state, self.state.started
        most = Estimate.of(context, started.options).most or math.inf
        noise = NoisePlan(
            context.batch_limits, context.splits, started.baseline, started.options, context.config.bar, most
        )
        plans: list[Plan] = [noise]
        if started.candidate:
            plans.insert(0, FixedCandidate(started.candidate))
        elif not state.search_end:
            variants = GuardedVariantStore(self._run.blobs, context.guard, context.snapshot.baseline, started.rejected)
            self._runner.before_writing.append(variants.store_for)
            plans.append(strategy_for(search_context(context, started, self.options, variants)))
        self._runner.run(ConcurrentPlans(*plans))
        assert noise.result and state.search_end
        self._repeats = noise.result.repeats
        if not started.candidate:
            end = state.search_end
            context.store.ledger.record_lessons(
                Learned(run_id=state.id, targets=started.targets, tried=end.tried, memory=end.memory)
            )

    def _screen(self, variant: str, final: bool) -> GatePlan:
        check = CheckJob(variant=variant, final=final)
        screen = GatePlan(self._context.batch_limits, self._context.splits, check, bool(self._context.config.bar.check))
        self._runner.run(screen)
        return screen

    def _decide(self) -> None:
        assert self.state.search_end
        vetoes = []
        for generation in self.state.search_end.finalists:
            variant = self.state.archive.entries[generation].variant
            assert variant
            screened = self._screen(variant, final=True).result
            assert screened
            failures = (
                screened.failures or self.objections(self.state.started.baseline, variant)
                if screened.complete
                else None
            )
            if failures is None:
                verdict = Verdict(
                    outcome="inconclusive",
                    reasons=[
                        "The gates or the review were not finished: the budget ran out, or a reviewer gave no review."
                    ],
                )
                return self._runner.record(Judged(verdict=verdict))
            if not failures:
                return self._meet_baseline(generation, variant)
            vetoes += [f"Generation {generation} was vetoed: {failure.rstrip('.')}." for failure in failures]
        if vetoes:
            return self._runner.record(Judged(verdict=Verdict(outcome="rejected", reasons=vetoes)))
        return self._runner.record(Judged(verdict=no_finalist(self._context, self.state, self._budget.least_usd)))

    def _meet_baseline(self, generation: int, finalist: str) -> None:
        context, state, ledger = self._context, self.state, self._context.store.ledger
        clusters = sorted({task.cluster for splits in context.splits.values() for task in splits.deciding})
        use = SealedUsed(
            run_id=state.id,
            baseline=state.started.baseline,
            finalist=finalist,
            clusters=clusters,
            conditions=state.started.conditions,
        )
        if not state.claim:
            self._runner.record(ledger.claim(use, generation))
        assert state.claim
        saved = None
        if state.started.options.goal == "cheaper":
            saved = 1 - self._run.blobs.variant(finalist).chars / context.snapshot.baseline.chars
        rule = Rule(context.config.bar, context.splits, state.claim.rank, state.claim.finalists, saved)
        match = VerdictPlan(rule, context.batch_limits, use.baseline, finalist, state.claim, self._repeats)
        self._runner.run(match)
        if has_conditions(context, use.conditions):  # or a later run would pool them with results of other code
            ledger.record_scores(state.id, match.pairs())
