"""A run and its variants, as text for a person."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from hyperagents.api.results import (
    ArchiveListing,
    DamagedRun,
    Diff,
    Effect,
    Evaluation,
    MutatorDiff,
    RunStatus,
    SearchStatus,
    SearchSummary,
    next_steps,
)
from hyperagents.cli.screen import LISTED, closing, console, patch_lines, plain, scores, table
from hyperagents.spec.archive import Entry
from hyperagents.spec.transcript import Transcript
from hyperagents.spec.wording import cost_of_proof, spend
from hyperagents.util.text import count, dollars, one_line

_COLOURS = {"promoted": "green", "provisional": "cyan", "inconclusive": "yellow", "rejected": "red"}


def outcome(summary: SearchSummary, patch: str = "", program: str = "hyperagents") -> None:
    """`program` is how the next command begins."""
    out = console()
    status = summary if isinstance(summary, SearchStatus) else None
    decision = status.decision if status else None
    proposals = count(summary.spent.proposals, "proposal")
    out.print()
    if summary.verdict:
        verdict = (summary.verdict, f"bold {_COLOURS[summary.verdict]}")
        out.print(Text.assemble("Verdict: ", verdict, f", and you {decision} it" if decision else ""))
    else:
        out.print(f"Status: {summary.status}, after {proposals}")
    for reason in summary.reasons:
        out.print(plain(f"  {reason}"))
    if summary.proof:
        out.print(f"  {cost_of_proof(summary.proof)}")
    best = summary.best if summary.best.generation and summary.best.domains else None
    scores(out, summary.baseline, best, summary.gain, (status and status.revision) or "baseline")
    closing(out, summary)
    out.print(f"Run {summary.run_id}: {proposals}, {spend(summary.spent)}")
    branch = summary.promoted_branch or summary.unproven_branch
    awaits_decision = branch and not decision
    if awaits_decision:  # `gc` removes a decided one's branch
        out.print(f"Branch: {branch}")
    _stale(out, status.stale if status else ())
    if patch:
        out.print()
        patch_lines(out, patch)
    if summary.status in ("paused", "interrupted", "failed"):
        if summary.status != "interrupted":
            out.print(f"\nTo see all that the last failed job printed: {program} log {summary.run_id}", end="")
        out.print(f"\nNext: {program} evolve --resume {summary.run_id}")
    elif awaits_decision and summary.unproven_branch:
        first = "add tasks, then " if summary.proof and summary.proof.new_tasks == summary.proof.tasks else ""
        out.print(f"\nNext: {first}{program} confirm, to test it further. Or take it as it is, with accept --unproven.")
    elif awaits_decision and patch:
        out.print(f"\nNext: {program} accept")
    elif awaits_decision:
        out.print(f"\nNext: {program} diff, then {program} accept or {program} reject")
        if summary.verdict == "provisional":
            out.print(f"To prove it on new tasks, add some, and run {program} confirm.")
    elif not decision and summary.status == "finished":
        out.print(plain("\n".join(["", *next_steps(summary), f"Next: {program} archive"])))


def evaluation(result: Evaluation) -> None:
    out = console()
    scores(out, result, None, None, result.revision or "on disk")
    if result.repeats > 1:
        flaky = one_line(", ".join(f"{task.domain} {task.question_id}" for task in result.flaky), 400)
        out.print(plain(f"Flaky over {result.repeats} repeats: {flaky or 'no task'}"))
    closing(out, result)
    out.print(f"Run {result.run_id}: {spend(result.spent)}")


def change(diff: Diff) -> None:
    out = console()
    if not diff.generation:
        out.print(f"No variant of the run {diff.run_id} beat the baseline. Use --gen N to see one.")
        return
    verdict = diff.verdict or "none; these scores come from the search, and prove nothing"
    out.print(f"Run {diff.run_id}, generation {diff.generation}. Verdict: {verdict}")
    _stale(out, diff.stale)
    out.print()
    patch_lines(out, diff.patch)
    chars = diff.chars
    out.print(f"\nSize: {chars['before']} to {chars['after']} characters ({chars['after'] - chars['before']:+})")
    if diff.baseline and diff.best:
        scores(out, diff.baseline, diff.best, diff.gain)
    _hunks(out, diff.hunks)
    for tasks, word, colour in ((diff.fixed, "fixed", "green"), (diff.broken, "broken", "red")):
        out.print(Text(f"{count(len(tasks), 'task')} {word}", f"bold {colour}"))
        for task in tasks[:LISTED]:
            line = f"  {task.domain} {task.question_id}: {one_line(task.input, 60)}"
            out.print(plain(f"{line} -> {one_line(task.output, 30)}"))
        if len(tasks) > LISTED:
            out.print(f"  and {len(tasks) - LISTED} more, which --json lists")


def _stale(out: Console, reasons: Sequence[str]) -> None:
    for reason in reasons:
        out.print(plain(f"Stale: {reason}", "yellow"))


def _hunks(out: Console, hunks: Sequence[Effect]) -> None:
    if len(hunks) > 1 and all(hunk.low <= 0 <= hunk.high for hunk in hunks):
        out.print(f"The search could not tell the effects of the {len(hunks)} hunks apart.\n")
    elif hunks:
        out.print("Each hunk's effect on fitness. This is search evidence: the verdict tested only the whole.")
        rows = [
            [
                one_line(f"+ {hunk.new}" if hunk.new.strip() else f"- {hunk.old}", 50),
                f"{hunk.mean:+.3f}",
                f"{hunk.low:+.3f} to {hunk.high:+.3f}",
                one_line(", ".join(hunk.fixed), 30),
                one_line(", ".join(hunk.broken), 30),
            ]
            for hunk in hunks
        ]
        table(out, ["hunk", "effect", "95% interval", "fixed", "broken"], rows)
        out.print()


def archive(listing: ArchiveListing) -> None:
    rows = [
        [
            _starred(entry, listing),
            "" if entry.parent is None else str(entry.parent),
            entry.stage,
            f"{entry.fitness:.3f}" if entry.standing else "",
            f"{entry.standing.tasks} {entry.standing.split}" if entry.standing else "",
            "; ".join(filter(None, [entry.summary, one_line(entry.reason)])),
        ]
        for entry in listing.variants
    ]
    table(console(), ["gen", "parent", "stage", "fitness", "tasks", "change"], rows)
    _proposers(listing)


def _proposers(listing: ArchiveListing) -> None:
    """The mutator's versions, and the operators and models that competed."""
    if not listing.proposers and len(listing.mutators) < 2:
        return
    figures = {
        (arm.kind, arm.name): [str(arm.proposals), f"{arm.gain:+.3f}", dollars(arm.usd) if arm.usd else ""]
        for arm in listing.proposers
    }
    rows = [
        [
            f"mutator {version.version}{'*' if version.version == listing.best_mutator else ''}",
            "" if version.parent is None else str(version.parent),
            *figures.get(("mutator", str(version.version)), ["", "", ""]),
            f"refused: {one_line(version.refusal)}" if version.refusal else version.summary,
        ]
        for version in listing.mutators
    ]
    for (kind, name), row in figures.items():
        if kind != "mutator" and sum(other == kind for other, _ in figures) > 1:
            rows.append([f"{kind} {name}", "", *row, ""])
    out = console()
    out.print("\nWho proposed. Gains are the search's estimates, and prove nothing.")
    table(out, ["proposer", "parent", "proposals", "mean gain", "each", "change"], rows)
    if listing.best_mutator:
        out.print(f"Next: hyperagents mutator diff {listing.run_id}, then mutator accept")


