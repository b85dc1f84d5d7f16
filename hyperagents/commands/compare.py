"""`compare`: a run whose plan is a contest between cells. It has the journal, the cap and the resume of any other."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from hyperagents.builtin.claude.base import ClaudeDomain
from hyperagents.commands.adoption import commit_adoption
from hyperagents.commands.forecast import rate_of
from hyperagents.comparing.benchmark import benchmark
from hyperagents.comparing.plan import ComparisonPlan
from hyperagents.comparing.tables import Tables, no_figures
from hyperagents.engine.budget import BudgetLimits
from hyperagents.engine.commits import require_free_names
from hyperagents.engine.context import RunContext
from hyperagents.engine.executor import RunExecutor
from hyperagents.engine.resources import working
from hyperagents.errors import InputError, Unscored
from hyperagents.formats.files import dump_json
from hyperagents.models.meter import Allowance
from hyperagents.spec.cells import Choice, Matrix
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Compared, Finished, Started
from hyperagents.spec.jobs import JobResult, Judgement, Trial
from hyperagents.spec.ledger_events import SealedUsed
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Signal
from hyperagents.spec.scores import Outcome
from hyperagents.spec.variant import Variant
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState

BENCHMARK = "benchmark.json"
_JUDGE_TOKENS = {"input_tokens": 3000, "output_tokens": 300}  # a guess at one judgement
Json = dict[str, Any]


def preview(context: RunContext, matrix: Matrix, variants: Sequence[Variant], options: Options) -> Json:
    """Checks all that is free to check, and takes the whole matrix through the plan with made-up results."""
    require_free_names(context.store.repo)
    contest, jobs = _contest(context, matrix), list[Trial | Judgement]()
    while not isinstance(job := contest.ask(Random(0)), Signal):
        assert isinstance(job, Trial | Judgement)
        outcomes = {key: Outcome(score=0.0, output=job.cell.key) for key in job.tasks} if isinstance(job, Trial) else {}
        contest.tell(Started(id=len(jobs), job=job, reserved=Cost()))
        contest.tell(Finished(id=len(jobs), result=JobResult(outcomes=outcomes, opinion=0.5)))
        jobs.append(job)
    Tables(contest, context.config, context.splits, 1).choice({})
    runs = sum(len(job.tasks) for job in jobs if isinstance(job, Trial))
    if options.max_task_runs is not None and runs > options.max_task_runs:
        raise InputError(
            f"this comparison takes {runs} task runs, and the cap is {options.max_task_runs}. Raise --max-task-runs"
        )
    _rehearse(context, matrix, variants, options)
    judgements = sum(isinstance(job, Judgement) for job in jobs)
    usd, least = _price(context, matrix, contest.gates, judgements)
    if options.max_cost_usd is not None and least > options.max_cost_usd:
        raise InputError(
            f"a cap of ${options.max_cost_usd:g} is too small: this comparison takes about ${usd or least:.2f}"
        )
    short = ["The estimate is over the cap. If the cap is reached, there is no decision until you raise it."] * (
        (usd or 0) > (options.max_cost_usd or float("inf"))
    )
    same = [
        f"{own.name} is the same as another cell, so only noise can tell them apart."
        for own in matrix.entrants
        if own.cell.copy_number
    ]
    return {
        "targets": list(context.snapshot.targets),
        "cells": [own.model_dump(exclude={"cell"}) | {"fitness": None} for own in matrix.entrants],
        "evidence": matrix.evidence,
        "tasks": sum(map(len, matrix.tasks.values())),
        "repeats": matrix.repeats,
        "judges": contest.judges * bool(contest.judged),
        "task_runs": runs,
        "judgements": judgements,
        "usd": usd,
        "billed": context.payers,
        "options": options.model_dump(),
        "warnings": [*context.warnings, *short, *same],
    }


def compare(context: RunContext, session: RunExecutor, run: RunFolder) -> None:
    matrix = session.state.started.matrix
    assert matrix
    with session.running(BudgetLimits(context.bounds)) as runner:
        state, incumbent = session.state, matrix.entrants[0]
        run_keys = {name: set(keys) for name, keys in matrix.tasks.items()}
        sealed = {t.cluster for name, keys in run_keys.items() for t in context.splits[name].sealed if t.key in keys}
        if sealed and not state.claim:  # a comparison's results are never pooled, so each one is a new look
            use = SealedUsed(
                run_id=run.id, baseline=incumbent.cell.variant, finalist=run.id, clusters=sorted(sealed), conditions={}
            )
            runner.record(context.store.ledger.claim(use, 0))
        runner.run(contest := _contest(context, matrix))
        tables, vetoed = _tables(context, contest, state), dict[str, list[str]]()
        while not state.compared:
            choice = tables.choice(vetoed)
            variant = matrix.named(choice.cell).cell.variant
            objections = (
                session.objections(incumbent.cell.variant, variant) if variant != incumbent.cell.variant else []
            )
            if objections is None:
                choice = Choice(
                    outcome="inconclusive",
                    cell=incumbent.name,
                    reasons=["The review was not finished: the budget ran out, or a reviewer gave no review."],
                )
            if objections:
                vetoed[choice.cell] = [f"But {objection}." for objection in objections]
            else:
                runner.record(Compared(choice=choice, figures=tables.figures()))
        if not state.promotion and (promotion := commit_adoption(context, run, state)):
            runner.record(promotion)
    write_whole(run.path / BENCHMARK, dump_json(benchmark(summary(state), tables.runs())))


def runs_of(store: ProjectStore, run: RunFolder, state: RunState) -> list[Json]:
    """Each run of each task, from the journal."""
    assert state.started.matrix
    context = RunContext.restore(store, run, state.started)
    contest = _contest(context, state.started.matrix)
    for event in run.journal.read():
        contest.tell(event)
    return _tables(context, contest, state).runs()


def summary(state: RunState) -> Json:
    """What `compare --json` prints."""
    matrix, common = state.started.matrix, state.summary()
    assert matrix
    shared = ("run_id", "status", "targets", "promoted_branch", "spent", "billed", "review", "seam", "warnings")
    return {key: common[key] for key in shared} | {
        "date": time.strftime("%Y-%m-%d", time.gmtime(state.started.at)),
        "decision": state.compared and state.compared.choice.model_dump(),
        "verdict": state.compared and state.compared.choice.outcome,
        "reasons": state.compared.choice.reasons if state.compared else common["reasons"],
        "is_capped": state.is_capped,
        "evidence": matrix.evidence,
        "repeats": matrix.repeats,
        "task_runs": matrix.task_runs,
        "judge": state.started.config["judge"].get("model"),
        **(state.compared.figures if state.compared else no_figures(matrix)),
    }


def _contest(context: RunContext, matrix: Matrix) -> ComparisonPlan:
    judged = [name for name, own in context.config.domains.items() if own.has_judges and own.surface != "routing"]
    return ComparisonPlan(matrix, context.batch_limits, context.splits, judged, context.config.judge.count or 1)


def _tables(context: RunContext, contest: ComparisonPlan, state: RunState) -> Tables:
    return Tables(contest, context.config, context.splits, state.claim.rank if state.claim else 1)


def _rehearse(context: RunContext, matrix: Matrix, variants: Sequence[Variant], options: Options) -> None:
    if not (domains := {name: own for name, own in context.domains.items() if isinstance(own, ClaudeDomain)}):
        return
    with working(context, options) as worker:
        for variant in variants:
            worker.keep(variant)
        for entrant in matrix.entrants:
            for name, domain in domains.items():
                with worker.trial_context(name, entrant.cell, context.store.root, Allowance(0.0)) as trial_context:
                    try:
                        domain.set_up(trial_context)
                    except Unscored as error:
                        raise InputError(f"the cell {entrant.name}: {error}") from None


def _price(
    context: RunContext, matrix: Matrix, gates: Mapping[str, list[str]], judgements: int
) -> tuple[float | None, float]:
    """The likely dollars, if they can be told, and the least."""
    usd, least, known = 0.0, 0.0, True
    for entrant in matrix.entrants:
        domains = {
            name: own.for_cell(entrant.cell.model, entrant.cell.effort) for name, own in context.config.domains.items()
        }
        priced = replace(context, config=context.config.model_copy(update={"domains": domains}))
        for name, keys in (*matrix.tasks.items(), *gates.items()):
            rate, runs = rate_of(priced, name), len(keys) * matrix.repeats
            usd, least, known = (
                usd + (rate.usd or 0.0) * runs,
                least + rate.least_usd * runs,
                known and rate.usd is not None,
            )
    if judgements:
        usd += judgements * context.pricing(context.config.judge).of(_JUDGE_TOKENS)
    return round(usd, 4) if known else None, least
