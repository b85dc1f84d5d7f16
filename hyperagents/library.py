"""`hyperagents.optimize`: a whole run from Python, with functions in place of scripts."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hyperagents.api.narration import line_for
from hyperagents.api.project import Project
from hyperagents.api.requests import FunctionRequest
from hyperagents.api.results import Execution, RunState, SearchSummary
from hyperagents.builtin.callback import Evaluate, Mutate
from hyperagents.spec.cost import Spent
from hyperagents.spec.events import BaseEvent
from hyperagents.spec.options import DEFAULT_STRATEGY
from hyperagents.spec.wording import spend
from hyperagents.util.text import escape_controls


@dataclass(frozen=True)
class Candidate:
    files: dict[str, str]
    fitness: float | None  # on the verdict's tasks if the finalist was tested, and else on the search's
    commit: str | None
    generation: int = 0
    parent: int | None = None  # the generation that it was made from
    summary: str = ""
    scores: dict[str, float] | None = field(default=None, repr=False)  # by id, on unsealed tasks that it was run on


@dataclass(frozen=True)
class Progress:
    """What `on_progress` is given, at each decision of a run."""

    message: str
    task_runs: int
    cost_usd: float


@dataclass(frozen=True)
class Result:
    verdict: str  # promoted, provisional, inconclusive or rejected
    reasons: list[str]
    baseline: Candidate
    best: Candidate  # the finalist, whatever its verdict; with none, the baseline
    summary: dict[str, Any]  # what `hyperagents evolve --json` prints
    repository: Path
    candidates: Sequence[Candidate] = field(default=(), repr=False)  # the baseline, and then all that were made
    diff: str = field(default="", repr=False)  # from the baseline to `best`
    mutator: dict[str, str] | None = field(default=None, repr=False)  # the files of its best version, if it had one

    def _repr_html_(self) -> str:
        """For a notebook: the verdict, the curve of the search, and the diff."""
        from hyperagents.api.plot import result_html

        state = Project.open(self.repository).get_run(self.summary["run_id"]).state
        return result_html(state, self.verdict, self.reasons, self.diff)


def optimize(
    *,
    files: Mapping[str, str],
    tasks: Sequence[Mapping[str, Any]],
    evaluate: Evaluate,
    mutate: Mutate | None = None,
    model: str | Mapping[str, Any] | Callable[[str], Any] | None = None,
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
    scoring: str | None = None,
    judge: str | Mapping[str, Any] | None = None,
    score_range: Sequence[float] = (0.0, 1.0),
    prices: Mapping[str, Mapping[str, float]] | None = None,
    locked: Sequence[str] = (),
    max_chars: int | None = None,
    progress: bool | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    self_improve: bool = False,
    mutator: Mapping[str, str] | None = None,
) -> Result:
    """Search for better `files`, and test the best found against them on tasks that the search never saw.

    `evaluate(files, task)` gives a `Score`, or a number from 0 to 1. `mutate(files, examples)` gives a `Proposal`, or
    a dict of files; without it, `model` proposes, and is told the `objective` and the `background`. With `scoring`,
    `evaluate` gives the output alone, and a built-in scorer scores it. Any of the functions may be async.

    `workers` bounds all calls in flight. The run is recorded in a git
    repository under `root`, by default a new temporary folder. Adopt `result.best.files` if `result.verdict` is
    "promoted". With `resume`, an unfinished run under `root` is taken up where it stopped.

    With `self_improve`, the model's instructions evolve too. Give `result.mutator` to another call as its `mutator`.

    Raises `InputError` for a bad argument or return value, and `Paused` if a function or a model keeps failing.
    """
    request = FunctionRequest(
        files=files,
        tasks=tasks,
        evaluate=evaluate,
        mutate=mutate,
        model=model,
        judge=judge,
        domain={"scoring": scoring, "score_range": list(score_range)},
        max_task_cost_usd=max_task_cost_usd,
        max_proposal_cost_usd=max_proposal_cost_usd,
        settings={
            "bar": bar or {},
            "objective": objective,
            "background": background,
            "prices": dict(prices or {}),
            "locked": [locked] if isinstance(locked, str) else list(locked),
            "max_chars": max_chars,
        },
        options={
            "max_cost_usd": max_cost_usd,
            "max_task_runs": max_task_runs,
            "generations": generations,
            "strategy": strategy,
            "goal": goal,
            "seed": seed,
            "workers": workers,
        },
        mutator=mutator,
        self_improve=self_improve,
        root=None if root is None else Path(root),
        resume=resume,
    )
    project, execution = Project.for_functions(request)
    return _result(project, _watched(execution, progress, on_progress))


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


def _watched(
    execution: Execution[SearchSummary], progress: bool | None, on_progress: Callable[[Progress], object] | None
) -> SearchSummary:
    """Run it. Unless `progress` says, lines are printed where someone is watching: at a terminal, or in a notebook."""
    prints = ("ipykernel" in sys.modules or sys.stderr.isatty()) if progress is None else progress
    warned: set[str] = set()

    def watch(event: BaseEvent, state: RunState) -> None:
        lines = [f"Warning: {warning}" for warning in state.warnings if warning not in warned]
        warned.update(state.warnings)
        for line in filter(None, [*lines, line_for(event, state, execution.size)]):
            if prints:
                print(f"{escape_controls(line)}  [{spend(Spent.of(state.spent), brief=True)}]", file=sys.stderr)
            if on_progress:
                on_progress(Progress(line, state.spent.task_runs, state.spent.usd))

    return execution.run(watch if prints or on_progress else None)


def _result(project: Project, summary: SearchSummary) -> Result:
    run = project.get_run(summary.run_id)
    assert summary.verdict
    scores = run.task_scores()
    candidates = {
        number: Candidate(
            run.texts(number),
            entry.standing.fitness if entry.standing else None,
            entry.commit,
            generation=number,
            parent=entry.parent,
            summary=entry.summary,
            scores=scores.get(entry.variant, {}),
        )
        for number, entry in sorted(run.state.archive.entries.items())
        if entry.variant
    }
    return Result(
        verdict=summary.verdict,
        reasons=summary.reasons,
        baseline=replace(candidates[0], fitness=summary.baseline.fitness, commit=summary.baseline.commit),
        best=replace(candidates[summary.best.generation], fitness=summary.best.fitness, commit=summary.best.commit),
        summary=summary.model_dump(),
        repository=project.root,
        candidates=list(candidates.values()),
        diff=run.patch(summary.best.generation).decode("utf-8", "replace"),
        mutator=run.mutator_texts() if run.state.mutators.versions else None,
    )
