"""The commands that read a run, and the user's decision on it."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hyperagents.cli import options
from hyperagents.cli.options import print_json
from hyperagents.errors import InputError
from hyperagents.util.text import escape_controls

if TYPE_CHECKING:
    from hyperagents.commands.review import Review

_generation = click.option("--gen", "generation", type=click.IntRange(min=0), metavar="N", help="By default, the best.")


def _review(name: str | None) -> Review:
    from hyperagents.commands.review import Review
    from hyperagents.store.run_state import find_run

    project = options.project()
    run, state = find_run(project, name)
    if state.started.matrix:
        branch = f", and take its result with `git merge {state.promotion.branch}`" if state.promotion else ""
        raise InputError(f"{run.id} is a comparison. Read it with `hyperagents report`{branch}")
    return Review(project, run, state)


@click.command()
@options.run_name
@click.option("--all", "every", is_flag=True, help="List every run of evolve and compare.")
@options.as_json
def status(run: str | None, every: bool, as_json: bool) -> None:
    """Show where a RUN stands, by default the latest."""
    from hyperagents.cli import render_comparison, render_run
    from hyperagents.commands.status import LISTED, status_of, statuses
    from hyperagents.store.run_state import find_run

    project = options.project()
    if every:
        return print_json({"runs": statuses(project)}) if as_json else render_run.runs(statuses(project))
    folder, state = find_run(project, run, commands=LISTED)
    if state.started.command in ("ensemble", "doctor"):
        raise InputError(f"{state.id} is a run of `{state.started.command}`, which printed its result when it ended")
    found = status_of(project, folder, state)
    if as_json:
        return print_json(found)
    return render_comparison.outcome(found) if state.started.matrix else render_run.outcome(found)


@click.command()
@options.run_name
@click.option("--best", is_flag=True, help="Show only the best variant.")
@click.option("--tree", is_flag=True, help="Show which variant came from which.")
@click.option("--export", metavar="FILE", help='Write a variant as a patch for `git apply`. "-" is stdout.')
@_generation
@options.as_json
def archive(run: str | None, best: bool, tree: bool, export: str | None, generation: int | None, as_json: bool) -> None:
    """List a RUN's proposals, and what became of each."""
    from hyperagents.cli import render_run

    review = _review(run)
    if export:
        if not (patch := review.patch(review.entry(generation))):
            raise InputError("that variant is the baseline, so there is no patch. Choose another with --gen.")
        if export == "-" and not as_json:
            return click.echo(patch, nl=False)
        if export != "-":
            Path(export).write_bytes(patch)
        exported = {"file": export, "patch": patch.decode("utf-8", "replace")}
        return print_json(exported) if as_json else click.echo(escape_controls(f"Wrote {export}"))
    every = [entry for _, entry in sorted(review.state.archive.entries.items())]
    entries = [review.entry(generation)] if best or generation is not None else every
    if as_json:
        rows = [asdict(entry) | {"standing": entry.standing and entry.standing.model_dump()} for entry in entries]
        return print_json({"run_id": review.run.id, "best": review.entry().generation, "variants": rows})
    return render_run.lineage(every, review.entry()) if tree else render_run.archive(entries, review.entry())


@click.command()
@options.run_name
@_generation
@options.as_json
def diff(run: str | None, generation: int | None, as_json: bool) -> None:
    """Show what a RUN changed, with each domain's scores and the tasks fixed and broken."""
    from hyperagents.cli import render_run

    review = _review(run)
    comparison = review.comparison(review.entry(generation), opens=True)
    return print_json(comparison) if as_json else render_run.change(comparison)


@click.command()
@options.run_name
@click.option("--no-commit", is_flag=True, help="Write the files, and leave the commit to you.")
@options.yes
@options.as_json
def accept(run: str | None, no_commit: bool, yes: bool, as_json: bool) -> None:
    """Write a RUN's promoted text to your files, and commit just those files.

    It refuses if the target has changed since the run. If its scripts, tasks or model have, it needs a yes. Files
    that had uncommitted changes are written, not committed.
    """
    from hyperagents.commands import decide

    review = _review(run)
    stale, was_taken = review.stale() if review.applies() else [], review.is_taken()
    for reason in stale:
        click.echo(escape_controls(f"Stale: {reason}"), err=True)
    accepted = decide.accept(review, not no_commit, yes or bool(stale and options.agrees("Accept it anyway?")))
    if as_json:
        return print_json(accepted.model_dump(include={"run_id", "decision", "targets", "commit"}) | {"stale": stale})
    targets = ", ".join(accepted.targets)
    if was_taken:
        return click.echo(escape_controls(f"{targets} already has this change. The run is recorded as accepted."))
    how = f"Committed as {accepted.commit[:10]}." if accepted.commit else "It is not committed: that is left to you."
    return click.echo(escape_controls(f"Wrote the promoted text to {targets}. {how}"))


@click.command()
@options.run_name
@options.as_json
def revert(run: str | None, as_json: bool) -> None:
    """Put back the text from before a RUN that you accepted, and commit it."""
    from hyperagents.commands import decide

    reverted = decide.revert(_review(run))
    if as_json:
        return print_json(reverted.model_dump(include={"run_id", "decision", "targets", "commit"}))
    how = f" Committed as {reverted.commit[:10]}." if reverted.commit else ""
    return click.echo(escape_controls(f"{', '.join(reverted.targets)} has its earlier text.{how}"))


@click.command()
@options.run_name
@click.option("--note", default="", metavar="TEXT", help="Why. The proposer of the next run on this target reads it.")
@options.as_json
def reject(run: str | None, note: str, as_json: bool) -> None:
    """Turn down a RUN's result. The same text will not be proposed again."""
    from hyperagents.commands import decide

    rejected = decide.reject(_review(run), note)
    if as_json:
        return print_json(rejected.model_dump(include={"run_id", "decision", "targets", "note"}))
    return click.echo(f"Rejected {rejected.run_id}.{' The next proposer will read your note.' * bool(note)}")


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
@options.yes
@options.as_json
def gc(dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove finished runs' proposal branches and evaluation files.

    Journals stay, so `status`, `archive` and `diff` still work. So do promotions that you have not decided on.
    """
    from hyperagents.commands.gc import collect_garbage

    removed = list(collect_garbage(options.project(), dry_run))
    if as_json:
        return print_json({"dry_run": dry_run, "removed": removed})
    return click.echo(
        "\n".join(f"{'Would remove' if dry_run else 'Removed'} {name}" for name in removed) or "Nothing to remove."
    )


COMMANDS = status, archive, diff, accept, revert, reject, gc
