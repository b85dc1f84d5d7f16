"""The commands that spend: `evolve`, `evaluate` and `demo`."""

from __future__ import annotations

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json
from hyperagents.errors import InputError
from hyperagents.util.text import caps

if TYPE_CHECKING:
    from hyperagents.engine.context import RunContext
    from hyperagents.spec.options import Options
    from hyperagents.store.project import ProjectStore
    from hyperagents.store.run_folder import RunFolder
    from hyperagents.store.run_state import RunState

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
@click.option("--objective", metavar="TEXT", help="What the target is for. The proposer reads it.")
@click.option("--background", metavar="TEXT", help="Facts that the proposer may use.")
@_generations
@options.max_cost
@options.max_task_runs
@options.workers
@options.cluster
@options.patience
@options.no_sandbox
@click.option("--no-cache", is_flag=True, help="Buy every result afresh, even one that an earlier run has.")
@_seed
@click.option("--strategy", type=click.Choice(["generational", "pooled"]), help="How to search. [default: pooled]")
@click.option("--goal", type=click.Choice(["better", "cheaper"]), help="cheaper: shorter, and no worse by min_gain.")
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
    objective: str | None,
    background: str | None,
    dry_run: bool,
    yes: bool,
    resume: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Search for a better prompt, and test the best one found against the present one.

    Your working tree, index, HEAD and stash are not touched. A gain that is proven gets a branch.
    """
    from hyperagents.cli import render_run

    project, given = options.project(), options.given(**rest)
    purpose = options.given(objective=objective, background=background)
    if resume is None:
        state = _start(project, targets, domains, given, purpose, dry_run, yes, as_json)
    else:
        state = _resume(project, resume, targets, domains, given, purpose, dry_run, as_json)
    if state:
        print_json(state.summary()) if as_json else render_run.outcome(state.summary())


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
    from hyperagents.cli import render_run
    from hyperagents.cli.progress import Progress
    from hyperagents.commands import evaluate as engine
    from hyperagents.engine.choices import resolve_config
    from hyperagents.engine.context import RunContext
    from hyperagents.engine.estimate import with_cap
    from hyperagents.spec.options import Options

    project = options.project()
    context = RunContext.prepare(project, resolve_config(project, targets, domains, Path.cwd(), goal=None))
    chosen = with_cap(context, _with_cluster(context, Options(**options.given(**rest))))
    engine.variant_at(context, revision)
    runs = repeats * sum(map(len, engine.tasks_of(context, split).values()))
    options.confirm(f"Run {runs} tasks{caps(chosen.model_dump())}?", yes)
    with Progress(runs) as progress:
        result = engine.evaluate(context, revision, split, repeats, chosen, progress.watch) | {"revision": revision}
    print_json(result) if as_json else render_run.evaluation(result)


@click.command()
@click.option("--dir", "folder", type=click.Path(path_type=Path), help="An empty folder. By default, a temporary one.")
@click.option("--example", type=click.Choice(options.BUILTINS[1:]), help="Only set up this built-in domain's example.")
@click.option("--quick", is_flag=True, help="Use a far smaller model, which writes no edits: examples are added.")
@_seed
@_generations
@options.yes
@options.as_json
def demo(folder: Path | None, example: str | None, quick: bool, yes: bool, as_json: bool, **rest: Any) -> None:
    """Improve an example prompt in a scratch repository, on the embedded model. It needs no key."""
    from hyperagents.authoring.demo import FULL, QUICK, make_demo
    from hyperagents.cli import render_run
    from hyperagents.commands.review import Review
    from hyperagents.models.local import is_downloaded, require_installed
    from hyperagents.store.run_state import find_run

    if example:
        root = str(make_demo(folder, example).root)
        return (
            print_json({"repository": root})
            if as_json
            else click.echo(f"Next: cd {shlex.quote(root)} && hyperagents evolve")
        )
    chosen = QUICK if quick else FULL
    require_installed(chosen.model)
    project = make_demo(folder, demo=chosen)
    download = "It has been downloaded already" if is_downloaded(chosen.model) else "It is downloaded now"
    click.echo(f"{chosen.about}\nThe model takes {chosen.download}. {download}.", err=True)
    click.echo(f"The demo works in {project.root}\n", err=True)
    state = _start(project, (), (), chosen.options | options.given(**rest), {}, False, True, as_json)
    assert state
    if as_json:
        return print_json(state.summary() | {"repository": str(project.root)})
    program = (
        "hyperagents" if shutil.which("hyperagents") == sys.argv[0] else f"{shlex.quote(sys.executable)} -m hyperagents"
    )
    review = Review(project, *find_run(project, state.id))
    patch = review.patch(review.entry()).decode("utf-8", "replace")
    return render_run.outcome(state.summary(), patch, f"cd {shlex.quote(str(project.root))} && {program}")


def _start(
    project: ProjectStore,
    targets: tuple[str, ...],
    domains: tuple[str, ...],
    given: dict[str, Any],
    purpose: dict[str, str],
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> RunState | None:
    from hyperagents.cli import render_setup
    from hyperagents.commands.forecast import prepared, preview
    from hyperagents.engine.choices import resolve_config
    from hyperagents.engine.context import RunContext
    from hyperagents.engine.starting import begin
    from hyperagents.spec.options import Options

    if "parent_selection" in given and given.setdefault("strategy", "generational") != "generational":
        raise InputError("--parent-selection belongs to the generational strategy")
    if given.get("goal") == "cheaper" and given.get("strategy") == "generational":
        raise InputError("--goal cheaper needs the pooled strategy")
    chosen = Options(**given)
    config = resolve_config(project, targets, domains, Path.cwd(), chosen.goal)
    context = RunContext.prepare(
        project, config.model_copy(update={key: text or None for key, text in purpose.items()})
    )
    chosen = prepared(context, _with_cluster(context, chosen))
    plan = preview(context, chosen)
    if dry_run:
        print_json({"dry_run": True} | plan) if as_json else render_setup.plan(plan, dry_run=True)
        return None
    render_setup.plan(plan, dry_run=False)
    options.confirm("Start?", yes)
    return _drive(context, begin(context, chosen), as_json)


def _with_cluster(context: RunContext, chosen: Options) -> Options:
    """Unless the user says otherwise, a run keeps the whole cluster busy."""
    if not chosen.cluster:
        return chosen
    from hyperagents.engine.resources import check_cluster

    threads = check_cluster(context, chosen)
    return chosen if "workers" in chosen.model_fields_set else chosen.model_copy(update={"workers": threads + 1})


def _resume(
    project: ProjectStore,
    name: str,
    targets: tuple[str, ...],
    domains: tuple[str, ...],
    given: dict[str, Any],
    purpose: dict[str, str],
    dry_run: bool,
    as_json: bool,
) -> RunState:
    from hyperagents.engine.context import RunContext
    from hyperagents.spec.options import ADJUSTABLE
    from hyperagents.store.run_state import find_run
    from hyperagents.store.snapshot import normalize

    run, state = find_run(project, name, unfinished=True)
    started = state.started
    if started.command != "evolve":
        how = "Use `hyperagents compare --resume`" if started.matrix else "It cannot be resumed"
        raise InputError(f"{run.id} is a run of `{started.command}`. {how}")
    changed = [key for key, value in given.items() if key not in ADJUSTABLE and getattr(started.options, key) != value]
    changed += ["target"] * bool(
        targets and [normalize(project.root, t, Path.cwd()) for t in targets] != started.targets
    )
    changed += ["domain"] * bool(domains and set(domains) != set(started.splits))
    changed += [key for key, text in purpose.items() if text != started.config.get(key, "")]
    if changed:
        flag = changed[0].removesuffix("_usd").replace("_", "-")
        raise InputError(f"a resumed run keeps the options that it began with. Leave out --{flag}, or start a new run.")
    if dry_run or state.status == "finished":
        return state
    context = RunContext.restore(project, run, started)
    context.connect()
    return _drive(context, run, as_json, resumed=given)


def _drive(context: RunContext, run: RunFolder, as_json: bool, resumed: dict[str, Any] | None = None) -> RunState:
    from hyperagents.cli.progress import watching
    from hyperagents.engine.estimate import Estimate
    from hyperagents.engine.executor import RunExecutor
    from hyperagents.store.run_state import RunState

    session = RunExecutor(context, run, resumed=resumed)
    with watching(session, Estimate.of(context, session.state.started.options), RunState.summary if as_json else None):
        session.evolve()
    return session.state


COMMANDS = evolve, evaluate, demo
