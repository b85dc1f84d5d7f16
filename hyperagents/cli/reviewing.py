"""The commands that read a run, and the user's decision on it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from hyperagents.cli import options
from hyperagents.cli.options import print_json, say
from hyperagents.errors import InputError

if TYPE_CHECKING:
    from hyperagents.api.results import PullRequest

_generation = click.option("--gen", "generation", type=click.IntRange(min=0), metavar="N", help="By default, the best.")


@click.command()
@options.run_name
@click.option("--all", "every", is_flag=True, help="List every run of evolve and compare.")
@options.as_json
def status(run: str | None, every: bool, as_json: bool) -> None:
    """Show where a RUN stands, by default the latest."""
    from hyperagents.api.results import ComparisonStatus
    from hyperagents.cli import render_comparison, render_run

    project = options.project()
    if every:
        return print_json({"runs": project.list_runs()}) if as_json else render_run.runs(project.list_runs())
    found = project.find_run(run, commands=["evolve", "compare"]).status()
    if found.command in ("ensemble", "doctor"):
        raise InputError(f"{found.run_id} is a run of `{found.command}`, which printed its result when it ended")
    if as_json:
        return print_json(found)
    return render_comparison.outcome(found) if isinstance(found, ComparisonStatus) else render_run.outcome(found)


@click.command()
@options.run_name
@click.option("--best", is_flag=True, help="Show only the best variant.")
@click.option("--tree", is_flag=True, help="Show which variant came from which.")
@click.option("--export", metavar="FILE", help='Write a variant as a patch for `git apply`. "-" is stdout.')
@_generation
@click.option("--transcript", is_flag=True, help="Show what the proposer of --gen N was told, and what it did.")
@options.as_json
def archive(
    run: str | None, best: bool, tree: bool, export: str | None, generation: int | None, transcript: bool, as_json: bool
) -> None:
    """List a RUN's proposals, and what became of each."""
    from hyperagents.cli import render_run

    found = options.project().find_run(run)
    if transcript:
        if generation is None:
            raise InputError("--transcript needs --gen N")
        kept = found.transcript(generation)
        return print_json(kept) if as_json else render_run.transcript(kept)
    if export:
        return _export(found.patch(generation), export, as_json=as_json)
    listing = found.archive()
    if tree and not as_json:
        return render_run.lineage(listing)
    if best or generation is not None:
        listing = listing.model_copy(update={"variants": [found.entry(generation)], "mutators": [], "proposers": []})
    return print_json(listing) if as_json else render_run.archive(listing)


def _export(patch: bytes, file: str, *, as_json: bool) -> None:
    if not patch:
        raise InputError("that variant is the baseline, so there is no patch. Choose another with --gen.")
    if file != "-":
        Path(file).write_bytes(patch)
    if as_json:
        print_json({"file": file, "patch": patch.decode("utf-8", "replace")})
    elif file == "-":
        click.echo(patch, nl=False)
    else:
        say(f"Wrote {file}")


@click.command()
@options.run_name
@_generation
@options.as_json
def diff(run: str | None, generation: int | None, as_json: bool) -> None:
    """Show what a RUN changed, with each domain's scores and the tasks fixed and broken."""
    from hyperagents.cli import render_run

    change = options.project().find_run(run).diff(generation)
    return print_json(change) if as_json else render_run.change(change)


