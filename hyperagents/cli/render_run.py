"""A run and its variants, as text for a person."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from hyperagents.cli.screen import LISTED, Json, closing, console, patch_lines, plain, scores, table
from hyperagents.util.text import count, one_line, spend

if TYPE_CHECKING:
    from hyperagents.spec.archive import Entry
    from hyperagents.spec.scores import Scores

_COLOURS = {"promoted": "green", "provisional": "cyan", "inconclusive": "yellow", "rejected": "red"}


def standing(scores: Scores) -> str:
    domains = ", ".join(f"{name} {score:.3f}" for name, score in scores.domains.items())
    return f"{scores.fitness:.3f} on {count(scores.tasks, f'{scores.split} task')}" + f" ({domains})" * (
        len(scores.domains) > 1
    )


def outcome(summary: Json, patch: str = "", program: str = "hyperagents") -> None:
    out, decision = console(), summary.get("decision")
    out.print()
    if verdict := summary["verdict"]:
        out.print(
            Text.assemble(
                "Verdict: ", (verdict, f"bold {_COLOURS[verdict]}"), f", and you {decision} it" * bool(decision)
            )
        )
    else:
        out.print(f"Status: {summary['status']}, after {count(summary['spent']['proposals'], 'proposal')}")
    for reason in summary["reasons"]:
        out.print(plain(f"  {reason}"))
    scores(
        out,
        summary["baseline"],
        summary["best"] if summary["best"]["generation"] else None,
        summary["gain"],
        summary.get("revision") or "baseline",
    )
    closing(out, summary)
    out.print(f"Run {summary['run_id']}: {count(summary['spent']['proposals'], 'proposal')}, {spend(summary['spent'])}")
    if summary["promoted_branch"] and not decision:  # `gc` removes a decided one
        out.print(f"Branch: {summary['promoted_branch']}")
    _stale(out, summary.get("stale", ()))
    if patch:
        out.print()
        patch_lines(out, patch)
    if summary["status"] in ("paused", "interrupted", "failed"):
        out.print(f"\nNext: {program} evolve --resume {summary['run_id']}")
    elif summary["promoted_branch"] and not decision:
        steps = f"{program} accept" if patch else f"{program} diff, then {program} accept or {program} reject"
        out.print(f"\nNext: {steps}")
    elif not decision and summary["status"] == "finished":
        out.print(f"\nNext: {program} archive")


def evaluation(result: Json) -> None:
    out = console()
    scores(out, result, None, None, first=result["revision"] or "on disk")
    if result["repeats"] > 1:
        flaky = one_line(", ".join(f"{task['domain']} {task['question_id']}" for task in result["flaky"]), 400)
        out.print(plain(f"Flaky over {result['repeats']} repeats: {flaky or 'no task'}"))
    closing(out, result)
    out.print(f"Run {result['run_id']}: {spend(result['spent'])}")


def change(compared: Json) -> None:
    out, chars = console(), compared["chars"]
    if not compared["generation"]:
        return out.print(f"No variant of the run {compared['run_id']} beat the baseline. Use --gen N to see one.")
    verdict = compared["verdict"] or "none; these scores come from the search, and prove nothing"
    out.print(f"Run {compared['run_id']}, generation {compared['generation']}. Verdict: {verdict}")
    _stale(out, compared["stale"])
    out.print()
    patch_lines(out, compared["patch"])
    out.print(f"\nSize: {chars['before']} to {chars['after']} characters ({chars['after'] - chars['before']:+})")
    if compared["best"]:
        scores(out, compared["baseline"], compared["best"], compared["gain"])
    _hunks(out, compared["hunks"])
    for word, colour in (("fixed", "green"), ("broken", "red")):
        out.print(Text(f"{count(len(compared[word]), 'task')} {word}", f"bold {colour}"))
        for task in compared[word][:LISTED]:
            line = f"  {task['domain']} {task['question_id']}: {one_line(task['input'], 60)}"
            out.print(plain(f"{line} -> {one_line(task['output'], 30)}"))
        if (more := len(compared[word]) - LISTED) > 0:
            out.print(f"  and {more} more, which --json lists")
    return None


def _stale(out: Console, reasons: Sequence[str]) -> None:
    for reason in reasons:
        out.print(plain(f"Stale: {reason}", "yellow"))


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


def runs(statuses: Sequence[Json]) -> None:
    """A damaged run has only an id, a status and its reasons."""
    rows = [
        [
            run["run_id"],
            ", ".join(run.get("targets", ())),
            (run.get("verdict") or run["status"]) + ", stale" * bool(run.get("stale")),
            f"{run['gain']['mean']:+.3f}" if run.get("gain") else "",
            run["decision"] or "" if run.get("command") == "evolve" else "",
            spend(run["spent"]) if "spent" in run else run["reasons"][0],
        ]
        for run in statuses
    ]
    if rows:
        return table(console(), ["run", "target", "result", "gain", "decision", "spent"], rows)
    return console().print("There are no runs yet.")
