"""`benchmark.json`: each run of each task, each cell's means, and how it differs from the incumbent."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, stdev

from hyperagents.evaluation.tracker import TrialTracker
from hyperagents.spec.cells import Choice, Matrix
from hyperagents.spec.events import Compared, RunStarted
from hyperagents.spec.figures import CellFigures
from hyperagents.spec.records import Record
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Splits

FORMAT = 1
_FIGURES = ("pass_rate", "tokens", "time_seconds")


class TaskRun(Record):
    """One run of one task in one cell."""

    configuration: str  # the cell's name
    domain: str
    question_id: str
    run: int
    score: float
    pass_rate: float
    tokens: float | None
    time_seconds: float | None


class Distribution(Record):
    """The mean and spread of one figure over a cell's runs."""

    mean: float
    stddev: float
    min: float
    max: float


class CellSummary(Record):
    """One cell's figures, over all its runs."""

    pass_rate: Distribution | None
    tokens: Distribution | None
    time_seconds: Distribution | None
    quality_per_1k_tokens: float | None


class Delta(Record):
    """One cell's means, less another's."""

    pass_rate: float | None
    tokens: float | None
    time_seconds: float | None


class Benchmark(Record):
    """The whole of `benchmark.json`."""

    version: int = FORMAT
    run_id: str
    date: str
    targets: list[str]
    repeats: int
    judges: int | None
    evidence: str
    decision: Choice
    run_summary: dict[str, CellSummary | Delta]
    deltas: dict[str, Delta]
    runs: list[TaskRun]


def tokens_of(run: Outcome) -> float | None:
    """The tokens that a run used: the parent's, where those are reported."""
    return run.measures.get("parent tokens", run.measures.get("tokens"))


def task_runs(matrix: Matrix, splits: Mapping[str, Splits], tracker: TrialTracker) -> list[TaskRun]:
    """Every run that has a score."""
    tasks = {name: splits[name].by_key for name in matrix.tasks}
    task_keys = [(name, key) for name, keys in matrix.tasks.items() for key in keys]
    rows = []
    for entrant, (name, key), repeat in itertools.product(matrix.entrants, task_keys, range(matrix.repeats)):
        run = tracker.results(entrant.cell.key, name, repeat).get(key)
        if run and not run.left_out:
            rows.append(
                TaskRun(
                    configuration=entrant.name,
                    domain=name,
                    question_id=tasks[name][key].id,
                    run=repeat + 1,
                    score=run.score,
                    pass_rate=run.measures.get("correctness", run.score),
                    tokens=tokens_of(run),
                    time_seconds=run.seconds,
                )
            )
    return rows


def benchmark(started: RunStarted, compared: Compared, runs: list[TaskRun]) -> Benchmark:
    """The contents of `benchmark.json` for a finished comparison."""
    assert started.matrix
    summaries = {cell.name: _summary(cell, runs) for cell in compared.figures.cells}
    incumbent, *rivals = summaries
    run_summary: dict[str, CellSummary | Delta] = dict(summaries)
    if {"with_subagent", "without_subagent"} <= summaries.keys():
        run_summary["delta"] = _delta(summaries["with_subagent"], summaries["without_subagent"])
    return Benchmark(
        run_id=started.run_id,
        date=started.date,
        targets=started.targets,
        repeats=started.matrix.repeats,
        judges=compared.figures.judges,
        evidence=started.matrix.evidence,
        decision=compared.choice,
        run_summary=run_summary,
        deltas={name: _delta(summaries[name], summaries[incumbent]) for name in rivals},
        runs=runs,
    )


def _summary(cell: CellFigures, runs: Sequence[TaskRun]) -> CellSummary:
    cell_runs = [run for run in runs if run.configuration == cell.name]
    figures = {name: _distribution(getattr(run, name) for run in cell_runs) for name in _FIGURES}
    quality = 1000 * cell.fitness / cell.tokens if cell.fitness is not None and cell.tokens else None
    return CellSummary(**figures, quality_per_1k_tokens=quality)


def _distribution(values: Iterable[float | None]) -> Distribution | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Distribution(
        mean=fmean(known), stddev=stdev(known) if len(known) > 1 else 0.0, min=min(known), max=max(known)
    )


def _delta(cell: CellSummary, other: CellSummary) -> Delta:
    pairs = {name: (getattr(cell, name), getattr(other, name)) for name in _FIGURES}
    return Delta(
        **{name: ours.mean - theirs.mean if ours and theirs else None for name, (ours, theirs) in pairs.items()}
    )
