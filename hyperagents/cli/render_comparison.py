"""Comparisons and ensembles as text for a person."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from hyperagents.api.results import ComparisonPreview, ComparisonSummary, EnsembleResult
from hyperagents.cli.screen import LISTED, closing, console, payers, plain, table, warnings
from hyperagents.spec.events import GOING
from hyperagents.spec.scores import Gain
from hyperagents.spec.wording import caps, interval, regression, spend
from hyperagents.util.text import count, dollars, figure

_COLOURS = {"adopt": "green", "keep": "cyan", "inconclusive": "yellow"}


def plan(preview: ComparisonPreview, *, dry_run: bool) -> None:
    out = console(stderr=not dry_run)
    out.print(plain(f"Target: {', '.join(preview.targets)}"))
    rows = [
        [cell.name, cell.model or "", cell.effort or "", "incumbent" if place == 0 else ""]
        for place, cell in enumerate(preview.cells)
    ]
    table(out, ["cell", "model", "effort", ""], rows)
    size = f"{count(preview.tasks, f'{preview.evidence} task')}, {count(preview.repeats, 'time')} in each cell: "
    size += f"{preview.task_runs} task runs"
    if preview.judges:
        size += f", each with {preview.judges} judges, and up to {preview.judgements} more judgements"
    out.print(f"{size}.")
    payers(out, preview.billed)
    price = "unknown" if preview.usd is None else f"about {dollars(preview.usd)}"
    out.print(f"The cost is {price}{caps(preview.options)}.")
    warnings(out, preview.warnings)
    out.print("The whole matrix was gone through with made-up results. No model was called." if dry_run else "")


def outcome(result: ComparisonSummary) -> None:
    out = console()
    out.print()
    _cells(out, result)
    out.print()
    _sections(out, result)
    resume = f"hyperagents compare --resume {result.run_id}"
    decision = result.decision
    if not decision:
        out.print(plain("\n  ".join([f"Status: {result.status}, after {spend(result.spent)}", *result.reasons])))
        out.print("" if result.status in GOING else f"\nNext: {resume}")
        return
    cell = f", so keep {decision.cell}" if decision.outcome == "inconclusive" else f" {decision.cell}"
    if result.regressions:
        out.print(plain(f"Regression: {regression(result.regressions, result.cells[0].name)}", "bold red"))
    out.print(Text.assemble("Decision: ", (decision.outcome, f"bold {_COLOURS[decision.outcome]}"), plain(cell)))
    for reason in decision.reasons:
        out.print(plain(f"  {reason}"))
    for share, who in ((result.agreement.judges, "each other"), (result.agreement.labels, "your labels")):
        if share is not None:
            out.print(f"The judges agreed with {who} on {share:.0%} of verdicts.")
    for idle in result.idle_assertions[:LISTED]:
        out.print(plain(f"Always {idle.always}, in every cell: task {idle.question_id}: {idle.text}"))
    closing(out, result)
    out.print(f"Run {result.run_id}: {spend(result.spent)}")
    if result.is_capped:
        out.print(f"\nNext, with a higher cap: {resume} --max-cost USD")
    elif result.promoted_branch:
        out.print(f"\nNext: hyperagents report, then git merge {result.promoted_branch}")
    else:
        out.print("\nNext: hyperagents report")


def _cells(out: Console, result: ComparisonSummary) -> None:
    """A column that would be empty is left out."""
    cells = result.cells
    columns = [
        (f"{result.evidence} tasks", [cell.name for cell in cells]),
        ("fitness", ["" if cell.fitness is None else f"{cell.fitness:.3f}" for cell in cells]),
        ("change (95% interval)", [interval(cell.gain) for cell in cells]),
    ]
    for kind in dict.fromkeys(kind for cell in cells for kind in cell.kinds):
        columns.append((kind, [figure(cell.kinds.get(kind)) for cell in cells]))
    if any(cell.preferred for cell in cells):
        columns.append(("preferred", [f"{cell.preferred.mean:.0%}" if cell.preferred else "" for cell in cells]))
    costs = {
        "$ a task": [cell.usd for cell in cells],
        "tokens": [cell.tokens for cell in cells],
        "seconds": [cell.seconds for cell in cells],
    }
    columns += [(heading, list(map(figure, values))) for heading, values in costs.items() if any(values)]
    table(out, [heading for heading, _ in columns], zip(*(texts for _, texts in columns), strict=True))


def _sections(out: Console, result: ComparisonSummary) -> None:
    rows = [
        [cell.name.removeprefix("without "), str(cell.section_tokens), _worth(cell.gain)]
        for cell in result.cells
        if cell.section_tokens is not None and cell.gain
    ]
    if rows:
        table(out, ["section", "tokens, about", "does it earn them?"], rows)
        out.print()


def _worth(without: Gain) -> str:
    if without.high < 0:
        return f"yes: it adds {-without.mean:.3f}"
    if without.low > 0:
        return f"no: it does harm, of {without.mean:.3f}"
    return f"not proven: it adds at most {abs(without.low):.3f}"


def ensemble(result: EnsembleResult) -> None:
    out = console()
    out.print(f"Members, the best first: generations {', '.join(map(str, result.members))}\n")
    rows = [
        [
            f"{vote.method}*" if vote.method == result.chosen else vote.method,
            figure(vote.select),
            figure(vote.sealed),
            interval(vote.gain),
            str(vote.runs_a_task),
            figure(vote.usd),
        ]
        for vote in result.methods
    ]
    table(out, ["method", "select", "sealed", "sealed change (95% interval)", "runs a task", "$ a task"], rows)
    out.print("\n* Chosen on select, where its score is flattered by the choice.")
    warnings(out, result.warnings)
    out.print(f"Run {result.run_id}: {spend(result.spent)}")
