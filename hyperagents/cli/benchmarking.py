"""`tasks` and `doctor`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json, say
from hyperagents.errors import InputError
from hyperagents.util import text
from hyperagents.util.text import escape_controls

if TYPE_CHECKING:
    from hyperagents.api.results import AddedTasks

_model = click.option("--model", metavar="NAME", help="The model that drafts. [default: the proposer's]")


@click.group()
def tasks() -> None:
    """Import, mine and grow a domain's tasks. NAME is a domain, an agent, a skill, a command or a file."""


@tasks.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("name", required=False)
@options.as_json
def import_(file: Path, name: str | None, as_json: bool) -> None:
    """Add the tasks in FILE to NAME's domain. NAME may be left out if the file says it, or there is only one."""
    _report(options.project().import_tasks(Path.cwd(), name, file), as_json=as_json)


@tasks.command()
@click.argument("name", required=False)
@click.option("--from-git", is_flag=True, help="Make coding tasks of commits. NAME is by default CLAUDE.md.")
@click.option("--test-command", metavar="LINE", help="Runs a commit's tests, {files}. [default: pytest or npm]")
@click.option("--workers", type=COUNT, metavar="N", help="Commits to check at a time. [default: up to 4]")
@options.no_sandbox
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
    from_git: bool,
    test_command: str | None,
    workers: int | None,
    no_sandbox: bool,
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
    """Turn real use of the agent, skill, command or hook NAME into tasks, with secrets redacted.

    With --from-git, a task is a commit whose tests fail before it and pass after it. That calls no model.
    """
    project = options.project()
    if from_git:
        if transcripts or prints or install_hook or model:
            raise InputError("--from-git does not go with --transcripts, --print, --install-hook or --model")
        mining = project.prepare_git_mining(Path.cwd(), name)
        found = f"Found {text.count(len(mining.commits), 'new commit')} with a small change to code, and to its tests."
        if mining.is_shallow:
            found += " This clone is shallow, and `git fetch --unshallow` would bring more."
        if dry_run or not mining.commits:
            commits = [commit.id for commit in mining.commits]
            return print_json({"commits": commits}) if as_json else say(f"{found} Nothing was written.")
        options.confirm_terms(f"{found} Each one's tests will be run a few times.", yes)
        added = mining.run(limit, test_command, workers, lambda line: say(line, err=True), no_sandbox=no_sandbox)
        return _report(added, as_json=as_json)
    if test_command:
        raise InputError("--test-command is for --from-git")
    if install_hook:
        if prints or dry_run:
            raise InputError("--install-hook writes a file, so it does not go with --print or --dry-run")
        file, is_new = project.install_harvest_hook()
        if as_json:
            return print_json({"installed": is_new, "file": file})
        return say(f"Added the hook to {file}" if is_new else f"The hook is already in {file}")
    mined = project.mine_tasks(Path.cwd(), name, transcripts, limit)
    writes_nothing = dry_run or not (mined.tasks or mined.calls)
    if prints or (as_json and writes_nothing):
        return print_json(mined)
    if writes_nothing:
        found = text.count(len(mined.tasks or mined.calls), "new task")
        return say(f"Found {found} for {mined.agent}. Nothing was written.")
    if mined.calls:
        return _report(project.add_calls(Path.cwd(), name, mined), as_json=as_json)
    prepared = project.prepare_drafting(Path.cwd(), name, model, max_cost_usd)
    options.confirm_terms(
        f"Oracles for {text.count(len(mined.tasks), 'task')} will be drafted by {prepared.terms}.", yes
    )
    return _report(prepared.label(mined, _say_count), as_json=as_json)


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
    prepared = options.project().prepare_drafting(Path.cwd(), name, model, max_cost_usd)
    count = count or prepared.lacking
    options.confirm_terms(f"{text.count(count, 'task')} will be drafted by {prepared.terms}.", yes)
    _report(prepared.grow(count, _say_count), as_json=as_json)


@tasks.command(hidden=True)
def harvest() -> None:
    """What the hook of `tasks mine --install-hook` runs."""
    options.project().harvest(json.load(sys.stdin.buffer))


def _say_count(added: int) -> None:
    say(f"{added} tasks so far", err=True)


def _report(result: AddedTasks, *, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    where = f", in {result.file}" if result.added else ""
    price = f", for ${result.usd:.2f}" if result.usd else ""
    say(f"Added {text.count(result.added, 'task')} to the domain {result.domain}{where}{price}.")
    for note in result.notes:
        say(note)
    if result.added:
        say(f"Next: hyperagents doctor --domain {result.domain}")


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
    from hyperagents.api.requests import RunRequest
    from hyperagents.cli import render_doctor, screen
    from hyperagents.cli.progress import Progress
    from hyperagents.spec.wording import caps

    request = RunRequest(targets=targets, domains=domains, folder=Path.cwd(), options=options.given(**rest))
    prepared = options.project().prepare_doctor(request)
    for examination in [] if dry_run else prepared.examinations:
        screen.payers(screen.console(stderr=True), examination.billed)
        names = escape_controls(", ".join(examination.targets))
        options.confirm(f"Run {examination.task_runs} tasks on {names}{caps(examination.options)}?", yes)
        with Progress(examination.task_runs) as progress:
            examination.run(progress.watch)
    diagnoses = prepared.diagnoses()
    return print_json({"targets": diagnoses}) if as_json else render_doctor.diagnoses(diagnoses)


COMMANDS = tasks, doctor