@click.command()
@options.run_name
@click.option("--no-commit", is_flag=True, help="Write the files, and leave the commit to you.")
@click.option("--unproven", is_flag=True, help="Take an inconclusive finalist as it is. The commit says so.")
@click.option("--pr", is_flag=True, help="Leave your files alone: push its branch, and open a pull request with `gh`.")
@click.option("--remote", metavar="NAME", help="For --pr. [default: your branch's]")
@click.option("--base", metavar="BRANCH", help="For --pr: the branch to merge into. [default: yours]")
@options.yes
@options.as_json
def accept(
    run: str | None,
    no_commit: bool,
    unproven: bool,
    pr: bool,
    remote: str | None,
    base: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Write a RUN's promoted text to your files, and commit just those files.

    It refuses if the target has changed since the run. If its scripts, tasks or model have, it needs a yes. Files
    that had uncommitted changes are written, not committed.
    """
    if (pr and no_commit) or (not pr and (remote or base)):
        raise InputError("--remote and --base need --pr, which does not go with --no-commit")
    found = options.project().find_run(run)
    was_taken = found.is_taken()
    stale = found.stale()
    for reason in stale:
        say(f"Stale: {reason}", err=True)
    even_if_stale = yes or (bool(stale) and options.agrees("Accept it anyway?"))
    if pr:
        opened = found.open_pull_request(remote, base, even_if_stale=even_if_stale, unproven=unproven)
        return print_json(opened) if as_json else _pull_request(opened)
    accepted = found.accept(commit=not no_commit, even_if_stale=even_if_stale, unproven=unproven)
    if as_json:
        return print_json(accepted)
    targets = ", ".join(accepted.targets)
    if was_taken:
        where = f"It is the commit {accepted.commit[:10]}." if accepted.commit else "It is not committed."
        return say(f"{targets} already has this change. The run is recorded as accepted. {where}")
    how = f"Committed as {accepted.commit[:10]}." if accepted.commit else "It is not committed: that is left to you."
    return say(f"Wrote the {'unproven' if found.state.is_unproven else 'promoted'} text to {targets}. {how}")


def _pull_request(opened: PullRequest) -> None:
    say(f"Pushed {opened.branch} to {opened.remote}.")
    if opened.url:
        say(f"The pull request is {opened.url}")
    else:
        say(f"No pull request was opened: {opened.problem}")
        say(
            f"Open one from that branch into {opened.base}, with this title and body.\n"
            f"\n{opened.title}\n\n{opened.body}"
        )


@click.command()
@options.run_name
@click.option("--job", type=click.IntRange(min=0), metavar="N", help="By default, the last that failed.")
@click.option("--open-sealed", is_flag=True, help="Show it even if it ran sealed tasks. That is recorded.")
@options.as_json
def log(run: str | None, job: int | None, open_sealed: bool, as_json: bool) -> None:
    """Show all that the programs of one of a RUN's jobs printed."""
    found = options.project().find_run(run, commands=["evolve", "compare", "evaluate"])
    history = found.history()
    if job is None:
        if not (failed := history.jobs(failed=True).jobs):
            raise InputError(f"no job of the run {found.id} failed. Choose one with --job")
        job = failed[0].id
    if history.job(job).is_hidden:
        if not open_sealed:
            raise InputError(f"job {job} ran sealed tasks, which its log may show. Give --open-sealed")
        found.open_sealed()
    detail = history.job(job)
    if as_json:
        return print_json(detail)
    return say(
        f"Job {job}: {detail.what}, {detail.status}\n\n{detail.log or 'Nothing was printed, or `gc` has removed it.'}"
    )


@click.command()
@options.run_name
@options.as_json
def revert(run: str | None, as_json: bool) -> None:
    """Put back the text from before a RUN that you accepted, and commit it."""
    reverted = options.project().find_run(run).revert()
    if as_json:
        return print_json(reverted)
    how = f" Committed as {reverted.commit[:10]}." if reverted.commit else ""
    return say(f"{', '.join(reverted.targets)} has its earlier text.{how}")


@click.command()
@options.run_name
@click.option("--note", default="", metavar="TEXT", help="Why. The proposer of the next run on this target reads it.")
@options.as_json
def reject(run: str | None, note: str, as_json: bool) -> None:
    """Turn down a RUN's result. The same text will not be proposed again."""
    rejected = options.project().find_run(run).reject(note)
    if as_json:
        return print_json(rejected)
    more = " The next proposer will read your note." if note else ""
    return say(f"Rejected {rejected.run_id}.{more}")


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
@options.yes
@options.as_json
def gc(dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove finished runs' proposal branches and evaluation files.

    Journals stay, so `status`, `archive` and `diff` still work. So do results that you have not decided on.
    """
    removed = options.project().collect_garbage(dry_run=dry_run)
    if as_json:
        return print_json({"dry_run": dry_run, "removed": removed})
    verb = "Would remove" if dry_run else "Removed"
    return say("\n".join(f"{verb} {name}" for name in removed) or "Nothing to remove.")


@click.group()
def mutator() -> None:
    """Review and take the mutator that a run of `evolve --self-improve` made. `archive` lists its versions."""


_version = click.option("--version", type=click.IntRange(min=0), metavar="N", help="By default, the best.")


@mutator.command("diff")
@options.run_name
@_version
@options.as_json
def diff_mutator(run: str | None, version: int | None, as_json: bool) -> None:
    """Show how a version differs from the mutator that the RUN began with."""
    from hyperagents.cli import render_run

    change = options.project().find_run(run).mutator_diff(version)
    return print_json(change) if as_json else render_run.mutator_change(change)


@mutator.command("accept")
@options.run_name
@_version
@click.option("--no-commit", is_flag=True, help="Write the files, and leave the commit to you.")
@click.option("--yes", "-y", is_flag=True, help="Replace a mutator that has changed since the run.")
@options.as_json
def accept_mutator(run: str | None, version: int | None, no_commit: bool, yes: bool, as_json: bool) -> None:
    """Write a version to the repository, and commit it. Later runs begin with it, on any target."""
    accepted = options.project().find_run(run).accept_mutator(version, commit=not no_commit, even_if_stale=yes)
    if as_json:
        return print_json(accepted)
    if not accepted.changed:
        return say(f"{accepted.folder} is version {accepted.version} already.")
    how = f"Committed as {accepted.commit[:10]}." if accepted.commit else "It is not committed: that is left to you."
    return say(f"Wrote version {accepted.version} of the mutator to {accepted.folder}. {how}")


COMMANDS = status, archive, log, diff, mutator, accept, revert, reject, gc
