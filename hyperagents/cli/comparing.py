"""`compare`, `ensemble` and `report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.util.text import caps, escape_controls, spend

if TYPE_CHECKING:
    from hyperagents.engine.context import RunContext
    from hyperagents.store.project import ProjectStore
    from hyperagents.store.run_folder import RunFolder

DEFAULT_JUDGES = 2
_CAPS = {"max_cost_usd": "--max-cost", "max_task_runs": "--max-task-runs"}


@click.command()
@click.argument("versions", nargs=-1)
@options.targets
@options.domains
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
    judges: int | None,
    fail_on_regression: bool,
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
    from hyperagents.cli import render_comparison
    from hyperagents.commands import compare as engine
    from hyperagents.commands.matrix import Asked, matrix_for
    from hyperagents.engine.choices import resolve_config
    from hyperagents.engine.context import RunContext
    from hyperagents.engine.estimate import with_cap
    from hyperagents.engine.starting import begin
    from hyperagents.spec.options import ADJUSTABLE, Options

    project, given = options.project(), {key: value for key, value in options.given(**rest).items() if value != ()}
    if resume is not None:
        if given.keys() - {*ADJUSTABLE, *_CAPS} or targets or domains or judges or dry_run:
            raise InputError("a resumed comparison keeps its cells and its options. Only a cap can be raised.")
        result = _resume(project, resume, given, yes, as_json)
    else:
        asked = Asked(start=Path.cwd(), **{key: given.pop(key) for key in given.keys() - Options.model_fields.keys()})
        config = resolve_config(
            project, targets, domains, Path.cwd(), goal=None, adopts=True, executes=bool(asked.baselines)
        )
        judge = config.judge.model_copy(update={"count": judges or config.judge.count or DEFAULT_JUDGES})
        context = RunContext.prepare(project, config.model_copy(update={"judge": judge}))
        context.matrix, variants = matrix_for(context, asked)
        context.connect()
        chosen = with_cap(context, Options(**given))
        plan = engine.preview(context, context.matrix, variants, chosen)
        if dry_run:
            return print_json({"dry_run": True} | plan) if as_json else render_comparison.plan(plan, dry_run=True)
        render_comparison.plan(plan, dry_run=False)
        options.confirm("Start?", yes)
        result = _drive(context, begin(context, chosen, "compare", variants), None, as_json)
    print_json(result) if as_json else render_comparison.outcome(result)
    if fail_on_regression and not result["regressions"] and any(own["fitness"] is None for own in result["cells"]):
        raise HyperagentsError("not every cell was measured, so a regression is not ruled out")
    if fail_on_regression and result["regressions"]:
        raise HyperagentsError(f"worse than {result['cells'][0]['name']}: {', '.join(result['regressions'])}")
    return None


def _resume(project: ProjectStore, name: str, given: dict[str, Any], yes: bool, as_json: bool) -> dict[str, Any]:
    from hyperagents.commands.compare import summary
    from hyperagents.engine.context import RunContext
    from hyperagents.store.run_state import find_run

    run, state = find_run(project, name, unfinished=True, commands=["compare"])
    if not state.started.matrix:
        raise InputError(f"{run.id} is a run of `{state.started.command}`, not of `compare`")
    before = state.options.model_dump()
    raised = {key: given[key] for key in _CAPS if given.get(key, before[key]) != before[key]}
    for key, cap in raised.items():
        if before[key] is None or cap < before[key]:
            raise InputError(f"{_CAPS[key]} can only be raised, and {run.id} had {before[key] or 'no such cap'}")
    if state.status == "finished" and not (state.is_capped and raised):
        click.echo(f"The comparison {run.id} has ended, so nothing is run.", err=True)
        return summary(state)
    context = RunContext.restore(project, run, state.started)
    context.connect()
    if raised:
        options.confirm(f"Go on{caps(before | raised)}? It has taken {spend(state.summary()['spent'])}.", yes)
    return _drive(context, run, given, as_json)


def _drive(context: RunContext, run: RunFolder, resumed: dict[str, Any] | None, as_json: bool) -> dict[str, Any]:
    from hyperagents.cli.progress import watching
    from hyperagents.commands import compare as engine
    from hyperagents.engine.executor import RunExecutor

    assert context.matrix
    with watching(
        session := RunExecutor(context, run, resumed=resumed),
        context.matrix.task_runs,
        engine.summary if as_json else None,
    ):
        engine.compare(context, session, run)
    return engine.summary(session.state)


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
    from hyperagents.commands.ensemble import Ensemble
    from hyperagents.engine.estimate import with_cap
    from hyperagents.spec.options import Options

    voters = Ensemble(options.project(), run, top)
    chosen = with_cap(voters.context, Options(**options.given(**rest)))
    options.confirm(f"Run up to {voters.task_runs} tasks{caps(chosen.model_dump())}?", yes)
    with Progress(voters.task_runs) as progress:
        result = voters.run(chosen, progress.watch)
    print_json(result) if as_json else render_comparison.ensemble(result)


@click.command()
@options.run_name
@click.option("--markdown", is_flag=True, help="Print it, as for a pull request, and write no file.")
@click.option("--html", is_flag=True, help="Write the review page as one file. It shows sealed tasks.")
@click.option("--output", type=click.Path(path_type=Path), help="A file or a folder. [default: the run's folder]")
@options.as_json
def report(run: str | None, markdown: bool, html: bool, output: Path | None, as_json: bool) -> None:
    """Write a dated Markdown record of a RUN of evolve or compare, by default the latest."""
    from hyperagents.commands.report import record
    from hyperagents.store.files import write_whole
    from hyperagents.store.run_state import find_run

    project = options.project()
    folder, state = find_run(project, run, commands=["evolve", "compare"])
    name, text = record(project, folder, state)
    if html:
        from hyperagents.commands.review import Review
        from hyperagents.service.views import review_file

        if state.compared or markdown:
            raise InputError("--html is for a run of `evolve`, and does not go with --markdown")
        name, text = "review.html", review_file(Review(project, folder, state))
    path = (
        None
        if markdown and not output
        else output
        if output and not output.is_dir()
        else (output or folder.path) / name
    )
    if path:
        write_whole(path, text.encode("utf-8", "replace"))
    if as_json:
        return print_json({"file": path and str(path), "html" if html else "markdown": text})
    return click.echo(escape_controls(f"Wrote {path}" if path else text.rstrip()))


COMMANDS = compare, ensemble, report
