"""Several runs under one cap: asking, running and summing up."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hyperagents.api.results import BatchPreview, BatchSummary, ComparisonSummary, SearchPreview, SearchSummary
from hyperagents.cli import options, render_comparison, render_setup
from hyperagents.cli.options import print_json
from hyperagents.cli.progress import watch
from hyperagents.cli.screen import console, plain, table
from hyperagents.errors import HyperagentsError, InputError, Paused
from hyperagents.spec.cost import Cost, Spent
from hyperagents.spec.wording import caps, interval, spend
from hyperagents.util.text import count

if TYPE_CHECKING:
    from hyperagents.api.project import PreparedRuns


def run(
    prepared: PreparedRuns, *, dry_run: bool, yes: bool, as_json: bool, summary_file: Path | None = None
) -> BatchSummary | None:
    """None for a dry run. It raises, after the summary, if any target was not measured through a fault."""
    preview = prepared.estimate
    if dry_run and as_json:
        print_json({"dry_run": True, **dict(preview)})
    else:
        _plan(preview, dry_run=dry_run)
    unfit = sum(skipped.is_fault for skipped in preview.skipped)
    if unfit and not preview.runs:
        if not dry_run:
            write_summary(summary_file, BatchSummary(runs=[], skipped=preview.skipped, spent=Spent.of(Cost())))
        raise InputError("no target can be run")
    if unfit and dry_run:
        raise HyperagentsError(f"{count(unfit, 'target')} would be skipped")
    if dry_run:
        return None
    options.confirm("Start?", yes)
    summary = prepared.run(lambda execution: watch(execution, as_json=False))
    write_summary(summary_file, summary)
    print_json(summary) if as_json else _outcome(summary)
    if any(each.status == "paused" for each in summary.runs):
        raise Paused("a run paused, so the later targets were not begun")
    faults = sum(each.status != "finished" for each in summary.runs) + sum(each.is_fault for each in summary.skipped)
    if faults:
        raise HyperagentsError(f"{count(faults, 'target')} could not be measured")
    return summary


def write_summary(file: Path | None, summary: BatchSummary) -> None:
    """Add its comparisons to a file of Markdown, which other steps of a CI job may have written to."""
    if file:
        from hyperagents.api.standalone import ci_summary

        comparisons = [each for each in summary.runs if isinstance(each, ComparisonSummary)]
        with file.open("a", encoding="utf-8", errors="replace") as output:
            output.write(ci_summary(comparisons, summary.skipped, summary.spent))


def _plan(preview: BatchPreview, *, dry_run: bool) -> None:
    out = console(stderr=not dry_run)
    for each in preview.runs:
        if isinstance(each, SearchPreview):
            render_setup.plan(each, dry_run=dry_run)
        else:
            render_comparison.plan(each, dry_run=dry_run)
        if dry_run:
            out.print()
    for skipped in preview.skipped:
        out.print(plain(f"Skipped {', '.join(skipped.targets)}: {skipped.reason}", "yellow"))
    out.print(f"In all: {count(len(preview.runs), 'run')}{caps(preview)}. What one leaves goes to the next.")


def _outcome(summary: BatchSummary) -> None:
    out = console()
    runs = summary.runs
    if len(runs) == 2 and isinstance(runs[0], SearchSummary) and isinstance(runs[1], ComparisonSummary):
        render_comparison.outcome(runs[1])
        out.print(f"With the search, {runs[0].run_id}: {spend(summary.spent)}")
        return
    rows = [[", ".join(each.targets), *_result(each), spend(each.spent, brief=True), each.run_id] for each in runs]
    out.print()
    table(out, ["target", "result", "change (95% interval)", "spent", "run"], rows)
    for skipped in summary.skipped:
        out.print(plain(f"Not measured: {', '.join(skipped.targets)}: {skipped.reason}", "yellow"))
    for each in runs:
        if each.status != "finished":
            out.print(plain(f"{', '.join(each.targets)}: {' '.join(each.reasons)}", "yellow"))
    out.print(f"\nIn all: {spend(summary.spent)}")
    if len(runs) > 1:
        out.print("Each target has a test of its own, so the risk that one passed by chance grows with their number.")
    if runs:
        out.print(
            "Next: hyperagents diff RUN" if isinstance(runs[0], SearchSummary) else "Next: hyperagents report RUN"
        )


def _result(summary: SearchSummary | ComparisonSummary) -> tuple[str, str]:
    """What came of a run, and the change that was measured: of the chosen cell, or else of the best rival."""
    if isinstance(summary, SearchSummary):
        return summary.verdict or summary.status, interval(summary.gain)
    if not summary.decision:
        return summary.status, ""
    rivals = [cell for cell in summary.cells if cell.gain]
    rivals = [cell for cell in rivals if cell.name == summary.decision.cell] or rivals
    best = max(rivals, key=lambda cell: cell.fitness or 0.0, default=None)
    outcome = summary.decision.outcome
    words = outcome if outcome == "inconclusive" else f"{outcome} {summary.decision.cell}"
    if summary.regressions:
        words = f"regression: {words}"
    return words, f"{best.name}: {interval(best.gain)}" if best else ""
