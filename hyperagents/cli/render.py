"""Results as text for a person. Users' text is never read as markup."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from hyperagents.cli.options import inert
from hyperagents.config import listed
from hyperagents.proposing.brief import one_line

if TYPE_CHECKING:
    from hyperagents.engine.check import Finding
    from hyperagents.engine.state import RunState
    from hyperagents.records import Standing
    from hyperagents.search.archive import Entry

TASKS_LISTED = 10
_COLOURS = {"promoted": "green", "provisional": "cyan", "inconclusive": "yellow", "rejected": "red"}
_ROLES = ("learn", "select", "sealed", "gates")
_SOURCES = {"measured": "earlier runs", "tokens": "a guess at token counts", "declared": "declared bounds"}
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
    return Text(inert(text), style)


def standing(scores: Standing) -> str:
    domains = ", ".join(f"{name} {score:.3f}" for name, score in scores.domains.items())
    return f"{scores.fitness:.3f} on {_count(scores.tasks, f'{scores.split} task')}" + f" ({domains})" * (
        len(scores.domains) > 1
    )


def spend(spent: Json, brief: bool = False) -> str:
    usd = spent["usd"] or 0.0
    amount = dollars(usd)
    if spent["unpriced"]:
        amount = f"{amount} and some unreported cost" if usd else "cost not reported"
    elif spent["assumed_usd"] >= 0.005 and not brief:
        amount += f", of which ${spent['assumed_usd']:.2f} is assumed for calls lost or not reported"
    cached = f" and {spent['cached']} from the cache" * bool(spent["cached"])
    return f"{_count(spent['task_runs'], 'task run')}{cached}, {amount}"


def duration(seconds: float) -> str:
    return (
        f"{seconds / 3600:.1f} h"
        if seconds > 5400
        else f"{seconds / 60:.0f} min"
        if seconds > 90
        else f"{seconds:.0f} s"
    )


def caps(options: Json) -> str:
    usd, runs = options["max_cost_usd"], options["max_task_runs"]
    limits = [f"${usd:g}"] if usd is not None else []
    limits += [_count(runs, "task run")] if runs else []
    return f", with a cap of {' and '.join(limits)}" if limits else ""


def plan(preview: Json, dry_run: bool) -> None:
    out, proposer, runs = console(stderr=not dry_run), preview["proposer"], preview["task_runs"]
    out.print(plain(f"Target: {', '.join(preview['targets'])}"))
    for name, own in preview["domains"].items():
        tasks = ", ".join(f"{own[role]} {role}" for role in _ROLES if own[role])
        out.print(plain(f"Domain {name}: tasks: {tasks}{'; model: ' + own['model'] if own['model'] else ''}"))
    by = proposer["model"] or " ".join(listed(proposer["command"])) or "no model"
    out.print(plain(f"Proposer: {by} ({', '.join(proposer['operators'])})"))
    if preview["judge"]:
        out.print(plain(f"Judge: {preview['judge']}"))
    payers(out, preview["billed"])
    if preview["cli_runs"]:
        out.print(f"At most {preview['cli_runs']} runs of Claude Code. Dollars are what they would cost at API prices.")
    generations = preview["options"]["generations"]
    size = (
        "As many proposals as the cap allows" if generations is None else f"At most {_count(generations, 'proposal')}"
    )
    size += f", and about {runs['most']} task runs" * bool(runs["most"])
    out.print(f"{size}{caps(preview['options'])}. At least {runs['verdict']} runs are kept for the verdict.")
    _estimate(out, preview["estimate"], preview["options"])
    warnings(out, preview["warnings"])
    out.print("Everything that can be checked for free is in order. Nothing was run." if dry_run else "")


def outcome(state: RunState, patch: str = "", program: str = "hyperagents", decision: str | None = None) -> None:
    out, summary = console(), state.summary()
    out.print()
    if verdict := summary["verdict"]:
        out.print(
            Text.assemble(
                "Verdict: ", (verdict, f"bold {_COLOURS[verdict]}"), f", and you {decision} it" * bool(decision)
            )
        )
    else:
        out.print(f"Status: {state.status}, after {_count(summary['spent']['proposals'], 'proposal')}")
    for reason in summary["reasons"]:
        out.print(plain(f"  {reason}"))
    _scores(out, summary["baseline"], summary["best"] if summary["best"]["generation"] else None, summary["gain"])
    closing(out, summary)
    out.print(f"Run {state.id}: {_count(summary['spent']['proposals'], 'proposal')}, {spend(summary['spent'])}")
    if summary["promoted_branch"]:
        out.print(f"Branch: {summary['promoted_branch']}")
    if patch:
        out.print()
        _patch(out, patch)
    if state.status in ("paused", "interrupted", "failed"):
        out.print(f"\nNext: {program} evolve --resume {state.id}")
    elif summary["promoted_branch"] and not decision:
        steps = f"{program} accept" if patch else f"{program} diff, then {program} accept or {program} reject"
        out.print(f"\nNext: {steps}")
    elif not decision:
        out.print(f"\nNext: {program} archive")


def evaluation(result: Json) -> None:
    out = console()
    _scores(out, result, None, None, first=result["revision"] or "on disk")
    if result["repeats"] > 1:
        flaky = one_line(", ".join(f"{task['domain']} {task['question_id']}" for task in result["flaky"]), 400)
        out.print(plain(f"Flaky over {result['repeats']} repeats: {flaky or 'no task'}"))
    closing(out, result)
    out.print(f"Run {result['run_id']}: {spend(result['spent'])}")


def comparison(compared: Json) -> None:
    out, chars = console(), compared["chars"]
    if not compared["generation"]:
        return out.print(f"No variant of the run {compared['run_id']} beat the baseline. Use --gen N to see one.")
    verdict = compared["verdict"] or "none; these scores come from the search, and prove nothing"
    out.print(f"Run {compared['run_id']}, generation {compared['generation']}. Verdict: {verdict}\n")
    _patch(out, compared["patch"])
    out.print(f"\nSize: {chars['before']} to {chars['after']} characters ({chars['after'] - chars['before']:+})")
    if compared["best"]:
        _scores(out, compared["baseline"], compared["best"], compared["gain"])
    _hunks(out, compared["hunks"])
    for word, colour in (("fixed", "green"), ("broken", "red")):
        out.print(Text(f"{_count(len(compared[word]), 'task')} {word}", f"bold {colour}"))
        for task in compared[word][:TASKS_LISTED]:
            line = f"  {task['domain']} {task['question_id']}: {one_line(task['input'], 60)}"
            out.print(plain(f"{line} -> {one_line(task['output'], 30)}"))
        if (more := len(compared[word]) - TASKS_LISTED) > 0:
            out.print(f"  and {more} more, which --json lists")
    return None


def archive(entries: Sequence[Entry], best: Entry) -> None:
    rows = [
        [
            f"{entry.generation}{'*' * (entry is best)}",
            "" if entry.parent is None else str(entry.parent),
            entry.stage,
            f"{entry.fitness:.3f}" if entry.standing else "",
            f"{entry.standing.tasks} {entry.standing.split}" if entry.standing else "",
            "; ".join(filter(None, [entry.summary, one_line(entry.reason)])),
        ]
        for entry in entries
    ]
    table(console(), ["gen", "parent", "stage", "fitness", "tasks", "change"], rows)


def lineage(entries: Sequence[Entry], best: Entry) -> None:
    nodes: dict[int, Tree] = {}
    for entry in entries:
        score = (
            f"{entry.fitness:.3f} on {entry.standing.tasks} {entry.standing.split}" if entry.standing else entry.stage
        )
        label = plain(
            f"gen {entry.generation}{'*' * (entry is best)}  {score}  {entry.summary or one_line(entry.reason)}"
        )
        label.stylize("bold" if entry is best else "" if entry.stage == "evaluated" else "dim")
        nodes[entry.generation] = Tree(label) if entry.parent is None else nodes[entry.parent].add(label)
    console().print(nodes[0], soft_wrap=False)


def runs(summaries: Sequence[Json]) -> None:
    rows = [
        [
            run["run_id"],
            ", ".join(run["targets"]),
            run["verdict"] or run["status"],
            f"{run['gain']['mean']:+.3f}" if run["gain"] else "",
            run["decision"] or "",
            spend(run["spent"]),
        ]
        for run in summaries
    ]
    table(console(), ["run", "target", "result", "gain", "decision", "spent"], rows)


def domains(listing: Sequence[Json]) -> None:
    rows = [
        [own["name"], own["builtin"] or " ".join(listed(own["harness"])), ", ".join(listed(own["target"])) or "any"]
        + [str(own["tasks"][role]) for role in _ROLES]
        for own in listing
    ]
    table(console(), ["domain", "harness", "target", *_ROLES], rows)


def findings(found: Sequence[Finding]) -> None:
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
        rows = [[t["question_id"], one_line(str(t["input"]), 70), str(len(t["assertions"]))] for t in found["items"]]
        table(out, [_count(len(rows), "task"), "input", "assertions"], rows[:TASKS_LISTED])
    warnings(out, found["warnings"])


def _estimate(out: Console, estimate: Json, options: Json) -> None:
    usd, seconds, unpriced = estimate["usd"], estimate["seconds"], estimate["unpriced"]
    figures = [] if usd is None else [f"{dollars(usd)}{' of known cost' * bool(unpriced)}"]
    figures += [] if seconds is None else [f"{duration(seconds)} with {_count(options['workers'], 'worker')}"]
    sources = {_SOURCES[rate["source"]]: None for rate in estimate["rates"].values() if rate["usd"]}
    if figures:
        basis = f", from {' and '.join(sources)}" * bool(sources)
        out.print(
            f"Estimate for {_count(estimate['proposals'], 'proposal')}: up to about {' and '.join(figures)}{basis}."
        )
    if seconds is None:
        out.print("The scripts have not been timed yet. After `hyperagents domain check`, time is estimated too.")
    if unpriced:
        most = options["max_unpriced_runs"]
        capped = f" Task runs that report none are capped at {most}." * bool(most)
        out.print(plain(f"The cost of {' and '.join(unpriced)} is unknown.{capped}"))


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:.2f}"


def _scores(out: Console, before: Json, after: Json | None, gain: Json | None, first: str = "baseline") -> None:
    if before["fitness"] is None:
        return
    rows = []
    for name in (*before["domains"], None):
        old, new = (side["domains"][name] if name else side["fitness"] for side in (before, after or before))
        rows.append([name or "fitness", f"{old:.3f}", *([f"{new:.3f}", f"{new - old:+.3f}"] if after else [])])
    out.print()
    table(
        out, [_count(before["tasks"], f"{before['split']} task"), first, *(["best", "change"] if after else [])], rows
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


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def payers(out: Console, billed: dict[str, str]) -> None:
    for payer in dict.fromkeys(payer for payer in billed.values() if payer != "nobody"):
        out.print(plain(f"Billed to {payer}: {', '.join(role for role, own in billed.items() if own == payer)}"))


def closing(out: Console, result: Json) -> None:
    """The review's findings, the seam check and the warnings."""
    for own in result["review"]:
        who = f"{', '.join(own['reviewers'])}{', blocking' * own['blocking']}"
        out.print(plain(f'Review ({who}): "{one_line(own["quote"], 60)}": {own["problem"]}'))
    seam = result["seam"]
    for key, words in _SEAMS.items():
        if seam and (found := seam[key]):
            more = f" and {len(found) - TASKS_LISTED} more" * (len(found) > TASKS_LISTED)
            out.print(plain(f"{words}: {', '.join(found[:TASKS_LISTED])}{more}", "yellow"))
    warnings(out, result["warnings"])


def _hunks(out: Console, hunks: Sequence[Json]) -> None:
    if len(hunks) > 1 and all(hunk["low"] <= 0 <= hunk["high"] for hunk in hunks):
        out.print(f"The search could not tell the effects of the {len(hunks)} hunks apart.\n")
    elif hunks:
        out.print("Each hunk's effect on fitness. This is search evidence: the verdict tested only the whole.")
        rows = [
            [
                one_line(f"+ {hunk['new']}" if hunk["new"].strip() else f"- {hunk['old']}", 50),
                f"{hunk['mean']:+.3f}",
                f"{hunk['low']:+.3f} to {hunk['high']:+.3f}",
                *(one_line(", ".join(hunk[word]), 30) for word in ("fixed", "broken")),
            ]
            for hunk in hunks
        ]
        table(out, ["hunk", "effect", "95% interval", "fixed", "broken"], rows)
        out.print()


def _patch(out: Console, patch: str) -> None:
    in_hunk = False
    for line in inert(patch).removesuffix("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git"))
        out.print(Text(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "") if in_hunk else "bold"))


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


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
