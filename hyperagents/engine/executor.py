"""A run from start to end: the plans in their order, and what must be written between them."""

from __future__ import annotations

import contextlib
import errno
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from hyperagents.engine import commits
from hyperagents.engine.budget import Budget, Terms
from hyperagents.engine.cache_policy import Reuse
from hyperagents.engine.conditions import has_conditions
from hyperagents.engine.context import Setup
from hyperagents.engine.estimate import Estimate, least_search, review_usd
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.no_finalist import no_finalist
from hyperagents.engine.repo_changes import seam_since
from hyperagents.engine.resources import clear_up, working
from hyperagents.engine.runner import Runner
from hyperagents.engine.search_context import GuardedShelf, ground_of, strategy_for
from hyperagents.errors import Conflict, Paused, Unscored
from hyperagents.evaluation.preflight import Preflight
from hyperagents.judging.team import Team
from hyperagents.search.fixed import Given
from hyperagents.spec.events import (
    Dropped,
    Ended,
    Evaluated,
    Finished,
    Judged,
    Proposed,
    Resumed,
    Stamped,
)
from hyperagents.spec.jobs import Check
from hyperagents.spec.ledger_events import Learned, SealedUsed
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Plan, Together
from hyperagents.spec.scores import Verdict
from hyperagents.store.files import write_whole
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.upgrades import require_resumable
from hyperagents.system.git import GitError
from hyperagents.verdict.match import Match, verdict_runs
from hyperagents.verdict.noise import Noise
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.screen import Screen

