"""Which of a run's results go to the cache, and which of its jobs the cache may answer."""

from __future__ import annotations

import os
import re
from collections import defaultdict

from hyperagents import __version__
from hyperagents.engine.budget import payer_of
from hyperagents.engine.conditions import has_conditions, is_untouched
from hyperagents.engine.context import RunContext
from hyperagents.engine.rates import keep_rate
from hyperagents.engine.worker import Worker
from hyperagents.evaluation.registry import traits_of
from hyperagents.evaluation.tracker import SEARCH
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Finished, RunStarted, Started
from hyperagents.spec.jobs import Job, JobResult, Trial
from hyperagents.spec.variant import digest_of, file_digest

_SCORING = 5  # raise it when the same reply would get another score, so that older results are not served
# Variables that differ from one terminal or one command to the next.
_PASSING = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|GPG_TTY|STY)$"
    r"|TERM|ITERM|TMUX|SSH_|XDG_SESSION|DBUS_|VSCODE_|KITTY_|GNOME_"
)


class CachePolicy:
    """Only a search's first run of a task is ever answered. Repeats, gates, controls and the verdict are fresh."""

    def __init__(
        self, context: RunContext, started: RunStarted, worker: Worker, usable: bool, cluster: str | None
    ) -> None:
        self._context = context
        self._started = started
        self._worker = worker
        self._cache = context.store.cache
        self._usable = usable and not context.functions
        self._surroundings = {
            name: _surroundings(context, domain, cluster) for name, domain in context.config.domains.items()
        }
        self._jobs: dict[int, Job] = {}
        self._costs: dict[str, Cost] = defaultdict(Cost)
        self._seconds: dict[str, float] = defaultdict(float)

    def recall(self, job: Job) -> tuple[Job, JobResult] | None:
        if not (self._usable and isinstance(job, Trial) and job.purpose in SEARCH and not (job.repeat or job.given)):
            return None
        block_modes = [True] if job.as_block else [True, False]
        for in_block in block_modes:
            keys = {self._key(job, task, in_block): task for task in job.tasks}
            found = self._cache.outcomes(list(keys), self._started.run_id)
            if len(found) == len(keys) or (found and not in_block):
                outcomes = {task: found[key] for key, task in keys.items() if key in found}
                cost = Cost(cached=len(found), saved_usd=sum(outcome.cost_usd or 0.0 for outcome in found.values()))
                result = self._worker.stored(JobResult(cost=cost, outcomes=outcomes))
                return job.model_copy(update={"tasks": list(outcomes)}), result
        return None

    def hear(self, event: BaseEvent) -> None:
        if isinstance(event, Started):
            self._jobs[event.id] = event.job
        elif isinstance(event, Finished) and (job := self._jobs.pop(event.id, None)):
            result = event.result
            payer = payer_of(job)[0]
            if (
                result.failure
                or result.cost.cached
                or any(run.timed_out or run.left_out for run in result.outcomes.values())
            ):
                return
            if payer_of(job)[1] and not self._started.matrix:  # a comparison's cells run other models
                self._costs[payer] += result.cost
                self._seconds[payer] += result.seconds
            if (
                self._usable
                and isinstance(job, Trial)
                and job.purpose in (*SEARCH, "evaluate")
                and not (job.repeat or job.given)
            ):
                runs = result.outcomes.items()
                kept = {self._key(job, task, bool(run.block)): self._worker.whole(run) for task, run in runs}
                self._cache.keep(self._started.run_id, kept)

    def close(self) -> None:
        for payer, cost in self._costs.items():
            keep_rate(self._context, payer, cost, self._seconds[payer])
        if self._usable:  # if code has changed under the run, even for a moment, nobody can say which its results had
            context = self._context
            started = self._started
            self._cache.settle(
                started.run_id, has_conditions(context, started.conditions) and is_untouched(context, started.at)
            )
        self._cache.close()

    def _key(self, job: Trial, task: str, in_block: bool) -> str:
        """A task's key is its content. A block's score belongs to those tasks together."""
        block = sorted(job.tasks) if in_block else None
        conditions = self._started.conditions[job.domain], self._surroundings[job.domain]
        return digest_of([__version__, _SCORING, conditions, job.cell.model_dump(), task, block])


def _surroundings(context: RunContext, domain: DomainConfig, cluster: str | None) -> str:
    """What else a script may read: a variable such as MODEL can change every score."""
    if not traits_of(domain).runs_scripts:
        return ""
    root = context.store.root
    files = [path for path in (*root.glob(".env*"), *(root / name for name in domain.carry)) if path.is_file()]
    contents = {path.name: file_digest(path) for path in files if os.access(path, os.R_OK)}
    return digest_of(
        [{name: value for name, value in os.environ.items() if not _PASSING.match(name)}, contents, cluster]
    )
