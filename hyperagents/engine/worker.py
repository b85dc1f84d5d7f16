"""Doing one job. Workers run this: it never touches the user's repository or the journal."""

from __future__ import annotations

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from hyperagents.builtin.callback import call_mutate
from hyperagents.engine.budget import JobAccount
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.judge_jobs import opinion, remarks
from hyperagents.errors import Refused, Unscored
from hyperagents.evaluation.domain import Probed, TrialContext
from hyperagents.evaluation.trial import attempt, failure_of
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.judging.judge import Judge
from hyperagents.judging.memo import Memo
from hyperagents.models.meter import Account, Meter, Waiting
from hyperagents.proposing import operators
from hyperagents.proposing.command import run_command
from hyperagents.proposing.reflect import reflect
from hyperagents.proposing.request import Mutation, ProposalRequest, ScoredExample
from hyperagents.proposing.with_tools import edit_with_tools
from hyperagents.spec.cells import Cell
from hyperagents.spec.config import MODEL_OPERATORS, ModelChoice, OperatorName, listed
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import CheckJob, Failure, Inspection, Job, JobResult, Judgement, Probe, ProposalJob, Trial
from hyperagents.spec.options import Options
from hyperagents.spec.scores import Outcome
from hyperagents.spec.variant import Variant, digest_of
from hyperagents.store.blobs import Blobs
from hyperagents.system.process import ProcessManager, argv_of

if TYPE_CHECKING:
    from hyperagents.engine.cluster.driver import Cluster

MEMORY_CHARS = 2000
SHORTER = "The goal is a shorter prompt that does as well. Cut or condense text, and add none."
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


