"""`compare`, `ensemble` and `report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json, say
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.spec.wording import caps, spend

if TYPE_CHECKING:
    from hyperagents.api.requests import CompareRequest
    from hyperagents.api.results import ComparisonSummary
    from hyperagents.spec.config import Effort


@click.command()
@click.argument("versions", nargs=-1)
@options.targets
@options.domains
@options.every_target
@click.option("--sections", is_flag=True, help="Add a version without each section, to see which earn their tokens.")
@click.option("--model", "models", multiple=True, metavar="NAME", help="Run each version on this model. Repeatable.")
@click.option(
    "--effort",
    "efforts",
    multiple=True,
    type=click.Choice(["low", "medium", "high", "xhigh", "max"]),
    help="And at this effort. Repeatable.",
)
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    type=click.Choice(["inline", "explore"]),
    help="Add a cell in which the parent, or Explore, does without the agent.",
)
@click.option("--repeats", type=COUNT, metavar="N", help="Runs of each task in each cell. [default: 3]")
@click.option("--judges", type=click.IntRange(1, 9), metavar="N", help="Judges of each run. [default: 2]")
@click.option("--split", help="learn, select, sealed or all. [default: sealed, where there are any]")
@click.option("--fail-on-regression", is_flag=True, help="Exit with 1 if a cell is proven worse than the incumbent.")
@click.option(
    "--summary", type=click.Path(dir_okay=False, path_type=Path), help="Add the results to this file, as Markdown."
)
@options.max_cost
@options.max_task_runs
@options.workers
@options.patience
@options.no_sandbox
@click.option("--dry-run", is_flag=True, help="Go through the whole matrix with no model call, and price it.")
@options.yes
@options.resume
@options.as_json
def compare(
    targets: tuple[str, ...],
    domains: tuple[str, ...],
    takes_all: bool,
    sections: bool,
    versions: tuple[str, ...],
    models: tuple[str, ...],
    efforts: tuple[Effort, ...],
    baselines: tuple[str, ...],
    repeats: int | None,
    judges: int | None,
    split: str | None,
    fail_on_regression: bool,
    summary: Path | None,
    dry_run: bool,
    yes: bool,
    resume: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Compare VERSIONS, models and efforts, and say which to use.

    A version is a file, a git revision or a generation such as gen-3. The first is the incumbent. If only one is
    given, it is compared with the target on disk.
    """
    from hyperagents.api.requests import CompareRequest
    from hyperagents.api.results import BatchSummary, ComparisonSummary
    from hyperagents.cli import batches, render_comparison
    from hyperagents.cli.progress import watch

    request = CompareRequest(
        targets=targets,
        domains=domains,
        folder=Path.cwd(),
        options=options.given(**rest),
        versions=versions,
        models=models,
        efforts=efforts,
        baselines=baselines,
        repeats=repeats,
        judges=judges,
        split=split,
        sections=sections,
    )
    if takes_all and resume is not None:
        raise InputError("--resume is for one target")
    if takes_all or (resume is None and options.project().is_batch(request)):
        batch = batches.run(
            options.project().prepare_batch(request), dry_run=dry_run, yes=yes, as_json=as_json, summary_file=summary
        )
        for each in batch.runs if batch and fail_on_regression else []:
            assert isinstance(each, ComparisonSummary)
            _require_no_regression(each)
        return
    if resume is None:
        prepared = options.project().prepare_comparison(request)
        if dry_run and as_json:
            print_json({"dry_run": True, **dict(prepared.estimate)})
            return
        render_comparison.plan(prepared.estimate, dry_run=dry_run)
        if dry_run:
            return
        options.confirm("Start?", yes)
        result = watch(prepared.begin(), as_json=as_json)
    elif dry_run:
        raise InputError("--dry-run does not go with --resume")
    else:
        result = _resume(resume, request, yes=yes, as_json=as_json)
    batches.write_summary(summary, BatchSummary(runs=[result], skipped=[], spent=result.spent))
    if as_json:
        print_json(result)
    else:
        render_comparison.outcome(result)
    if fail_on_regression:
        _require_no_regression(result)


def _resume(name: str, request: CompareRequest, *, yes: bool, as_json: bool) -> ComparisonSummary:
    from hyperagents.cli.progress import watch

    run = options.project().find_run(name, commands=["compare"], unfinished=True)
    execution = run.resume_comparison(request)
    if not execution:
        say(f"The comparison {run.id} has ended, so nothing is run.", err=True)
        return run.comparison_summary()
    if raised := run.raised_caps(request):
        options.confirm(f"Go on{caps(raised)}? It has taken {spend(run.comparison_summary().spent)}.", yes)
    return watch(execution, as_json=as_json)


def _require_no_regression(result: ComparisonSummary) -> None:
    if result.regressions:
        raise HyperagentsError(
            f"{', '.join(result.targets)}: worse than {result.cells[0].name}: {', '.join(result.regressions)}"
        )
    if any(cell.fitness is None for cell in result.cells):
        raise HyperagentsError("not every cell was measured, so a regression is not ruled out")


@click.command()
@options.run_name
@click.option(
    "--top", type=click.IntRange(min=3), default=5, show_default=True, metavar="K", help="How many variants vote."
)
@options.max_cost
@options.workers
@options.patience
@options.yes
@options.as_json
def ensemble(run: str | None, top: int, yes: bool, as_json: bool, **rest: Any) -> None:
    """Measure votes among a RUN's best variants beside its single best, in the domains that have can_ensemble."""
    from hyperagents.cli import render_comparison
    from hyperagents.cli.progress import Progress

    prepared = options.project().find_run(run).prepare_ensemble(top, options.given(**rest))
    options.confirm(f"Run up to {prepared.task_runs} tasks{caps(prepared.options)}?", yes)
    with Progress(prepared.task_runs) as progress:
        result = prepared.run(progress.watch)
    return print_json(result) if as_json else render_comparison.ensemble(result)


@click.command()
@options.run_name
@click.option("--markdown", is_flag=True, help="Print it, as for a pull request, and write no file.")
@click.option("--html", is_flag=True, help="Write its page as one file. A search's shows sealed tasks.")
@click.option("--output", type=click.Path(path_type=Path), help="A file or a folder. [default: the run's folder]")
@options.as_json
def report(run: str | None, markdown: bool, html: bool, output: Path | None, as_json: bool) -> None:
    """Write a dated Markdown record of a RUN of evolve or compare, by default the latest."""
    found = options.project().find_run(run, commands=["evolve", "compare"])
    name, text = found.markdown()
    if html:
        from hyperagents.service.views import report_file

        if markdown:
            raise InputError("--html does not go with --markdown")
        name, text = report_file(found)
    path = None
    if output or not markdown:
        path = found.save_report(name, text, output)
    if as_json:
        return print_json({"file": path and str(path), "html" if html else "markdown": text})
    return say(f"Wrote {path}" if path else text.rstrip())


COMMANDS = compare, ensemble, report
