"""What all output for a person is made of. Users' text is never read as markup."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hyperagents.api.results import BaselineScores, RunReport
from hyperagents.spec.scores import Gain, Scores
from hyperagents.util.text import count, escape_controls, figure, one_line

AnyScores = Scores | BaselineScores
LISTED = 10
_LONG_TABLE = 300  # rows
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_OUTSIDE_CHANGES = {
    "changed": "Changed outside the targets during the run",
    "your_commits": "Your own commits during the run",
    "our_commits": "Commits by hyperagents, or by a script that it ran",
    "committed": "Those commits changed",
    "agents_added": "New agents, which routing was not tested against",
    "agents_removed": "Agents that have gone",
}


def console(*, stderr: bool = False) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True, width=240 if piped else None
    )


def plain(text: str, style: str = "") -> Text:
    return Text(escape_controls(text), style)


def table(out: Console, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    rows = list(rows)
    if len(rows) > _LONG_TABLE:
        return _long_table(out, [headings, *rows])
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(plain(heading), overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    with out.capture() as drawn:
        out.print(grid, soft_wrap=False)
    out.file.write("".join(line.rstrip() + "\n" for line in drawn.get().splitlines()))
    return None


def _long_table(out: Console, rows: Sequence[Sequence[str]]) -> None:
    """With no wrapping, which takes a millisecond a row."""
    cells = [[one_line(cell, 200) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    out.file.write("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells))


def warnings(out: Console, found: Iterable[str]) -> None:
    for warning in found:
        out.print(plain(f"Warning: {warning}", "yellow"))


def payers(out: Console, billed: Mapping[str, str]) -> None:
    """`billed` says who pays for each role."""
    roles_by_payer = defaultdict(list)
    for role, payer in billed.items():
        if payer != "nobody":
            roles_by_payer[payer].append(role)
    for payer, roles in roles_by_payer.items():
        out.print(plain(f"Billed to {payer}: {', '.join(roles)}"))


def scores(out: Console, before: AnyScores, after: AnyScores | None, gain: Gain | None, name: str = "baseline") -> None:
    """Tables of the domains' scores, of other measures, and of where tasks were routed. `name` is that of `before`."""
    if before.fitness is None:
        return
    sides = {name: before, "best": after} if after else {name: before}
    figures = [(domain, [side.domains[domain] for side in sides.values()]) for domain in before.domains]
    figures.append(("fitness", [side.fitness or 0.0 for side in sides.values()]))
    headings = [count(before.tasks, f"{before.split} task".removeprefix("all ")), *sides]
    rows = [[label, *(f"{value:.3f}" for value in values)] for label, values in figures]
    if after:
        headings.append("change")
        for row, (_, (old, new)) in zip(rows, figures, strict=True):
            row.append(f"{new - old:+.3f}")
    out.print()
    table(out, headings, rows)
    if gain:
        out.print(f"95% interval of the change in fitness: {gain.low:+.3f} to {gain.high:+.3f}")
    out.print()
    for domain, measures in before.measures.items():
        by_side = [side.measures.get(domain, {}) for side in sides.values()]
        rows = [[measure, *(figure(values.get(measure)) for values in by_side)] for measure in measures]
        table(out, [domain, *sides], rows)
        out.print()
    for label, side in sides.items():
        for domain, counts in side.confusion.items():
            takers = sorted({taker for by_taker in counts.values() for taker in by_taker})
            rows = [[owner, *(str(counts[owner].get(taker, 0)) for taker in takers)] for owner in sorted(counts)]
            table(out, [f"{domain}, {label}: meant for \\ given to", *takers], rows)
            out.print()


def closing(out: Console, report: RunReport) -> None:
    """The review's remarks, what changed outside the targets, and the warnings."""
    for remark in report.review:
        who = ", ".join(remark.reviewers) + (", blocking" if remark.blocking else "")
        out.print(plain(f'Review ({who}): "{one_line(remark.quote, 60)}": {remark.problem}'))
    changes = dict(report.seam or {})
    for key, label in _OUTSIDE_CHANGES.items():
        if names := changes.get(key):
            more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
            out.print(plain(f"{label}: {', '.join(names[:LISTED])}{more}", "yellow"))
    warnings(out, report.warnings)


def patch_lines(out: Console, patch: str) -> None:
    in_hunk = False
    for line in escape_controls(patch).removesuffix("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git"))
        out.print(Text(line, _DIFF_COLOURS.get(line[:1], "") if in_hunk else "bold"))