Watcher = Callable[[Stamped, RunState], None]
JOBS_A_TALLY = 200
_MOVED = (
    "Files that the scripts may import, or the model's address, changed while the run was stopped. If that alters "
    'scores, start a new run. A change to a file in "depends_on" would be refused.'
)
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class Session:
    """One process's turn at a run. Starting and resuming are the same thing: every plan is told the whole journal."""

    def __init__(
        self, setup: Setup, run: RunFolder, watcher: Watcher | None = None, resumed: Mapping[str, Any] | None = None
    ) -> None:
        """`resumed` is given for a run that this process did not begin, and holds the options to change."""
        self._setup, self._run, self.watcher, self._resumed = setup, run, watcher, resumed is not None
        self.state = RunState.read(run)
        self.options = Options.model_validate(self.state.options.model_dump() | dict(resumed or {}))
        self._finished, self.has_held = 0, False

    def evolve(self) -> None:
        """Raises `Paused` or another error once the journal says so."""
        setup = self._setup
        with self.running(
            Terms(setup.bounds, verdict_runs(setup.splits), least_search(setup), review_usd(setup))
        ) as runner:
            committer = commits.Committer(setup.project.repo, setup.snapshot, self._run.blobs, self.state)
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
                runner.record(commits.commit_promotion(setup.project.repo, setup.snapshot, self._run.blobs, self.state))

    @contextlib.contextmanager
    def running(self, terms: Terms) -> Iterator[Runner]:
        """However the block ends, the journal says how."""
        setup, run, started = self._setup, self._run, self.state.started
        if self._resumed:
            require_resumable(run.journal.read(), run.journal.path)
        if run.is_queued:
            raise Conflict(f"the run {run.id} is queued, and will go on by itself. Stop it first, to resume it here")
        with run.held(), run.journal.kept_open(), contextlib.ExitStack() as stack:
            self.has_held = True
            write_whole(run.owner, str(os.getpid()).encode())
            self._take_over()
            worker = stack.enter_context(working(setup, self.options, (run, started)))
            moved = self._resumed and not has_conditions(setup, started.conditions)
            reuse = stack.enter_context(
                contextlib.closing(Reuse(setup, started, worker, not moved, self.options.cluster))
            )
            self.state, self._budget = RunState(started), Budget(self.options, terms)
            runner = Runner(run.journal, self.options, self._budget, setup.shapes, worker.execute, self.state.tell)
            self._runner, runner.listeners = runner, [reuse.hear, self._hear]
            if not self.options.no_cache:
                runner.recall = reuse.recall
            try:
                if self._resumed:
                    runner.record(Resumed(options=self.options, warnings=[_MOVED] * moved))
                runner.run(Preflight(setup.probed))
                yield runner
                if started.surroundings:
                    runner.record(seam_since(setup.project.repo, started.surroundings, started.targets))
                runner.close(Ended(status="finished"))
            except BaseException as error:
                full = isinstance(error, OSError | GitError) and any(words in str(error) for words in _NO_ROOM)
                reason = setup.secrets.mask(f"the disk is full: {error}" if full else str(error))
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
        if not (reviewers := [own.name for own in self._setup.config.reviewers]):
            return []
        self._runner.run(team := Team(reviewers, before, variant, is_retried=bool(self.state.started.matrix)))
        assert team.result
        blocking = [own for own in team.result.remarks if own.blocking]
        found = [f"the review of {' and '.join(own.reviewers)} found: {own.problem.rstrip('.')}" for own in blocking]
        return found if found or team.result.complete else None

    def _take_over(self) -> None:
        """A dead process's scripts may still be spending, so they are ended even if the run cannot go on."""
        setup = self._setup
        if self._resumed:
            clear_up(setup, self._run)
            commits.unlock_branches(setup.project.repo, self._run.id)
        try:
            Fingerprints(setup.project.root, setup.fingerprints).check()
        except Unscored as error:
            self.state.tell(self._run.journal.append(Ended(status="paused", reason=str(error))))
            raise Paused(str(error)) from None

    def _hear(self, event: Stamped) -> None:
        if self.watcher:
            self.watcher(event, self.state)
        self._finished += isinstance(event, Finished)
        is_due = isinstance(event, Finished) and self._finished % JOBS_A_TALLY == 0
        if is_due or (isinstance(event, Evaluated | Dropped) and event.standing):  # for a plot against spend
            self._runner.record(self.state.tally())

    def _commit(self, committer: commits.Committer, event: Stamped) -> None:
        """With one worker it waits for each commit, so that the order of the journal is reproducible too."""
        if isinstance(event, Proposed):
            committer.add(event)
        if isinstance(event, Proposed | Finished):
            for committed in committer.made(wait=self.options.workers == 1):
                self._runner.record(committed)

    def _search(self) -> None:
        setup, state, started = self._setup, self.state, self.state.started
        most = Estimate.of(setup, started.options).most or math.inf
        noise = Noise(setup.shapes, setup.splits, started.baseline, started.options, setup.config.bar, most)
        plans: list[Plan] = [noise]
        if started.candidate:
            plans.insert(0, Given(started.candidate))
        elif not state.search_end:
            shelf = GuardedShelf(self._run.blobs, setup.guard, setup.snapshot.baseline, started.rejected)
            self._runner.before_writing.append(shelf.store_for)
            plans.append(strategy_for(ground_of(setup, started, self.options, shelf)))
        self._runner.run(Together(*plans))
        assert noise.result and state.search_end
        self._repeats = noise.result.repeats
        if not started.candidate:
            end = state.search_end
            setup.project.ledger.record_lessons(
                Learned(run_id=state.id, targets=started.targets, tried=end.tried, memory=end.memory)
            )

    def _screen(self, variant: str, final: bool) -> Screen:
        check = Check(variant=variant, final=final)
        screen = Screen(self._setup.shapes, self._setup.splits, check, bool(self._setup.config.bar.check))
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
        return self._runner.record(Judged(verdict=no_finalist(self._setup, self.state, self._budget.least_usd)))

    def _meet_baseline(self, generation: int, finalist: str) -> None:
        setup, state, ledger = self._setup, self.state, self._setup.project.ledger
        clusters = sorted({task.cluster for splits in setup.splits.values() for task in splits.deciding})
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
            saved = 1 - self._run.blobs.variant(finalist).chars / setup.snapshot.baseline.chars
        rule = Rule(setup.config.bar, setup.splits, state.claim.rank, state.claim.finalists, saved)
        match = Match(rule, setup.shapes, use.baseline, finalist, state.claim, self._repeats)
        self._runner.run(match)
        if has_conditions(setup, use.conditions):  # or a later run would pool them with results of other code
            ledger.record_scores(state.id, match.pairs())
