"""What all output for a person is made of. Users' text is never read as markup."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hyperagents.util.text import count, escape_controls, figure, one_line

LISTED = 10
_SEAMS = {
    "changed": "Changed outside the targets during the run",
    "your_commits": "Your own commits during the run",
    "our_commits": "Commits by hyperagents, or by a script that it ran",
    "committed": "Those commits changed",
    "agents_added": "New agents, which routing was not tested against",
    "agents_removed": "Agents that have gone",
}
Json = dict[str, Any]


def console(stderr: bool = False) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True, width=240 if piped else None
    )


def plain(text: str, style: str = "") -> Text:
    return Text(escape_controls(text), style)


def table(out: Console, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(plain(heading), overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    with out.capture() as drawn:
        out.print(grid, soft_wrap=False)
    out.file.write("".join(line.rstrip() + "\n" for line in drawn.get().splitlines()))


def warnings(out: Console, found: Iterable[str]) -> None:
    for warning in found:
        out.print(plain(f"Warning: {warning}", "yellow"))


def payers(out: Console, billed: dict[str, str]) -> None:
    for payer in dict.fromkeys(payer for payer in billed.values() if payer != "nobody"):
        out.print(plain(f"Billed to {payer}: {', '.join(role for role, own in billed.items() if own == payer)}"))


def scores(out: Console, before: Json, after: Json | None, gain: Json | None, first: str = "baseline") -> None:
    if before["fitness"] is None:
        return
    rows = []
    for name in (*before["domains"], None):
        old, new = (side["domains"][name] if name else side["fitness"] for side in (before, after or before))
        rows.append([name or "fitness", f"{old:.3f}", *([f"{new:.3f}", f"{new - old:+.3f}"] if after else [])])
    out.print()
    table(
        out,
        [
            count(before["tasks"], f"{before['split']} task".removeprefix("all ")),
            first,
            *(["best", "change"] if after else []),
        ],
        rows,
    )
    if gain:
        out.print(f"95% interval of the change in fitness: {gain['low']:+.3f} to {gain['high']:+.3f}")
    out.print()
    sides = {first: before} | ({"best": after} if after else {})
    for domain, measures in before["measures"].items():
        values = [side["measures"].get(domain, {}) for side in sides.values()]
        table(out, [domain, *sides], [[name, *(figure(own.get(name)) for own in values)] for name in measures])
        out.print()
    for label, side in sides.items():
        for domain, counts in side["confusion"].items():
            takers = sorted({taker for own in counts.values() for taker in own})
            rows = [[owner, *(str(counts[owner].get(taker, 0)) for taker in takers)] for owner in sorted(counts)]
            table(out, [f"{domain}, {label}: meant for \\ given to", *takers], rows)
            out.print()


def closing(out: Console, result: Json) -> None:
    """The review's findings, the seam check and the warnings."""
    for own in result["review"]:
        who = f"{', '.join(own['reviewers'])}{', blocking' * own['blocking']}"
        out.print(plain(f'Review ({who}): "{one_line(own["quote"], 60)}": {own["problem"]}'))
    seam = result["seam"]
    for key, words in _SEAMS.items():
        if seam and (found := seam[key]):
            more = f" and {len(found) - LISTED} more" * (len(found) > LISTED)
            out.print(plain(f"{words}: {', '.join(found[:LISTED])}{more}", "yellow"))
    warnings(out, result["warnings"])


def patch_lines(out: Console, patch: str) -> None:
    in_hunk = False
    for line in escape_controls(patch).removesuffix("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git"))
        out.print(Text(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "") if in_hunk else "bold"))
