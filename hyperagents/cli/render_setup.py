"""A project before a run, as text for a person: its domains, its files, and what a run would take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from hyperagents.cli.screen import LISTED, Json, console, payers, plain, table, warnings
from hyperagents.spec.config import listed
from hyperagents.util.text import caps, count, dollars, duration, one_line

if TYPE_CHECKING:
    from hyperagents.commands.check import DomainCheck

_ROLES = ("learn", "select", "sealed", "gates")
_SOURCES = {"measured": "earlier runs", "tokens": "a guess at token counts", "declared": "declared bounds"}


def plan(preview: Json, dry_run: bool) -> None:
    out, proposer, runs = console(stderr=not dry_run), preview["proposer"], preview["task_runs"]
    out.print(plain(f"Target: {', '.join(preview['targets'])}"))
    for name, own in preview["domains"].items():
        tasks = ", ".join(f"{own[role]} {role}" for role in _ROLES if own[role])
        out.print(plain(f"Domain {name}: {tasks}{'; model: ' + own['model'] if own['model'] else ''}"))
    by = proposer["model"] or " ".join(listed(proposer["command"])) or "no model"
    out.print(plain(f"Proposer: {by} ({', '.join(proposer['operators'])})"))
    if preview["judge"]:
        out.print(plain(f"Judge: {preview['judge']}"))
    payers(out, preview["billed"])
    if preview["cli_runs"]:
        out.print(f"At most {preview['cli_runs']} runs of Claude Code. Dollars are what they would cost at API prices.")
    generations = preview["options"]["generations"]
    size = "As many proposals as the cap allows" if generations is None else f"At most {count(generations, 'proposal')}"
    size += f", and about {runs['most']} task runs" * bool(runs["most"])
    out.print(f"{size}{caps(preview['options'])}. At least {runs['verdict']} runs are kept for the verdict.")
    _estimate(out, preview["estimate"], preview["options"])
    warnings(out, preview["warnings"])
    out.print("Everything that can be checked for free is in order. Nothing was run." if dry_run else "")


def _estimate(out: Console, estimate: Json, options: Json) -> None:
    usd, seconds, unpriced = estimate["usd"], estimate["seconds"], estimate["unpriced"]
    figures = [] if usd is None else [f"{dollars(usd)}{' of known cost' * bool(unpriced)}"]
    figures += [] if seconds is None else [f"{duration(seconds)} with {count(options['workers'], 'worker')}"]
    sources = {_SOURCES[rate["source"]]: None for rate in estimate["rates"].values() if rate["usd"]}
    if figures:
        basis = f", from {' and '.join(sources)}" * bool(sources)
        out.print(
            f"Estimate for {count(estimate['proposals'], 'proposal')}: up to about {' and '.join(figures)}{basis}."
        )
    if seconds is None:
        out.print("The scripts have not been timed yet. After `hyperagents domain check`, time is estimated too.")
    if unpriced:
        most = options["max_unpriced_runs"]
        capped = f" Task runs that report none are capped at {most}." * bool(most)
        out.print(plain(f"The cost of {' and '.join(unpriced)} is unknown.{capped}"))


def domains(listing: Sequence[Json]) -> None:
    rows = [
        [own["name"], own["builtin"] or " ".join(listed(own["harness"])), ", ".join(listed(own["target"])) or "any"]
        + [str(own["tasks"][role]) for role in _ROLES]
        for own in listing
    ]
    table(console(), ["domain", "harness", "target", *_ROLES], rows)


def findings(found: Sequence[DomainCheck]) -> None:
    out = console()
    for finding in found:
        out.print(
            Text.assemble(f"{finding.domain}: ", ("broken", "bold red") if finding.problems else ("ok", "bold green"))
        )
        for task in finding.tasks:
            out.print(plain(f"  {task['question_id']}: scored {task['score']:.2f} for: {one_line(task['output'], 70)}"))
        for problem in finding.problems:
            out.print(plain(f"  Problem: {problem}", "red"))
        for note in finding.notes:
            out.print(plain(f"  Note: {note}"))
    if not any(finding.problems for finding in found):
        out.print("Next: hyperagents evolve")


def inspection(found: Json) -> None:
    out = console()
    for key, value in found.items():
        if key not in ("warnings", "handlers", "items") and value not in (None, []):
            text = ", ".join(value) if isinstance(value, list) else str(value)
            out.print(plain(f"{key}: {one_line(text, 200)}"))
    if found.get("tools") == []:
        out.print("tools: none")
    if "handlers" in found:
        rows = [
            [h["event"], h["matcher"] or "", h["type"], one_line(str(h.get("command", "")))] for h in found["handlers"]
        ]
        table(out, ["event", "matcher", "type", "command"], rows)
    if "items" in found:
        rows = [
            [t["question_id"], one_line(str(t["input"]), 50), one_line(_wanted(t), 40), str(len(t["assertions"]))]
            for t in found["items"]
        ]
        table(out, [count(len(rows), "task"), "input", "expected", "assertions"], rows[:LISTED])
    warnings(out, found["warnings"])


def _wanted(task: Json) -> str:
    if "route" in task:
        return f"routed to {task['route'] or 'nobody'}"
    if "should_trigger" in task:
        return "triggered" if task["should_trigger"] else "not triggered"
    return "" if task["expected"] is None else str(task["expected"])
