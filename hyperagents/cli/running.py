"""The commands that spend: `evolve`, `confirm`, `evaluate` and `demo`."""

from __future__ import annotations

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.api import names
from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json, say
from hyperagents.errors import InputError

if TYPE_CHECKING:
    from hyperagents.api import Project
    from hyperagents.api.requests import EvolveRequest
    from hyperagents.api.results import SearchSummary

_PARENT_SELECTIONS = ["random", "latest", "best", "score_prop", "score_child_prop", "pareto"]
_seed = click.option(
    "--seed", type=int, metavar="N", help="With deterministic scripts, a seed repeats a run. [default: 0]"
)
_generations = click.option(
    "--generations", type=click.IntRange(min=0), metavar="N", help="The most proposals to make."
)


@click.command()
@options.targets
@options.domains
@options.every_target
@click.option("--objective", metavar="TEXT", help="What the target is for. The proposer reads it.")
@click.option("--background", metavar="TEXT", help="Facts that the proposer may use.")
@click.option("--self-improve", is_flag=True, help="Let the mutator rewrite its own instructions as the search goes.")
@click.option("--mutator", metavar="FOLDER|RUN", help="Begin with this mutator, or with that run's best.")
@_generations
@options.max_cost
@options.max_task_runs
@options.workers
@options.cluster
@options.patience
@options.no_sandbox
@click.option("--no-cache", is_flag=True, help="Buy every result afresh, even one that an earlier run has.")
@_seed
@click.option("--strategy", type=options.NameChoice(names.strategies), help="How to search. [default: pooled]")
@click.option(
    "--goal", type=click.Choice(["better", "cheaper"]), help="cheaper: costs less, and is no worse by min_gain."
)
@click.option("--model", metavar="NAME", help="Make the target hold on this model, against its score on today's.")
@click.option("--parent-selection", type=click.Choice(_PARENT_SELECTIONS), help="[default: score_child_prop]")
@click.option("--stall", type=COUNT, metavar="N", help="Stop after this many proposals with no gain. [default: 10]")
@click.option("--skip-staged", is_flag=True, help="Give every proposal a full evaluation.")
@click.option("--dry-run", is_flag=True, help="Check everything and show the plan. Spend and write nothing.")
@options.yes
@options.resume
@options.as_json
def evolve(
    targets: tuple[str, ...],
    domains: tuple[str, ...],
    takes_all: bool,
    objective: str | None,
    background: str | None,
    self_improve: bool,
    mutator: str | None,
    dry_run: bool,
    yes: bool,
    resume: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Search for a better prompt, and test the best one found against the present one.

    Your working tree, index, HEAD and stash are not touched. The best prompt found gets a branch.
    """
    from hyperagents.api.requests import EvolveRequest
    from hyperagents.cli import batches, render_run, render_setup

    project = options.project()
    request = EvolveRequest(
        targets=targets,
        domains=domains,
        folder=Path.cwd(),
        options=options.given(**rest),
        objective=objective,
        background=background,
        self_improve=self_improve,
        mutator=mutator,
    )
    is_batch = takes_all or (resume is None and project.is_batch(request))
    if is_batch and (resume is not None or rest["model"]):
        raise InputError("--resume and --model are for one target")
    if is_batch or (rest["model"] and resume is None):
        prepared = project.prepare_batch(request) if is_batch else project.prepare_model_change(request)
        batches.run(prepared, dry_run=dry_run, yes=yes, as_json=as_json)
        return None
    if resume is None and dry_run:
        preview = project.prepare_search(request).estimate
        return print_json({"dry_run": True, **dict(preview)}) if as_json else render_setup.plan(preview, dry_run=True)
    if resume is None:
        summary = _start(project, request, yes=yes, as_json=as_json)
    else:
        summary = _resume(project, resume, request, dry_run=dry_run, as_json=as_json)
    return print_json(summary) if as_json else render_run.outcome(summary)


@click.command()
@options.run_name
@options.max_cost
@options.max_task_runs
@options.workers
@options.cluster
@options.patience
@options.no_sandbox
@click.option("--dry-run", is_flag=True, help="Show what it would take. Spend and write nothing.")
@options.yes
@options.as_json
def confirm(run: str | None, dry_run: bool, yes: bool, as_json: bool, **rest: Any) -> None:
    """Go on testing the finalist of a RUN that was inconclusive or provisional, without searching again.

    It uses the sealed tasks that are left, and any tasks that you have added since.
    """
    from hyperagents.cli import render_run, render_setup
    from hyperagents.cli.progress import watch

    prepared = options.project().find_run(run).prepare_confirmation(options.given(**rest))
    if dry_run and as_json:
        return print_json({"dry_run": True, **dict(prepared.estimate)})
    render_setup.confirmation(prepared.estimate, dry_run=dry_run)
    if dry_run:
        return None
    options.confirm("Start?", yes)
    summary = watch(prepared.begin(), as_json=as_json)
    return print_json(summary) if as_json else render_run.outcome(summary)


@click.command()
@click.argument("revision", required=False)
@options.targets
@options.domains
@click.option("--split", default="select", show_default=True, help="learn, select, sealed, all, or a name such as val.")
@click.option("--repeats", type=COUNT, default=1, metavar="N", help="Run each task N times, and name the flaky ones.")
@options.max_cost
@options.workers
@options.cluster
@options.patience
@options.no_sandbox
@options.yes
@options.as_json
def evaluate(
    revision: str | None,
    targets: tuple[str, ...],
    domains: tuple[str, ...],
    split: str,
    repeats: int,
    yes: bool,
    as_json: bool,
    **rest: Any,
) -> None:
    """Score the targets as they are on disk, or at a git REVISION.

    Scoring a revision on sealed tasks counts as a use of them, and raises the bar for later finalists.
    """
    from hyperagents.api.requests import EvaluateRequest
    from hyperagents.cli import render_run
    from hyperagents.cli.progress import Progress
    from hyperagents.spec.wording import caps

    request = EvaluateRequest(
        targets=targets,
        domains=domains,
        folder=Path.cwd(),
        options=options.given(**rest),
        revision=revision,
        split=split,
        repeats=repeats,
    )
    prepared = options.project().prepare_evaluation(request)
    options.confirm(f"Run {prepared.task_runs} tasks{caps(prepared.options)}?", yes)
    with Progress(prepared.task_runs) as progress:
        result = prepared.run(progress.watch)
    return print_json(result) if as_json else render_run.evaluation(result)


@click.command()
@click.option("--dir", "folder", type=click.Path(path_type=Path), help="An empty folder. By default, a temporary one.")
@click.option("--example", type=options.NameChoice(names.examples), help="Only set up this example project.")
@click.option("--quick", is_flag=True, help="Use a far smaller model, which writes no edits: examples are added.")
@_seed
@_generations
@options.yes
@options.as_json
def demo(folder: Path | None, example: str | None, quick: bool, yes: bool, as_json: bool, **rest: Any) -> None:
    """Improve an example prompt in a scratch repository, on the embedded model. It needs no key."""
    from hyperagents.api.requests import EvolveRequest
    from hyperagents.api.standalone import make_demo_project, make_example
    from hyperagents.cli import render_run

    if example:
        root = str(make_example(folder, example).root)
        return (
            print_json({"repository": root}) if as_json else say(f"Next: cd {shlex.quote(root)} && hyperagents evolve")
        )
    made = make_demo_project(folder, quick=quick)
    root = str(made.project.root)
    say(f"{made.notice}\nThe demo works in {root}\n", err=True)
    request = EvolveRequest(options={**made.options, **options.given(**rest)})
    summary = _start(made.project, request, yes=True, as_json=as_json)
    if as_json:
        return print_json({**dict(summary), "repository": root})
    program = "hyperagents"
    if shutil.which(program) != sys.argv[0]:
        program = f"{shlex.quote(sys.executable)} -m hyperagents"
    patch = made.project.get_run(summary.run_id).patch().decode("utf-8", "replace")
    return render_run.outcome(summary, patch, f"cd {shlex.quote(root)} && {program}")


def _start(project: Project, request: EvolveRequest, *, yes: bool, as_json: bool) -> SearchSummary:
    from hyperagents.cli import render_setup
    from hyperagents.cli.progress import watch

    prepared = project.prepare_search(request)
    render_setup.plan(prepared.estimate, dry_run=False)
    options.confirm("Start?", yes)
    return watch(prepared.begin(), as_json=as_json)


def _resume(project: Project, name: str, request: EvolveRequest, *, dry_run: bool, as_json: bool) -> SearchSummary:
    from hyperagents.cli.progress import watch

    run = project.find_run(name, unfinished=True)
    if dry_run:
        run.check_resume(request)
    elif execution := run.resume_search(request):
        return watch(execution, as_json=as_json)
    return run.search_summary()


COMMANDS = evolve, confirm, evaluate, demo
