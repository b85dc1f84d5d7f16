"""Comparisons and ensembles as text for a person."""

from __future__ import annotations

from rich.text import Text

from hyperagents.cli.screen import LISTED, Json, closing, console, payers, plain, table, warnings
from hyperagents.store.run_state import GOING
from hyperagents.util.text import caps, dollars, figure, interval, spend

_COLOURS = {"adopt": "green", "keep": "cyan", "inconclusive": "yellow"}


def plan(preview: Json, dry_run: bool) -> None:
    out = console(stderr=not dry_run)
    out.print(plain(f"Target: {', '.join(preview['targets'])}"))
    rows = [
        [own["name"], own["model"] or "", own["effort"] or "", "incumbent" * (n == 0)]
        for n, own in enumerate(preview["cells"])
    ]
    table(out, ["cell", "model", "effort", ""], rows)
    judged = f", each with {preview['judges']} judges, and up to {preview['judgements']} more judgements" * bool(
        preview["judges"]
    )
    out.print(
        f"{preview['tasks']} {preview['evidence']} tasks, {preview['repeats']} times in each cell: "
        f"{preview['task_runs']} task runs{judged}."
    )
    payers(out, preview["billed"])
    price = "unknown" if preview["usd"] is None else f"about {dollars(preview['usd'])}"
    out.print(f"The cost is {price}{caps(preview['options'])}.")
    warnings(out, preview["warnings"])
    out.print("The whole matrix was gone through with made-up results. No model was called." if dry_run else "")


def outcome(result: Json) -> None:
    out, decision, cells = console(), result["decision"], result["cells"]
    columns = {"$ a task": "usd", "tokens": "tokens", "seconds": "seconds"}
    columns = {heading: key for heading, key in columns.items() if any(own[key] for own in cells)}
    kinds, judged = (
        list(dict.fromkeys(kind for own in cells for kind in own["kinds"])),
        any(own["preferred"] for own in cells),
    )
    rows = [
        [own["name"], "" if own["fitness"] is None else f"{own['fitness']:.3f}", interval(own["gain"])]
        + [figure(own["kinds"].get(kind)) for kind in kinds]
        + [f"{own['preferred']['mean']:.0%}" if own["preferred"] else ""] * judged
        + [figure(own[key]) for key in columns.values()]
        for own in cells
    ]
    out.print()
    table(
        out,
        [f"{result['evidence']} tasks", "fitness", "change (95% interval)", *kinds, *["preferred"] * judged, *columns],
        rows,
    )
    out.print()
    if not decision:
        out.print(
            plain("\n  ".join([f"Status: {result['status']}, after {spend(result['spent'])}", *result["reasons"]]))
        )
        return out.print(f"\nNext: hyperagents compare --resume {result['run_id']}" * (result["status"] not in GOING))
    word = (decision["outcome"], f"bold {_COLOURS[decision['outcome']]}")
    out.print(
        Text.assemble("Decision: ", word, plain(f"{', so keep' * (word[0] == 'inconclusive')} {decision['cell']}"))
    )
    for reason in decision["reasons"]:
        out.print(plain(f"  {reason}"))
    for key, who in (("judges", "each other"), ("labels", "your labels")):
        if (share := result["agreement"][key]) is not None:
            out.print(f"The judges agreed with {who} on {share:.0%} of verdicts.")
    for own in result["idle_assertions"][:LISTED]:
        out.print(plain(f"Always {own['always']}, in every cell: task {own['question_id']}: {own['text']}"))
    closing(out, result)
    out.print(f"Run {result['run_id']}: {spend(result['spent'])}")
    if result["is_capped"]:
        return out.print(f"\nNext, with a higher cap: hyperagents compare --resume {result['run_id']} --max-cost USD")
    merge = f", then git merge {branch}" if (branch := result["promoted_branch"]) else ""
    return out.print(f"\nNext: hyperagents report{merge}")


def ensemble(result: Json) -> None:
    out = console()
    out.print(f"Members, the best first: generations {', '.join(map(str, result['members']))}\n")
    rows = [
        [
            own["method"] + "*" * (own["method"] == result["chosen"]),
            figure(own["select"]),
            figure(own["sealed"]),
            interval(own["gain"]),
            str(own["runs_a_task"]),
            figure(own["usd"]),
        ]
        for own in result["methods"]
    ]
    table(out, ["method", "select", "sealed", "sealed change (95% interval)", "runs a task", "$ a task"], rows)
    out.print("\n* Chosen on select, where its score is flattered by the choice.")
    warnings(out, result["warnings"])
    out.print(f"Run {result['run_id']}: {spend(result['spent'])}")
