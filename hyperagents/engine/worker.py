"""Doing one job. Workers run this: it never touches the user's repository or the journal."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from hyperagents.engine.budget import JobAccount
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.judge_jobs import opinion, remarks
from hyperagents.engine.lab import RunLab
from hyperagents.engine.proposer import Proposer
from hyperagents.engine.roles import models_by_role, telling_names
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.box import Box
from hyperagents.evaluation.domain import Probed, TrialContext
from hyperagents.evaluation.hiding import TaskFilter
from hyperagents.evaluation.registry import with_model
from hyperagents.evaluation.trial import attempt, failure_of
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.judging.judge import Judge
from hyperagents.judging.memo import Memo
from hyperagents.models.meter import Account, Meter, Waiting
from hyperagents.proposing.request import ProposalRequest, ScoredExample
from hyperagents.spec.cells import Cell
from hyperagents.spec.config import CONFIG_PATH, DomainConfig, ModelChoice, listed
from hyperagents.spec.events import BaseEvent
from hyperagents.spec.jobs import (
    CheckJob,
    Failure,
    Inspection,
    Job,
    JobResult,
    Judgement,
    Probe,
    ProposalJob,
    RewriteJob,
    Trial,
)
from hyperagents.spec.options import Options
from hyperagents.spec.scores import Outcome
from hyperagents.spec.variant import Variant, digest_of
from hyperagents.store.blobs import Blobs
from hyperagents.store.run_folder import LOGS, log_name
from hyperagents.system.process import ProcessManager, argv_of

if TYPE_CHECKING:
    from hyperagents.engine.cluster.driver import Cluster

MEMORY_CHARS = 2000
CHEAPER = (
    "The goal is to do as well for less. A task pays for the prompt, for each tool call and its result, and for the "
    "reply. Cut or condense text. Add text only where it would save more than that, as by sparing needless steps."
)
_PROBE_SECONDS = 120.0
INLINE_CHARS = 2000  # more of an output than this goes to a blob


@dataclass(frozen=True)
class WorkerResources:
    """Where jobs are done, and where what they make is kept."""

    source: WorkspaceSource
    processes: ProcessManager
    blobs: Blobs
    evaluations: Path
    cluster: Cluster | None = None
    read_journal: Callable[[], list[BaseEvent]] = list


class Worker:
    def __init__(
        self, context: RunContext, resources: WorkerResources, options: Options, notes: Callable[[], list[str]]
    ) -> None:
        self._context = context
        self._resources = resources
        self._notes = notes
        self._patience = options.patience
        self._is_capped = options.max_cost_usd is not None
        self._source = resources.source
        self._blobs = resources.blobs
        self.processes = resources.processes
        self._shortens = options.goal == "cheaper"
        self._config = context.config
        self.variant = functools.lru_cache(16)(resources.blobs.variant)
        self._fingerprints = Fingerprints(context.store.root, context.fingerprints)
        self._tasks = {name: splits.by_key for name, splits in context.splits.items()}
        limited = {name: domain.max_workers for name, domain in self._config.domains.items() if domain.max_workers}
        self._turns = {name: threading.Semaphore(most) for name, most in limited.items()}  # proposals run trials too

    @cached_property
    def _telling_names(self) -> list[str]:
        return telling_names(self._context)

    @cached_property
    def _task_filters(self) -> dict[str, TaskFilter]:
        return {
            name: TaskFilter.of(list(self._tasks[name].values()), domain.isolation.task_keys)
            for name, domain in self._config.domains.items()
            if domain.isolation
        }

    def execute(self, job: Job, account: JobAccount) -> JobResult:
        """Do the job, and add to its log all that its programs printed, and why it failed."""
        with self.processes.logging() as printed:
            result = self._execute(job, account)
        failure = (
            self.processes.secrets.mask(f"[{result.failure.kind}] {result.failure.message}") if result.failure else ""
        )
        if text := "\n".join(filter(None, [printed(), failure])):
            path = self._resources.evaluations / LOGS / log_name(account.number)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"{text}\n")
        return self.stored(result)

    @contextlib.contextmanager
    def _turn(self, domain: str, account: JobAccount) -> Iterator[None]:
        turns = self._turns.get(domain)
        if turns and not turns.acquire(blocking=False):
            with account.budget.queued(account.number):
                turns.acquire()
        try:
            yield
        finally:
            if turns:
                turns.release()

    def _execute(self, job: Job, account: JobAccount) -> JobResult:
        result = JobResult()
        began = time.monotonic()
        try:
            self._fingerprints.check()
            match job:
                case Trial():
                    with self._turn(job.domain, account):
                        result = self._trial(job, account)
                case ProposalJob():
                    result = self._propose(job, account)
                case RewriteJob():
                    result = self._proposer(None, account).rewrite(job)
                case CheckJob():
                    result = self._check(job)
                case Judgement() | Inspection():
                    result = self._opine(job, account)
                case Probe():
                    result = self.probe(job.role, account)
            self._fingerprints.check()
        except Unscored as error:
            result = JobResult(cost=result.cost, failure=failure_of(error))
        return result.model_copy(update={"seconds": round(time.monotonic() - began, 3)})

    def stored(self, result: JobResult) -> JobResult:
        """As the journal holds it: with no secret, and no long text."""
        mask = self.processes.secrets.mask
        cost = result.cost
        each = None if cost.unpriced or not cost.task_runs else cost.usual_usd / cost.task_runs
        outcomes = {}
        for key, outcome in result.outcomes.items():
            output = mask(outcome.output)
            whole = self._blobs.put(output.encode("utf-8", "replace")) if len(output) > INLINE_CHARS else None
            outcomes[key] = outcome.model_copy(
                update={
                    "output": output[:INLINE_CHARS],
                    "output_blob": whole,
                    "feedback": mask(outcome.feedback)[: 2 * INLINE_CHARS],
                    "trace": mask(outcome.trace)[-2 * INLINE_CHARS :],
                    "cost_usd": each if outcome.cost_usd is None else outcome.cost_usd,
                }
            )
        texts = {"summary": result.summary, "memory": result.memory, "refusal": result.refusal}
        changes: dict[str, object] = {name: mask(text)[:MEMORY_CHARS] for name, text in texts.items() if text}
        if failure := result.failure:
            changes["failure"] = failure.model_copy(update={"message": mask(failure.message)[: INLINE_CHARS // 2]})
        return result.model_copy(update=changes | {"outcomes": outcomes})

    def keep(self, variant: Variant) -> None:
        self._blobs.put(variant.dump())

    def whole(self, outcome: Outcome) -> Outcome:
        if not outcome.output_blob:
            return outcome
        return outcome.model_copy(update={"output": self._blobs.get(outcome.output_blob).decode()})

    @contextlib.contextmanager
    def trial_context(
        self, name: str, cell: Cell | None, folder: Path, account: Account, steps: str | None = None
    ) -> Iterator[TrialContext]:
        """With no cell, for the baseline. `steps` names the place where a judged job keeps its paid steps."""
        config = self._config.domains[name]
        source = replace(self._source, snapshot=self._context.views[name])
        variant = self.variant(cell.variant) if cell else self._source.snapshot.baseline
        choice = with_model(config, cell.model, cell.effort) if cell else config
        judge = self._config.judge
        with contextlib.ExitStack() as stack:
            workspace = stack.enter_context(Workspace.of(source, variant, config, self._removed_by(variant)))
            box = None
            if limits := config.isolation:
                confined = stack.enter_context(workspace.on(source.blind))
                box = Box(confined, self.processes, limits, self._task_filters[name])
                if workspace.tree:
                    workspace = stack.enter_context(workspace.with_baseline_code())
            meter = self._meter(choice, account, config.eval_timeout) if choice.model else None
            trial_context = TrialContext(
                workspace, meter, self.processes, folder, choice=choice, dispatch=cell.dispatch if cell else None
            )
            trial_context.recordings = Memo(self._resources.evaluations / "recordings", self.processes.secrets.mask)
            trial_context.box = box
            trial_context.withheld = self._telling_names
            trial_context.make_meter = functools.partial(self._hired, config, account)
            if steps and self._context.traits[name].has_judges:
                trial_context.memo = Memo(self._resources.evaluations / "steps" / steps, self.processes.secrets.mask)
            judge_count = (judge.count or 1) if self._context.traits[name].has_judges else 0
            trial_context.judges = [
                Judge(self._meter(judge, account, judge.timeout), judge, self.processes, trial_context.memo, number)
                for number in range(judge_count)
            ]
            yield trial_context

    def probe(self, role: str, account: Account) -> JobResult:
        if isinstance(domain := self._context.domains.get(role), Probed):
            with self.trial_context(role, None, self._source.scratch, account) as trial_context:
                return JobResult(
                    failure=_failure(role, lambda: domain.probe(trial_context)), cost=trial_context.metered
                )
        meter = self._meter(models_by_role(self._context)[role], account, _PROBE_SECONDS)
        return JobResult(failure=_failure(role, meter.probe), cost=meter.cost)

    def _trial(self, job: Trial, account: JobAccount) -> JobResult:
        tasks = [self._tasks[job.domain][key] for key in job.tasks]
        variant = self.variant(job.cell.variant)
        # Each attempt has a folder of its own, so that it can never read what an earlier one left.
        stem = f"{account.number:05}-{job.domain}-{job.purpose}"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        folder = next(path for name in names if not (path := self._resources.evaluations / name).exists())
        try:
            if (cluster := self._resources.cluster) and cluster.serves(job.domain):
                return cluster.attempt(job, variant, self._removed_by(variant), tasks, folder)
            # A comparison asks for each trial once, but under a new number if its cap cut the first attempt short.
            steps = digest_of([job.model_dump(), None if job.purpose == "compare" else account.number])
            with self.trial_context(job.domain, job.cell, folder, account, steps) as trial_context:
                trial_context.as_block = job.as_block
                trial_context.is_timed = job.purpose == "compare"
                given = job.given and [self.whole(job.given[key]).output for key in job.tasks]
                return attempt(job.domain, self._context.domains[job.domain], trial_context, tasks, given or None)
        finally:
            self.processes.secrets.mask_files(folder)

    def _propose(self, job: ProposalJob, account: JobAccount) -> JobResult:
        context = self._context
        parent = self._blobs.variant(job.variant)
        request = ProposalRequest(
            parent=parent,
            examples=[
                ScoredExample(example.domain, self._tasks[example.domain][example.task], self.whole(example.outcome))
                for example in job.examples
                if not example.outcome.left_out
            ],
            notes=self._notes(),
            tried=job.tried,
            rules=[CHEAPER, *context.guard.rules] if self._shortens else context.guard.rules,
            check=functools.partial(context.check_proposal, parent, job.seen),
            folders=context.snapshot.folders,
            rng=Random(job.seed),
            memory=job.memory,
            purpose=context.config.purpose,
            shortens=self._shortens,
        )
        mutator = self.variant(job.mutator) if job.mutator else context.mutator
        lab = RunLab(context, self, job, account, self._resources.read_journal)
        return self._proposer(job.model, account).propose(job.operators, request, mutator, lab)

    def _proposer(self, model: str | None, account: Account) -> Proposer:
        config = self._config.proposer.on_model(model)
        meter = self._meter(config, account, config.timeout) if config.model else None
        return Proposer(self._context, self._resources, config, meter)

    def _opine(self, job: Judgement | Inspection, account: Account) -> JobResult:
        config = self._config.judge
        if isinstance(job, Inspection):
            reviewer = next(member for member in self._config.reviewers if member.name == job.reviewer)
            config = config.model_copy(update=reviewer.model_dump(include=set(ModelChoice.model_fields)))
        judge = Judge(self._meter(config, account, config.timeout), config, self.processes)
        try:
            if isinstance(job, Inspection):
                result = JobResult(
                    remarks=remarks(judge, self._source, reviewer, *map(self.variant, (job.before, job.variant)))
                )
            else:
                source = replace(self._source, snapshot=self._context.views[job.domain])
                domain = self._config.domains[job.domain]
                task = self._tasks[job.domain][job.task]
                outputs = [self.whole(outcome).output for outcome in job.shown]
                result = JobResult(opinion=opinion(judge, source, domain, task, outputs, self._telling_names))
        except Unscored as error:
            result = JobResult(failure=failure_of(error))
        return result.model_copy(update={"cost": judge.meter.cost})

    def _check(self, job: CheckJob) -> JobResult:
        bar = self._config.bar
        variant = self._blobs.variant(job.variant)
        carry = [path for domain in self._config.domains.values() for path in domain.carry]
        with Workspace(self._source, variant, listed(self._config.target), self._source.checkout, carry) as workspace:
            argv = argv_of(bar.check_argv, workspace.cwd)
            limits = next(filter(None, (domain.isolation for domain in self._config.domains.values())), None)
            if limits:  # a check such as `make check` imports the finalist's code
                done = Box(workspace, self.processes, limits).run(argv, bar.check_timeout, {})
            else:
                done = self.processes.run(argv, workspace.cwd, bar.check_timeout, workspace.variables)
        if done.timed_out:
            return JobResult(refusal=f"the check did not finish within {bar.check_timeout:g} s")
        return JobResult(refusal=f"the check exited with status {done.code}{done.tail(300)}" if done.code else None)

    def _removed_by(self, variant: Variant) -> list[str]:
        return sorted(self._source.snapshot.baseline.keys() - variant.keys())

    def _hired(self, domain: DomainConfig, account: Account, choice: ModelChoice, timeout: float) -> Meter:
        """A meter for a model that a trial asks for. Raises `InputError` if the cap could not be kept."""
        if self._is_capped and domain.max_task_cost_usd is None and not self._context.pricing(choice).known:
            raise InputError(
                f'the price of {choice.model} is unknown, so the cap could not be kept. Add it to "prices" in '
                f'{CONFIG_PATH}, or give the domain "max_task_cost_usd"'
            )
        return self._meter(choice, account, timeout)

    def _meter(self, choice: ModelChoice, account: Account, timeout: float) -> Meter:
        waiting = Waiting(timeout, self._patience, self.processes.cancelled)
        return Meter(self._context.catalog.get(choice), choice.effort, self._context.pricing(choice), account, waiting)


def _failure(role: str, probe: Callable[[], object]) -> Failure | None:
    try:
        probe()
    except Unscored as error:
        return Failure(kind=error.kind, message=f"{role}: {error}")
    return None