class Worker:
    def __init__(self, context: RunContext, shop: WorkerResources, options: Options, notes: list[str]) -> None:
        self._context, self._shop, self._notes, self._patience = context, shop, notes, options.patience
        self._source, self._blobs, self.processes = shop.source, shop.blobs, shop.processes
        self._shortens = options.goal == "cheaper"
        self._config, self._variant = context.config, functools.lru_cache(16)(shop.blobs.variant)
        self._fingerprints = Fingerprints(context.store.root, context.fingerprints)
        self._tasks = {name: splits.by_key for name, splits in context.splits.items()}

    def execute(self, job: Job, account: JobAccount) -> JobResult:
        result, began = JobResult(), time.monotonic()
        try:
            self._fingerprints.check()
            match job:
                case Trial():
                    result = self._trial(job, account)
                case ProposalJob():
                    result = self._propose(job, account)
                case CheckJob():
                    result = self._check(job)
                case Judgement() | Inspection():
                    result = self._opine(job, account)
                case Probe():
                    result = self.probe(job.role, account)
            self._fingerprints.check()
        except Unscored as error:
            result = JobResult(cost=result.cost, failure=failure_of(error))
        return self.stored(result.model_copy(update={"seconds": round(time.monotonic() - began, 3)}))

    def stored(self, result: JobResult) -> JobResult:
        """As the journal holds it: with no secret, and no long text."""
        mask, cost = self.processes.secrets.mask, result.cost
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
        config, source = self._config.domains[name], replace(self._source, snapshot=self._context.views[name])
        variant = self._variant(cell.variant) if cell else self._source.snapshot.baseline
        choice, judge = config.for_cell(cell.model, cell.effort) if cell else config, self._config.judge
        with Workspace.of(source, variant, config) as workspace:
            meter = self._meter(choice, account, config.eval_timeout) if choice.model else None
            trial_context = TrialContext(
                workspace, meter, self.processes, folder, choice=choice, dispatch=cell.dispatch if cell else None
            )
            trial_context.withheld = self._context.telling_names
            trial_context.make_meter = lambda choice, timeout: self._meter(choice, account, timeout)
            if steps and config.has_judges:
                trial_context.memo = Memo(self._shop.evaluations / "steps" / steps, self.processes.secrets.mask)
            trial_context.judges = [
                Judge(self._meter(judge, account, judge.timeout), judge, self.processes, trial_context.memo, number)
                for number in range((judge.count or 1) * config.has_judges)
            ]
            yield trial_context

    def probe(self, role: str, account: Account) -> JobResult:
        if isinstance(domain := self._context.domains.get(role), Probed):
            with self.trial_context(role, None, self._source.scratch, account) as trial_context:
                return JobResult(
                    failure=_failure(role, lambda: domain.probe(trial_context)), cost=trial_context.metered
                )
        meter = self._meter(self._context.models[role], account, _PROBE_SECONDS)
        return JobResult(failure=_failure(role, meter.probe), cost=meter.cost)

    def _trial(self, job: Trial, account: JobAccount) -> JobResult:
        tasks, variant = [self._tasks[job.domain][key] for key in job.tasks], self._variant(job.cell.variant)
        # Each attempt has a folder of its own, so that it can never read what an earlier one left.
        names = (f"{account.number:05}-{job.domain}-{job.purpose}{f'-{n}' * (n > 1)}" for n in itertools.count(1))
        folder = next(path for name in names if not (path := self._shop.evaluations / name).exists())
        try:
            if (cluster := self._shop.cluster) and cluster.serves(job.domain):
                return cluster.attempt(job, variant, tasks, folder)
            # A comparison asks for each trial once, but under a new number if its cap cut the first attempt short.
            steps = digest_of([job.model_dump(), None if job.purpose == "compare" else account.number])
            with self.trial_context(job.domain, job.cell, folder, account, steps) as trial_context:
                trial_context.as_block, trial_context.is_timed = job.as_block, job.purpose == "compare"
                given = job.given and [self.whole(job.given[key]).output for key in job.tasks]
                return attempt(job.domain, self._context.domains[job.domain], trial_context, tasks, given or None)
        finally:
            self.processes.secrets.mask_files(folder)

    def _propose(self, job: ProposalJob, account: Account) -> JobResult:
        config, guard, parent = self._config.proposer, self._context.guard, self._blobs.variant(job.variant)
        scored = [example for example in job.examples if not example.outcome.left_out]
        examples = [ScoredExample(e.domain, self._tasks[e.domain][e.task], self.whole(e.outcome)) for e in scored]
        brief = ProposalRequest(
            parent,
            examples,
            self._notes,
            job.tried,
            [SHORTER, *guard.rules] if self._shortens else guard.rules,
            lambda v: guard.check(v, parent, job.seen),
            Random(job.seed),
            job.memory,
            purpose=self._config.purpose,
            shortens=self._shortens,
        )
        meter, instructions = (
            self._meter(config, account, config.timeout) if config.model else None,
            self._context.instructions,
        )
        mutate = self._context.mutate
        reported: list[float | None] = []
        offers: dict[OperatorName, Callable[[], Mutation | None]] = {
            "reflect": lambda: reflect(brief, meter, config, instructions) if meter else None,
            "claude-code": lambda: (
                edit_with_tools(brief, meter, config, instructions, self.processes) if meter else None
            ),
            "command": lambda: run_command(brief, config, self._source, self.processes),
            "mutate": lambda: call_mutate(brief, mutate, reported.append) if mutate else None,
            "example": lambda: operators.add_example(brief),
            "delete": lambda: operators.delete(brief),
        }
        result = JobResult(refusal="no operator had anything left to try")
        for operator in job.operators:
            try:
                if not (draft := offers[operator]()):
                    continue
                if self._secrets_in(draft.variant) - self._secrets_in(parent):
                    raise Refused("it copies a key or another secret into the prompt")
                result = JobResult(variant=self._blobs.put(draft.variant.dump()), summary=draft.summary)
            except Refused as refusal:
                result = JobResult(refusal=str(refusal))
            except Unscored as error:
                result = (
                    JobResult(refusal=str(error)) if error.kind == "declined" else JobResult(failure=failure_of(error))
                )
            break
        usd = reported[0] if reported else None
        priced = {"command": False, "mutate": usd is not None}.get(operator, True)
        priced &= not (meter and operator in MODEL_OPERATORS) or meter.priced
        cost = Cost(usd=usd or 0.0, proposals=int(not result.failure), unpriced=int(not priced))
        cost += meter.cost if meter else Cost()
        memory = brief.new_memory[-1] if brief.new_memory else None
        warnings = meter.warnings if meter else []
        return result.model_copy(update={"cost": cost, "operator": operator, "memory": memory, "warnings": warnings})

    def _opine(self, job: Judgement | Inspection, account: Account) -> JobResult:
        config = self._config.judge
        if isinstance(job, Inspection):
            reviewer = next(own for own in self._config.reviewers if own.name == job.reviewer)
            config = config.model_copy(update=reviewer.model_dump(include=set(ModelChoice.model_fields)))
        judge = Judge(self._meter(config, account, config.timeout), config, self.processes)
        try:
            if isinstance(job, Inspection):
                result = JobResult(
                    remarks=remarks(judge, self._source, reviewer, *map(self._variant, (job.before, job.variant)))
                )
            else:
                source, domain = (
                    replace(self._source, snapshot=self._context.views[job.domain]),
                    self._config.domains[job.domain],
                )
                task, outputs = self._tasks[job.domain][job.task], [self.whole(own).output for own in job.shown]
                result = JobResult(opinion=opinion(judge, source, domain, task, outputs, self._context.telling_names))
        except Unscored as error:
            result = JobResult(failure=failure_of(error))
        return result.model_copy(update={"cost": judge.meter.cost})

    def _secrets_in(self, variant: Variant) -> set[str]:
        return self.processes.secrets.found_in("\n".join(variant.texts.values()))

    def _check(self, job: CheckJob) -> JobResult:
        bar, variant = self._config.bar, self._blobs.variant(job.variant)
        carry = [path for domain in self._config.domains.values() for path in domain.carry]
        with Workspace(self._source, variant, listed(self._config.target), self._source.checkout, carry) as workspace:
            argv = argv_of(bar.check_argv, workspace.cwd)
            done = self.processes.run(argv, workspace.cwd, bar.check_timeout, workspace.variables)
        if done.timed_out:
            return JobResult(refusal=f"the check did not finish within {bar.check_timeout:g} s")
        return JobResult(refusal=f"the check exited with status {done.code}{done.tail(300)}" if done.code else None)

    def _meter(self, choice: ModelChoice, account: Account, timeout: float) -> Meter:
        waiting = Waiting(timeout, self._patience, self.processes.cancelled)
        return Meter(self._context.catalog.get(choice), choice.effort, self._context.pricing(choice), account, waiting)


def _failure(role: str, probe: Callable[[], object]) -> Failure | None:
    try:
        probe()
    except Unscored as error:
        return Failure(kind=error.kind, message=f"{role}: {error}")
    return None
