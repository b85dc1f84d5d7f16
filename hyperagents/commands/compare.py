"""`compare`: a run whose plan is a contest between cells. It has the journal, the cap and the resume of any other."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any

from hyperagents.builtin.claude.base import ClaudeDomain
from hyperagents.commands.adoption import commit_adoption
from hyperagents.commands.caps import options_from, with_cap
from hyperagents.commands.execution import Execution
from hyperagents.commands.forecast import rate_of
from hyperagents.commands.matrix import matrix_for
from hyperagents.commands.requests import CompareRequest
from hyperagents.commands.results.previews import ComparisonPreview
from hyperagents.commands.results.runs import ComparisonSummary
from hyperagents.commands.summaries import comparison_summary
from hyperagents.comparing.benchmark import benchmark, task_runs
from hyperagents.comparing.plan import ComparisonPlan
from hyperagents.comparing.tables import Tables
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.commits import require_free_names
from hyperagents.engine.context import RunContext
from hyperagents.engine.evolution import objections
from hyperagents.engine.executor import RunExecutor
from hyperagents.engine.preparing import context_warnings, prepare_context, require_runnable
from hyperagents.engine.resources import working
from hyperagents.engine.roles import payers
from hyperagents.engine.runner import Runner
from hyperagents.engine.sealed_use import use_of
from hyperagents.engine.starting import begin
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.registry import with_model
from hyperagents.formats.files import dump_json
from hyperagents.models.meter import Allowance
from hyperagents.spec.cells import Choice, Matrix
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Compared, Finished, Started
from hyperagents.spec.figures import PlannedCell
from hyperagents.spec.jobs import JobResult, Judgement, Trial
from hyperagents.spec.ledger_events import SealedUsed
from hyperagents.spec.plan import Signal
from hyperagents.spec.scores import Outcome
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder

BENCHMARK = "benchmark.json"
DEFAULT_JUDGES = 2
_JUDGE_TOKENS = {"input_tokens": 3000, "output_tokens": 300}  # a guess at one judgement
_UNFINISHED = "The review was not finished: the budget ran out, or a reviewer gave no review."


class PreparedComparison:
    """Making one checks all that is free to check, and takes the whole matrix through the plan with made-up results."""

    def __init__(self, store: ProjectStore, request: CompareRequest) -> None:
        config = resolve_config(
            store,
            request.targets,
            request.domains,
            request.folder,
            None,
            adopts=True,
            without_routing=bool(request.baselines),
        )
        judge = config.judge.model_copy(update={"count": request.judges or config.judge.count or DEFAULT_JUDGES})
        context = prepare_context(store, config.model_copy(update={"judge": judge}))
        self._matrix, self._variants = matrix_for(context, request)
        self._context = replace(context, matrix=self._matrix)
        require_runnable(self._context)
        require_free_names(store.repo)
        self.options = with_cap(self._context, options_from(request.options))
        self.estimate = self._preview()

    @property
    def has_difference(self) -> bool:
        """Whether any cell is more than a copy of the incumbent."""
        return any(entrant.cell.copy_number is None for entrant in self._matrix.entrants[1:])

    def begin(self) -> Execution[ComparisonSummary]:
        """Records the run. Nothing is spent until the execution is run."""
        context = self._context
        return comparison_execution(
            context, begin(context, self.options, "compare", context_warnings(context), variants=self._variants)
        )

    def _preview(self) -> ComparisonPreview:
        context = self._context
        matrix = self._matrix
        options = self.options
        plan = _plan(context, matrix)
        jobs = _made_up_run(plan)
        Tables(plan, context.config, context.splits, 1).choice({})
        runs = sum(len(job.tasks) for job in jobs if isinstance(job, Trial))
        if options.max_task_runs is not None and runs > options.max_task_runs:
            raise InputError(
                f"this comparison takes {runs} task runs, and the cap is {options.max_task_runs}. Raise --max-task-runs"
            )
        self._try_agents()
        judgements = sum(isinstance(job, Judgement) for job in jobs)
        usd, least_usd = self._price(plan.gates, judgements)
        if options.max_cost_usd is not None and least_usd > options.max_cost_usd:
            raise InputError(
                f"a cap of ${options.max_cost_usd:g} is too small: this comparison takes about ${usd or least_usd:.2f}"
            )
        warnings = context_warnings(context)
        if usd and options.max_cost_usd and usd > options.max_cost_usd:
            warnings.append(
                "The estimate is over the cap. If the cap is reached, there is no decision until you raise it."
            )
        warnings += [
            f"{entrant.name} is the same as another cell, so only noise can tell them apart."
            for entrant in matrix.entrants
            if entrant.cell.copy_number
        ]
        return ComparisonPreview(
            targets=list(context.snapshot.targets),
            cells=list(map(PlannedCell.of, matrix.entrants)),
            evidence=matrix.evidence,
            tasks=sum(map(len, matrix.tasks.values())),
            repeats=matrix.repeats,
            judges=plan.judges if plan.judged else 0,
            task_runs=runs,
            judgements=judgements,
            usd=usd,
            billed=payers(context),
            options=options,
            warnings=warnings,
        )

    def _try_agents(self) -> None:
        """Each cell is set up against a stand-in for its model."""
        context = self._context
        domains = {name: domain for name, domain in context.domains.items() if isinstance(domain, ClaudeDomain)}
        if not domains:
            return
        with working(context, self.options) as worker:
            for variant in self._variants:
                worker.keep(variant)
            for entrant, (name, domain) in itertools.product(self._matrix.entrants, domains.items()):
                with worker.trial_context(name, entrant.cell, context.store.root, Allowance(0.0)) as trial_context:
                    try:
                        domain.set_up(trial_context)
                    except Unscored as error:
                        raise InputError(f"the cell {entrant.name}: {error}") from None

    def _price(self, gates: Mapping[str, list[str]], judgements: int) -> tuple[float | None, float]:
        """The likely dollars, if they can be told, and the least."""
        config = self._context.config
        priced_runs = []
        for cell in (entrant.cell for entrant in self._matrix.entrants):
            domains = {name: with_model(domain, cell.model, cell.effort) for name, domain in config.domains.items()}
            context = replace(self._context, config=config.model_copy(update={"domains": domains}))
            for name, keys in (*self._matrix.tasks.items(), *gates.items()):
                priced_runs.append((rate_of(context, name), len(keys) * self._matrix.repeats))
        least_usd = sum(rate.least_usd * runs for rate, runs in priced_runs)
        if any(rate.usd is None for rate, _ in priced_runs):
            return None, least_usd
        usd = sum((rate.usd or 0.0) * runs for rate, runs in priced_runs)
        if judgements:
            usd += judgements * self._context.pricing(config.judge).of(_JUDGE_TOKENS)
        return round(usd, 4), least_usd


def comparison_execution(
    context: RunContext, run: RunFolder, resumed: Mapping[str, Any] | None = None
) -> Execution[ComparisonSummary]:
    assert context.matrix
    return Execution(RunExecutor(context, run, resumed=resumed), _compare, comparison_summary, context.matrix.task_runs)


def _compare(executor: RunExecutor) -> None:
    context = executor.context
    matrix = context.matrix
    assert matrix
    plan = _plan(context, matrix)
    with executor.running() as runner:
        state = executor.state
        if not state.claim and (use := _use_of_sealed(context, matrix, state.id)):
            runner.record(context.store.ledger.claim(use, 0))
        runner.run(plan)
        if not state.compared:
            tables = Tables(plan, context.config, context.splits, state.claim.rank if state.claim else 1)
            runner.record(Compared(choice=_choose(executor, runner, matrix, tables), figures=tables.figures()))
        if not state.promotion and (promotion := commit_adoption(context, executor.run, state)):
            runner.record(promotion)
    assert state.compared
    result = benchmark(state.started, state.compared, task_runs(matrix, context.splits, plan.evidence))
    write_whole(executor.run.path / BENCHMARK, dump_json(result.model_dump()))


def _choose(executor: RunExecutor, runner: Runner, matrix: Matrix, tables: Tables) -> Choice:
    """The best cell that the review team does not object to."""
    incumbent = matrix.entrants[0]
    vetoes: dict[str, list[str]] = {}
    while True:
        choice = tables.choice(vetoes)
        variant = matrix.named(choice.cell).cell.variant
        if variant == incumbent.cell.variant:
            return choice
        found = objections(executor, runner, incumbent.cell.variant, variant)
        if found is None:
            return Choice(outcome="inconclusive", cell=incumbent.name, reasons=[_UNFINISHED])
        if not found:
            return choice
        vetoes[choice.cell] = [f"But {objection}." for objection in found]


def _use_of_sealed(context: RunContext, matrix: Matrix, run_id: str) -> SealedUsed | None:
    """A comparison's results are never pooled, so each one is a new look."""
    compared = {(name, key) for name, keys in matrix.tasks.items() for key in keys}
    tasks = [task for name in matrix.tasks for task in context.splits[name].sealed if (name, task.key) in compared]
    return use_of(context, run_id, tasks, baseline=matrix.entrants[0].cell.variant) if tasks else None


def _plan(context: RunContext, matrix: Matrix) -> ComparisonPlan:
    judged = [name for name, traits in context.traits.items() if traits.has_judges and not traits.is_routing]
    return ComparisonPlan(matrix, context.batch_limits, context.splits, judged, context.config.judge.count or 1)


def _made_up_run(plan: ComparisonPlan) -> list[Trial | Judgement]:
    """Takes the plan to its end, and returns its jobs."""
    jobs: list[Trial | Judgement] = []
    while not isinstance(job := plan.ask(Random(0)), Signal):
        assert isinstance(job, Trial | Judgement)
        outcomes = {key: Outcome(score=0.0, output=job.cell.key) for key in job.tasks} if isinstance(job, Trial) else {}
        plan.tell(Started(id=len(jobs), job=job, reserved=Cost()))
        plan.tell(Finished(id=len(jobs), result=JobResult(outcomes=outcomes, opinion=0.5)))
        jobs.append(job)
    return jobs
