"""One process's turn at a run: holding it, recovering it, and recording how it ended."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from hyperagents.engine import commits
from hyperagents.engine.budget import Budget, BudgetLimits
from hyperagents.engine.cache_policy import CachePolicy
from hyperagents.engine.conditions import has_conditions
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.repo_changes import changes_since
from hyperagents.engine.resources import clear_up, working
from hyperagents.engine.roles import cost_bounds, probed_roles
from hyperagents.engine.runner import Runner
from hyperagents.errors import Conflict, Paused, RunDeleted, Unscored
from hyperagents.evaluation.preflight import PreflightPlan
from hyperagents.spec.events import BaseEvent, Dropped, Ended, Evaluated, Finished, Resumed
from hyperagents.spec.options import Options
from hyperagents.store.files import write_whole
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.upgrades import require_resumable
from hyperagents.system.git import GitError

Watcher = Callable[[BaseEvent, RunState], None]
JOBS_A_CHECKPOINT = 200
_MOVED = (
    "Files that the scripts may import, or the model's address, changed while the run was stopped. If that alters "
    'scores, start a new run. A change to a file in "depends_on" would be refused.'
)
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class RunExecutor:
    """Starting and resuming are the same thing: every plan is told the whole journal."""

    def __init__(
        self,
        context: RunContext,
        run: RunFolder,
        watcher: Watcher | None = None,
        resumed: Mapping[str, Any] | None = None,
    ) -> None:
        """`resumed` is given for a run that this process did not begin, and holds the options to change."""
        self.context = context
        self.run = run
        self.watcher = watcher
        self.state = RunState.read(run)
        self.options = Options.model_validate(self.state.options.model_dump() | dict(resumed or {}))
        self.has_held = False
        self._is_resumed = resumed is not None
        self._finished_jobs = 0

    @contextlib.contextmanager
    def running(self, limits: BudgetLimits | None = None) -> Iterator[Runner]:
        """However the block ends, the journal says how. By default, nothing is kept back for a verdict."""
        context = self.context
        run = self.run
        started = self.state.started
        if run.is_queued:
            raise Conflict(f"the run {run.id} is queued, and will go on by itself. Stop it first, to resume it here")
        with run.held(), run.journal.kept_open(), contextlib.ExitStack() as stack:
            self._take_over()
            worker = stack.enter_context(working(context, self.options, (run, started)))
            has_moved = self._is_resumed and not has_conditions(context, started.conditions)
            cache = CachePolicy(context, started, worker, not has_moved, self.options.cluster)
            stack.callback(cache.close)
            self.state = RunState(started)
            self.budget = Budget(self.options, limits or BudgetLimits(cost_bounds(context)))
            runner = Runner(
                run.journal, self.options, self.budget, context.batch_limits, worker.execute, self.state.tell
            )
            runner.listeners = [cache.hear, partial(self._hear, runner)]
            if not self.options.no_cache:
                runner.recall = cache.recall
            with self._recording_the_end(runner):
                if self._is_resumed:
                    runner.record(Resumed(options=self.options, warnings=[_MOVED] if has_moved else []))
                runner.run(PreflightPlan(probed_roles(context)))
                yield runner
                if started.surroundings:
                    runner.record(changes_since(context.store.repo, started.surroundings, started.targets))

    @contextlib.contextmanager
    def _recording_the_end(self, runner: Runner) -> Iterator[None]:
        try:
            yield
            runner.close(Ended(status="finished"))
        except BaseException as error:
            is_disk_full = isinstance(error, OSError | GitError) and any(words in str(error) for words in _NO_ROOM)
            reason = self.context.secrets.mask(f"the disk is full: {error}" if is_disk_full else str(error))
            if isinstance(error, KeyboardInterrupt):
                ended = Ended(status="interrupted", reason=reason)
            elif is_disk_full or isinstance(error, Paused):
                ended = Ended(status="paused", reason=reason)
            else:
                ended = Ended(status="failed", reason=reason)
            try:
                runner.close(ended)
            except OSError:
                self.budget.tell(ended)
                self.state.tell(ended)
            if self.run.journal.was_deleted:
                shutil.rmtree(
                    self.run.path, ignore_errors=True
                )  # what jobs have written since would show in `git status`
                raise RunDeleted(self.run.id) from None
            if is_disk_full:
                raise Paused(reason) from None
            raise

    def _take_over(self) -> None:
        """A dead process's scripts may still be spending, so they are ended even if the run cannot go on."""
        context = self.context
        write_whole(self.run.owner, str(os.getpid()).encode())
        if self._is_resumed:
            clear_up(context, self.run)
            require_resumable(self.run.journal.read(), self.run.journal.path)
            commits.unlock_branches(context.store.repo, self.run.id)
        self.has_held = True
        try:
            Fingerprints(context.store.root, context.fingerprints).check()
        except Unscored as error:
            self.state.tell(self.run.journal.append(Ended(status="paused", reason=str(error))))
            raise Paused(str(error)) from None

    def _hear(self, runner: Runner, event: BaseEvent) -> None:
        if self.watcher:
            self.watcher(event, self.state)
        if isinstance(event, Finished):
            self._finished_jobs += 1
            if self._finished_jobs % JOBS_A_CHECKPOINT == 0:
                runner.record(self.state.checkpoint())
        elif isinstance(event, Evaluated | Dropped) and event.standing:  # for a plot against spend
            runner.record(self.state.checkpoint())