def mutator_change(diff: MutatorDiff) -> None:
    out = console()
    if not diff.patch:
        out.print(f"Version {diff.version} is the mutator that the run began with. Use --version N to see another.")
        return
    out.print(f"Run {diff.run_id}, version {diff.version} of the mutator. No verdict has tested it.\n")
    patch_lines(out, diff.patch)


def transcript(kept: Transcript) -> None:
    out = console()
    for turn in kept.turns:
        out.print(Text(f"[{turn.role}]", "bold"))
        out.print(plain(f"{turn.text.rstrip()}\n"))
    if not kept.turns:
        out.print("There is no transcript: no model or command made this variant.")


def lineage(listing: ArchiveListing) -> None:
    nodes: dict[int, Tree] = {}
    for entry in listing.variants:
        score: str = entry.stage
        if entry.standing:
            score = f"{entry.fitness:.3f} on {entry.standing.tasks} {entry.standing.split}"
        label = plain(f"gen {_starred(entry, listing)}  {score}  {entry.summary or one_line(entry.reason)}")
        if entry.generation == listing.best:
            label.stylize("bold")
        elif entry.stage != "evaluated":
            label.stylize("dim")
        nodes[entry.generation] = Tree(label) if entry.parent is None else nodes[entry.parent].add(label)
    console().print(nodes[0], soft_wrap=False)
    _proposers(listing)


def _starred(entry: Entry, listing: ArchiveListing) -> str:
    return f"{entry.generation}*" if entry.generation == listing.best else str(entry.generation)


def runs(statuses: Sequence[RunStatus | DamagedRun]) -> None:
    if statuses:
        table(console(), ["run", "target", "result", "gain", "decision", "spent"], map(_run_row, statuses))
    else:
        console().print("There are no runs yet.")


def _run_row(run: RunStatus | DamagedRun) -> list[str]:
    if isinstance(run, DamagedRun):
        return [run.run_id, "", run.status, "", "", run.reasons[0]]
    result = run.verdict or run.status
    gain = decision = ""
    if isinstance(run, SearchStatus):
        result += ", stale" if run.stale else ""
        gain = f"{run.gain.mean:+.3f}" if run.gain else ""
        decision = run.decision or ""
    return [run.run_id, ", ".join(run.targets), result, gain, decision, spend(run.spent)]
