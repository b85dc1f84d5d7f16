"""`tasks` and `doctor`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.util import text
from hyperagents.util.text import escape_controls

if TYPE_CHECKING:
    from hyperagents.authoring.drafting_model import DraftingModel
    from hyperagents.authoring.tasks.drafting import Drafter
    from hyperagents.authoring.tasks.writer import TaskWriter

_model = click.option("--model", metavar="NAME", help="The model that drafts. [default: the proposer's]")


@click.group()
def tasks() -> None:
    """Import, mine and grow a domain's tasks. NAME is a domain, an agent, a skill or a prompt file."""


@tasks.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("name", required=False)
@options.as_json
def import_(file: Path, name: str | None, as_json: bool) -> None:
    """Add the tasks in FILE to NAME's domain. NAME may be left out if the file says it, or there is only one."""
    from hyperagents.authoring.tasks.importing import import_tasks
    from hyperagents.authoring.tasks.writer import TaskWriter
    from hyperagents.formats.evals import target_of
    from hyperagents.formats.tasks import load

    writer = TaskWriter(options.project(), name or target_of(load(file, str(file))), Path.cwd())
    _report(writer, *import_tasks(writer, file, str(file)), None, as_json)


@tasks.command()
@click.argument("name", required=False)
@click.option("--transcripts", type=click.Path(exists=True, path_type=Path), help="[default: this project's]")
@click.option("--limit", type=COUNT, default=100, show_default=True, metavar="N", help="The most tasks to take.")
@click.option("--print", "prints", is_flag=True, help="Print the tasks as JSON. Call no model, and write nothing.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
@click.option("--install-hook", is_flag=True, help="Only add a hook that keeps each subagent's task as it finishes.")
@_model
@options.max_cost
@options.yes
@options.as_json
def mine(
    name: str | None,
    transcripts: Path | None,
    limit: int,
    prints: bool,
    dry_run: bool,
    install_hook: bool,
    model: str | None,
    max_cost_usd: float | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Turn what Claude Code really asked of the agent NAME into tasks, with secrets redacted."""
    from hyperagents.authoring.drafting_model import DraftingModel
    from hyperagents.authoring.tasks import mining
    from hyperagents.authoring.tasks.drafting import Drafter
    from hyperagents.authoring.tasks.writer import TaskWriter
    from hyperagents.builtin.claude.subjects import subjects_of
    from hyperagents.spec.tasks import task_input

    project = options.project()
    if install_hook:
        if prints or dry_run:
            raise InputError("--install-hook writes a file, so it does not go with --print or --dry-run")
        is_new = mining.install_hook(project)
        said = f"{'Added the hook to' if is_new else 'The hook is already in'} {mining.LOCAL_SETTINGS}"
        return print_json({"installed": is_new, "file": mining.LOCAL_SETTINGS}) if as_json else click.echo(said)
    writer = TaskWriter(project, name, Path.cwd())
    agent = subjects_of(writer.name, "claude-agent", writer.snapshot, project.root)[0].name
    found = mining.mine(project, agent, transcripts, list(map(task_input, writer.tasks)), limit)
    if prints or (as_json and (dry_run or not found)):
        return print_json({"agent": agent, "tasks": [{"input": own.task, "report": own.report} for own in found]})
    if dry_run or not found:
        return click.echo(
            escape_controls(f"Found {text.count(len(found), 'new task')} for {agent}. Nothing was written.")
        )
    drafting_model = DraftingModel(writer.config, model, max_cost_usd)
    options.confirm_terms(
        f"Oracles for {text.count(len(found), 'task')} will be drafted by {drafting_model.terms}.", yes
    )
    drafter = Drafter(writer, drafting_model)
    return _draft(writer, drafting_model, drafter, drafter.label(found), as_json)


@tasks.command()
@click.argument("name", required=False)
@click.option("--count", type=COUNT, metavar="N", help="[default: enough to seal some, and at least 10]")
@_model
@options.max_cost
@options.yes
@options.as_json
def grow(
    name: str | None, count: int | None, model: str | None, max_cost_usd: float | None, yes: bool, as_json: bool
) -> None:
    """Have a model draft more tasks for NAME, or its first ones. They are marked as model-labelled."""
    from hyperagents.authoring.drafting_model import DraftingModel
    from hyperagents.authoring.tasks.drafting import Drafter
    from hyperagents.authoring.tasks.writer import TaskWriter

    writer = TaskWriter(options.project(), name, Path.cwd())
    drafting_model = DraftingModel(writer.config, model, max_cost_usd)
    drafter = Drafter(writer, drafting_model)
    options.confirm_terms(
        f"{text.count(count or drafter.lacking, 'task')} will be drafted by {drafting_model.terms}.", yes
    )
    _draft(writer, drafting_model, drafter, drafter.grow(count or drafter.lacking), as_json)


@tasks.command(hidden=True)
def harvest() -> None:
    """What the hook of `tasks mine --install-hook` runs."""
    from hyperagents.authoring.tasks import mining

    mining.harvest(options.project(), json.load(sys.stdin.buffer))


def _draft(
    writer: TaskWriter, drafting_model: DraftingModel, drafter: Drafter, batches: Iterator[None], as_json: bool
) -> None:
    try:
        with drafting_model:
            for _ in batches:
                click.echo(f"{len(drafter.added)} tasks so far", err=True)
    except HyperagentsError as error:
        raise HyperagentsError(f"{error}. The {len(drafter.added)} tasks drafted before that are saved") from None
    notes = [f"Left out {line}" for line in drafter.dropped]
    notes += ["They are model-labelled: read them before you trust a verdict."] * bool(drafter.added)
    _report(writer, drafter.added, notes, drafting_model.usd, as_json)


def _report(
    writer: TaskWriter, added: list[dict[str, Any]], notes: list[str], usd: float | None, as_json: bool
) -> None:
    notes = [*notes, *(f"Removed the domain {name}, which had only samples." for name in writer.written.removed)]
    if as_json:
        return print_json(
            {"domain": writer.name, "file": writer.written.tasks, "added": len(added), "notes": notes, "usd": usd}
        )
    where = f", in {writer.written.tasks}" * bool(added) + (f", for ${usd:.2f}" if usd else "")
    lines = [f"Added {text.count(len(added), 'task')} to the domain {writer.name}{where}.", *notes]
    return click.echo(
        escape_controls("\n".join([*lines, *[f"Next: hyperagents doctor --domain {writer.name}"] * bool(added)]))
    )


@click.command()
@options.targets
@options.domains
@options.max_cost
@options.workers
@options.patience
@options.no_sandbox
@click.option("--dry-run", is_flag=True, help="Make only the checks that cost nothing.")
@options.yes
@options.as_json
def doctor(
    targets: tuple[str, ...], domains: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool, **rest: Any
) -> None:
    """Say whether a run is worth it, for one target, or rank all of the repository's."""
    from hyperagents.cli import render_doctor, screen
    from hyperagents.cli.progress import Progress
    from hyperagents.commands.doctor import patients, ranked
    from hyperagents.spec.options import Options

    found, others = patients(options.project(), targets, domains, Path.cwd(), Options(**options.given(**rest)))
    for patient in () if dry_run else found:
        screen.payers(screen.console(stderr=True), patient.context.payers)
        names = escape_controls(", ".join(patient.context.snapshot.targets))
        options.confirm(f"Run {patient.task_runs} tasks on {names}{text.caps(patient.options.model_dump())}?", yes)
        with Progress(patient.task_runs) as progress:
            patient.examine(progress.watch)
    reports = ranked([*(patient.report() for patient in found), *others])
    print_json({"targets": reports}) if as_json else render_doctor.reports(reports)


COMMANDS = tasks, doctor
