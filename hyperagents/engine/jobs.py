"""Doing one job. Workers run this: it never touches the user's repository or the journal."""

from __future__ import annotations

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from hyperagents.builtin.callback import call_mutate
from hyperagents.config import ModelChoice, Operator, listed
from hyperagents.engine.budget import JobAccount
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.setup import Setup
from hyperagents.errors import Refused, Unscored
from hyperagents.evaluation.domain import Bench
from hyperagents.evaluation.workspace import Site, Workspace
from hyperagents.events import RunStarted
from hyperagents.journal import Blobs
from hyperagents.models.meter import Account, Meter
from hyperagents.models.prices import Prices
from hyperagents.process import Children, argv_of
from hyperagents.proposing import operators
from hyperagents.proposing.brief import Brief, Draft, Shown
from hyperagents.proposing.command import run_command
from hyperagents.proposing.reflect import reflect
from hyperagents.records import Check, Cost, Failure, Job, Outcome, Proposal, Result, Trial
from hyperagents.targets import clear_path
from hyperagents.variant import Variant

MEMORY_CHARS = 2000
SHORTER = "The goal is a shorter prompt that does as well. Cut or condense text, and add none."
INLINE_CHARS = 2000  # more of an output than this goes to a blob


class Worker:
    def __init__(
        self, setup: Setup, blobs: Blobs, evaluations: Path, checkout: Path | None, started: RunStarted | None
    ) -> None:
        self.children = Children()
        self._setup, self._blobs, self._evaluations, self._checkout = setup, blobs, evaluations, checkout
        self._notes = started.notes if started else []
        self._aims = [SHORTER] if started and started.options.goal == "cheaper" else []
        self._config, self._root = setup.config, setup.project.root
        self._site = Site(self._root, setup.snapshot, checkout)
        self._fingerprints = Fingerprints(self._root, setup.fingerprints)
        self._prices = Prices(setup.config.prices)
        self._tasks = {name: splits.by_key for name, splits in setup.splits.items()}

    def execute(self, job: Job, account: JobAccount) -> Result:
        result = Result()
        try:
            self._fingerprints.check()
            if isinstance(job, Trial):
                result = self._trial(job, account)
            else:
                result = self._propose(job, account) if isinstance(job, Proposal) else self._check(job)
            self._fingerprints.check()
        except Unscored as error:
            return Result(cost=result.cost, failure=_failure(error))
        return result

    @contextlib.contextmanager
    def bench(self, name: str, variant: Variant, folder: Path, account: Account) -> Iterator[Bench]:
        config, view = self._config.domains[name], self._setup.views[name]
        site, whole = Site(self._root, view, self._checkout), config.workspace == "checkout"
        with Workspace(site, Variant({**view.baseline, **variant}), view.targets, whole, config.carry) as workspace:
            yield Bench(workspace, self._meter(config, account, config.eval_timeout), self.children, folder)

    def _trial(self, job: Trial, account: JobAccount) -> Result:
        domain, tasks = self._setup.domains[job.domain], [self._tasks[job.domain][key] for key in job.tasks]
        # Each attempt has a folder of its own, so that it can never read what an earlier one left.
        names = (f"{account.number:05}-{job.domain}-{job.purpose}{f'-{n}' * (n > 1)}" for n in itertools.count(1))
        folder = next(path for name in names if not (path := self._evaluations / name).exists())
        with self.bench(job.domain, self._blobs.variant(job.cell.variant), folder, account) as bench:
            bench.as_block = job.as_block
            try:
                outcomes = domain.score(bench, tasks, domain.produce(bench, tasks))
            except Unscored as error:
                return Result(cost=trial_cost(bench, len(tasks)), failure=_failure(error))
        cost = trial_cost(bench, len(tasks))
        each = None if cost.unpriced else cost.usd / len(tasks)
        unread = f"{job.domain}: the harness never opened --agent-path, so it may be testing some other prompt"
        return Result(
            cost=cost,
            outcomes={key: self._stored(outcome, each) for key, outcome in outcomes.items()},
            warnings=[unread] * (bench.opened_target is False),
        )

    def _stored(self, outcome: Outcome, usd: float | None) -> Outcome:
        long = len(outcome.output) > INLINE_CHARS
        return outcome.model_copy(
            update={
                "output": outcome.output[:INLINE_CHARS],
                "output_blob": self._blobs.put(outcome.output.encode("utf-8", "replace")) if long else None,
                "feedback": outcome.feedback[: 2 * INLINE_CHARS],
                "trace": outcome.trace[-2 * INLINE_CHARS :],
                "cost_usd": usd if outcome.cost_usd is None else outcome.cost_usd,
            }
        )

    def _propose(self, job: Proposal, account: Account) -> Result:
        config, guard, parent = self._config.proposer, self._setup.guard, self._blobs.variant(job.variant)
        examples = [Shown(e.domain, self._tasks[e.domain][e.task], self._whole(e.outcome)) for e in job.examples]
        brief = Brief(
            parent,
            examples,
            self._notes,
            job.tried,
            [*self._aims, *guard.rules],
            lambda v: guard.check(v, parent, job.seen),
            Random(job.seed),
            job.memory,
        )
        meter = self._meter(config, account, config.timeout)
        mutate = self._setup.mutate
        reported: list[float | None] = []
        offers: dict[Operator, Callable[[], Draft | None]] = {
            "reflect": lambda: reflect(brief, meter, config.max_tokens, self._setup.instructions) if meter else None,
            "command": lambda: run_command(brief, config, self._site, self.children),
            "mutate": lambda: call_mutate(brief, mutate, reported.append) if mutate else None,
            "example": lambda: operators.add_example(brief),
            "delete": lambda: operators.delete(brief),
        }
        result = Result(refusal="no operator had anything left to try")
        for operator in job.operators:
            try:
                if not (draft := offers[operator]()):
                    continue
                result = Result(variant=self._blobs.put(draft.variant.dump()), summary=draft.summary)
            except Refused as refusal:
                result = Result(refusal=str(refusal))
            except Unscored as error:
                result = Result(failure=_failure(error))
            break
        usd = reported[0] if reported else None
        priced = {"command": False, "mutate": usd is not None, "reflect": meter and meter.priced}.get(operator, True)
        cost = Cost(usd=usd or 0.0, proposals=int(not result.failure), unpriced=int(not priced))
        cost += meter.cost if meter else Cost()
        memory = brief.new_memory[-1][:MEMORY_CHARS] if brief.new_memory else None
        return result.model_copy(update={"cost": cost, "operator": operator, "memory": memory})

    def _whole(self, outcome: Outcome) -> Outcome:
        if not outcome.output_blob:
            return outcome
        return outcome.model_copy(update={"output": self._blobs.get(outcome.output_blob).decode()})

    def _check(self, job: Check) -> Result:
        bar, variant = self._config.bar, self._blobs.variant(job.variant)
        carry = [path for domain in self._config.domains.values() for path in domain.carry]
        with Workspace(self._site, variant, listed(self._config.target), whole=True, carry=carry) as workspace:
            argv = argv_of(bar.check_argv, workspace.cwd)
            done = self.children.run(argv, workspace.cwd, bar.check_timeout, workspace.variables)
        if done.timed_out:
            return Result(refusal=f"the check did not finish within {bar.check_timeout:g} s")
        return Result(refusal=f"the check exited with status {done.code}{done.tail(300)}" if done.code else None)

    def _meter(self, choice: ModelChoice, account: Account, timeout: float) -> Meter | None:
        if not choice.model:
            return None
        return Meter(self._setup.catalog.get(choice.model, choice), choice.effort, self._prices, account, timeout)


