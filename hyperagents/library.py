"""`hyperagents.optimize`: a whole run from Python, with functions in place of scripts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.api.project import Project
from hyperagents.api.requests import FunctionRequest
from hyperagents.api.results import SearchSummary
from hyperagents.builtin.callback import Evaluate, Mutate
from hyperagents.spec.options import DEFAULT_STRATEGY


@dataclass(frozen=True)
class Candidate:
    files: dict[str, str]
    fitness: float | None  # on the verdict's tasks if the finalist was tested, and else on the search's
    commit: str | None


@dataclass(frozen=True)
class Result:
    verdict: str  # promoted, provisional, inconclusive or rejected
    reasons: list[str]
    baseline: Candidate
    best: Candidate  # the finalist, whatever its verdict; with none, the baseline
    summary: dict[str, Any]  # what `hyperagents evolve --json` prints
    repository: Path


def optimize(
    *,
    files: Mapping[str, str],
    tasks: Sequence[Mapping[str, Any]],
    evaluate: Evaluate,
    mutate: Mutate | None = None,
    model: str | Mapping[str, Any] | None = None,
    max_cost_usd: float | None = None,
    max_task_cost_usd: float | None = None,
    max_proposal_cost_usd: float | None = None,
    max_task_runs: int | None = None,
    generations: int | None = None,
    strategy: str = DEFAULT_STRATEGY,
    goal: str = "better",
    bar: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int = 1,
    root: str | os.PathLike[str] | None = None,
    resume: bool = False,
    objective: str | None = None,
    background: str | None = None,
) -> Result:
    """Search for better `files`, and test the best found against them on tasks that the search never saw.

    `evaluate(files, task)` gives a `Score`, or a number from 0 to 1. `mutate(files, examples)` gives a `Proposal`, or
    a dict of files; without it, `model` proposes, and is told the `objective` and the `background`.
    `workers` bounds all calls in flight. The run is recorded in a git
    repository under `root`, by default a new temporary folder. Adopt `result.best.files` if `result.verdict` is
    "promoted". With `resume`, an unfinished run under `root` is taken up where it stopped.

    Raises `InputError` for a bad argument or return value, and `Paused` if a function or a model keeps failing.
    """
    request = FunctionRequest(
        files=files,
        tasks=tasks,
        evaluate=evaluate,
        mutate=mutate,
        model=model,
        max_task_cost_usd=max_task_cost_usd,
        max_proposal_cost_usd=max_proposal_cost_usd,
        settings={"bar": bar or {}, "objective": objective, "background": background},
        options={
            "max_cost_usd": max_cost_usd,
            "max_task_runs": max_task_runs,
            "generations": generations,
            "strategy": strategy,
            "goal": goal,
            "seed": seed,
            "workers": workers,
        },
        root=None if root is None else Path(root),
        resume=resume,
    )
    project, execution = Project.for_functions(request)
    return _result(project, execution.run())


def confirm(
    repository: str | os.PathLike[str],
    *,
    evaluate: Evaluate,
    tasks: Sequence[Mapping[str, Any]] | None = None,
    run: str | None = None,
    max_cost_usd: float | None = None,
    max_task_runs: int | None = None,
    workers: int = 1,
) -> Result:
    """Go on testing the finalist of an inconclusive or provisional result, without searching again.

    `repository` is the result's, and `run` is by default its latest. `evaluate` must be the function that it had.
    `tasks` is the whole list, if you have added to it: every task that no search has seen is used for the test.
    """
    project = Project.open(Path(repository))
    options = {"max_cost_usd": max_cost_usd, "max_task_runs": max_task_runs, "workers": workers}
    return _result(project, project.find_run(run).confirm_with_functions(evaluate, tasks, options).run())


def _result(project: Project, summary: SearchSummary) -> Result:
    run = project.get_run(summary.run_id)
    assert summary.verdict
    return Result(
        verdict=summary.verdict,
        reasons=summary.reasons,
        baseline=Candidate(run.texts(0), summary.baseline.fitness, summary.baseline.commit),
        best=Candidate(run.texts(summary.best.generation), summary.best.fitness, summary.best.commit),
        summary=summary.model_dump(),
        repository=project.root,
    )
