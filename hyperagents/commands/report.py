"""`report`: a run as a dated Markdown record that someone who was not there can act on."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Sequence
from typing import Any

from hyperagents.commands import compare
from hyperagents.commands.review import Review
from hyperagents.errors import InputError
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.util.text import interval

RUNS_SHOWN, LISTED = 60, 10
SECTIONS = ("TL;DR", "Setup", "Results", "Decisions applied", "Key findings", "Per-run JSON", "Caveats", "Fast follow")
_KNOWN = "The tasks were known, so nothing here shows that the result holds on new ones."
Json = dict[str, Any]


def record(store: ProjectStore, run: RunFolder, state: RunState) -> tuple[str, str]:
    """Its file name and its text."""
    if state.status != "finished" or state.started.command not in ("evolve", "compare"):
        raise InputError(f"the run {run.id} is not a finished run of `evolve` or `compare`")
    if state.compared:
        title, parts = "Comparison", _comparison(compare.summary(state), compare.runs_of(store, run, state))
    else:
        review = Review(store, run, state)
        change = review.comparison(review.entry(), opens=False)
        title, parts = "Evolution", _evolution(state.summary(), change, review.decision)
    date = time.strftime("%Y-%m-%d", time.gmtime(state.started.at))
    sections = [f"## {name}\n\n{text or 'None.'}" for name, text in zip(SECTIONS, parts, strict=True)]
    heading = f"# {title} of {_text(', '.join(state.started.targets))}, {date}"
    return f"{date}-{title.lower()}.md", "\n\n".join([heading, *sections]) + "\n"


def _comparison(result: Json, runs: list[Json]) -> list[str]:
    decision, cells, agreement = result["decision"], result["cells"], result["agreement"]
    lead = {"adopt": "Adopt {}.", "keep": "Keep {}.", "inconclusive": "Inconclusive: keep {} for now."}[
        decision["outcome"]
    ]
    tasks = len({(run["domain"], run["question_id"]) for run in runs})
    context = [
        f"{len(cells)} cells, each run {result['repeats']} times on the same {tasks} "
        f"{result['evidence']} tasks. The incumbent is {cells[0]['name']}.",
        f"{result['judges']} blinded judges, on {result['judge']}."
        if result["judges"]
        else "No judge: all was scored in code.",
        f"Tests are paired and one-sided, at a level of {result['level']:.2g}, with Holm's correction across rivals.",
        _spent(result),
    ]
    rows = [
        [
            own["name"],
            _number(own["fitness"], ".3f"),
            interval(own["gain"]),
            _number(own["usd"], ".4f"),
            _number(own["tokens"], ",.0f"),
            _number(own["seconds"], ".2f"),
        ]
        for own in cells
    ]
    results = _table(
        ["Cell", "Fitness", "Change (95% interval)", "$ a task", "Parent's tokens", "Seconds a task"], rows
    )
    for key in ("domains", "kinds"):
        if len(names := list(dict.fromkeys(name for own in cells for name in own[key]))) > 1:
            results += "\n\n" + _table(
                ["Cell", *names], [[own["name"], *(_number(own[key].get(n), ".3f") for n in names)] for own in cells]
            )
    findings = [
        f"Judges preferred {own['name']} to the incumbent in {own['preferred']['mean']:.0%} of pairs."
        for own in cells
        if own["preferred"]
    ]
    findings += [f"{name} is a regression." for name in result["regressions"]]
    findings += [
        f"The judges agreed with {who} on {agreement[key]:.0%} of verdicts."
        for key, who in (("judges", "each other"), ("labels", "your labels"))
        if agreement[key] is not None
    ]
    findings += _lead_by_task(cells, runs)
    idle = [
        f'Task {own["question_id"]}: "{own["text"]}" always {own["always"]}, so it tells no cells apart.'
        for own in result["idle_assertions"]
    ]
    follow = [f"Merge {result['promoted_branch']}."] if result["promoted_branch"] else []
    follow += ["Add tasks, which narrows the intervals more than repeats do."] * (
        decision["outcome"] == "inconclusive" or result["evidence"] != "sealed"
    )
    follow += ["Sharpen or remove the assertions named under Caveats."] * bool(idle)
    follow += (
        [f"The best cell still fails {1 - top:.0%}: `hyperagents evolve` may close some of that."]
        if (top := max((own["fitness"] for own in cells if own["fitness"] is not None), default=1)) < 0.9
        else []
    )
    caveats = [_KNOWN] * (result["evidence"] != "sealed")
    if result["is_capped"]:
        caveats += [f"It met its cap after {len(runs)} of {result['task_runs']} task runs."]
        follow = [f"Go on under a higher cap: `hyperagents compare --resume {result['run_id']} --max-cost USD`."]
    sample = runs[:: -(-len(runs) // RUNS_SHOWN) or 1]
    shown = "[\n" + ",\n".join(json.dumps(run, ensure_ascii=False) for run in sample) + "\n]"
    return [
        f"**{_text(lead.replace('{}', decision['cell']))}** {_text(decision['reasons'][0])}",
        _bullets(context),
        results,
        _bullets([*decision["reasons"], *_remarks(result)]),
        _bullets(findings),
        f"{len(sample)} of {len(runs)} runs. "
        f"All are in `runs/{result['run_id']}/{compare.BENCHMARK}`.\n\n{_fenced(shown, 'json')}",
        _bullets([*caveats, *result["warnings"], *idle[:LISTED]]),
        _bullets(follow),
    ]


def _lead_by_task(cells: Sequence[Json], runs: Sequence[Json]) -> list[str]:
    totals: dict[str, dict[tuple[str, str], float]] = {own["name"]: {} for own in cells}
    for run in runs:
        own, task = totals[run["configuration"]], (run["domain"], run["question_id"])
        own[task] = own.get(task, 0.0) + run["score"]
    found = []
    for cell in (own for own in cells[1:] if own["gain"]):
        changes = [round(score - totals[cells[0]["name"]][task], 9) for task, score in totals[cell["name"]].items()]
        found.append(
            f"{cell['name']} does better than the incumbent on {sum(c > 0 for c in changes)} tasks, "
            f"worse on {sum(c < 0 for c in changes)}, and the same on {changes.count(0)}."
        )
    return found


def _evolution(summary: Json, change: Json, decision: str | None) -> list[str]:
    before, after, branch = summary["baseline"], summary["best"], summary["promoted_branch"]
    rows = [
        [name, _number(score, ".3f"), _number(after["domains"].get(name), ".3f")]
        for name, score in before["domains"].items()
    ]
    rows.append(["Fitness", _number(before["fitness"], ".3f"), _number(after["fitness"], ".3f")])
    findings = [f"Size: from {change['chars']['before']} to {change['chars']['after']} characters."]
    findings += [f"Tasks fixed: {change['counts']['fixed']}. Tasks broken: {change['counts']['broken']}."]
    follow = [f"Run `hyperagents accept {summary['run_id']}`, or merge {branch}."] if branch and not decision else []
    follow += [f"Add about {summary['more_tasks']} tasks."] if summary["more_tasks"] else []
    return [
        f"**Verdict: {summary['verdict']}.** {_text(summary['reasons'][0])}",
        _bullets(
            [
                f"{summary['spent']['proposals']} proposals. Scores are on {before['tasks']} {before['split']} tasks.",
                _spent(summary),
            ]
        ),
        _table(["Domain", "Baseline", "Best"], rows)
        + f"\n\nChange, with its 95% interval: {interval(summary['gain'])}" * bool(summary["gain"]),
        _bullets([*summary["reasons"], *_remarks(summary)])
        + f"\n\n{_fenced(change['patch'], 'diff')}" * bool(summary["gain"]),
        _bullets(findings) if summary["gain"] else "",
        _fenced(json.dumps({key: summary[key] for key in ("run_id", "verdict", "gain", "spent")}, indent=2), "json"),
        _bullets([*[_KNOWN] * (summary["verdict"] == "provisional"), *summary["warnings"]]),
        _bullets(follow),
    ]


def _remarks(result: Json) -> list[str]:
    return [
        f"Review, {', '.join(own['reviewers'])}{', blocking' * own['blocking']}: {own['problem']}"
        for own in result["review"]
    ]


def _spent(result: Json) -> str:
    cost = "an unknown cost" if (usd := result["spent"]["usd"]) is None else f"${usd:.2f}"
    return f"Run {result['run_id']} took {result['spent']['task_runs']} task runs, at {cost}."


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _text(text: str) -> str:
    """Unable to start a link, a tag or a table's next cell."""
    return re.sub(r"[\\*\[\]<|&~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text)), 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