def trial_cost(bench: Bench, tasks: int) -> Cost:
    """A script behind the gateway may report the same dollars that the meter saw, so the two are not added."""
    tasks = bench.runs or tasks
    metered = bench.meter.cost if bench.meter else Cost()
    priced = bench.reported_usd is not None or (bench.meter is not None and bench.meter.priced)
    usd = max(metered.usd, bench.reported_usd or 0.0)
    return metered.model_copy(update={"usd": usd, "task_runs": tasks, "unpriced": 0 if priced else tasks})


def _failure(error: Unscored) -> Failure:
    return Failure(kind=error.kind, message=str(error), retry_after=error.retry_after)


@contextlib.contextmanager
def working(setup: Setup, blobs: Blobs, evaluations: Path, started: RunStarted | None) -> Iterator[Worker]:
    """A worker with its models loaded. On the way out, whatever it started is ended."""
    for choice in setup.models.values():
        setup.catalog.get(choice.model or "", choice).prepare()
    whole = setup.config.bar.check or any(domain.workspace == "checkout" for domain in setup.config.domains.values())
    with tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True) as scratch:
        if whole:
            _check_out(setup, started.baseline_commit if started else setup.project.repo.resolve("HEAD"), Path(scratch))
        worker = Worker(setup, blobs, evaluations, Path(scratch) if whole else None, started)
        try:
            yield worker
        finally:
            worker.children.cancel()


def _check_out(setup: Setup, commit: str | None, folder: Path) -> None:
    """The commit's tree, with the scripts and tasks as they are on disk: they need not be committed."""
    repo = setup.project.repo
    if commit:
        repo.export(commit, folder)
    for name in {*setup.fingerprints, *repo.files(".hyperagents")}:
        source = repo.root / name
        if source.is_file() and not Path(name).is_absolute() and ".." not in Path(name).parts:
            shutil.copy2(source, clear_path(folder, name))
