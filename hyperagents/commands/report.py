"""`report`: a run as a dated Markdown record that someone who was not there can act on."""

from __future__ import annotations

import functools
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import jinja2

from hyperagents.commands.diff import diff_of
from hyperagents.commands.results.previews import Skipped
from hyperagents.commands.results.runs import ComparisonSummary
from hyperagents.commands.review import Review
from hyperagents.commands.summaries import comparison_summary, search_summary
from hyperagents.comparing.benchmark import TaskRun, task_runs
from hyperagents.errors import InputError
from hyperagents.evaluation.tracker import TrialTracker
from hyperagents.spec.cost import Spent
from hyperagents.spec.events import RESUMABLE
from hyperagents.spec.figures import CellFigures
from hyperagents.spec.wording import interval, regression, saving, spend
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.util.text import escape_controls

RUNS_SHOWN = 60


class _Verbatim(str):
    """Markdown that is already safe."""


def markdown_report(store: ProjectStore, run: RunFolder, state: RunState) -> tuple[str, str]:
    """Its file name and its text."""
    if state.status != "finished" or state.started.command not in RESUMABLE:
        raise InputError(f"the run {run.id} is not a finished run of `evolve` or `compare`")
    review = Review(store, run, state)
    if state.compared:
        name = "comparison"
        values = _comparison_values(review)
    else:
        name = "evolution"
        diff = diff_of(review, review.entry(), opens=False)
        values = {"run": search_summary(state), "diff": diff, "decision": review.decision}
    text = _templates().get_template(f"{name}.md").render(date=state.started.date, **values)
    return f"{state.started.date}-{name}.md", escape_controls(text)


def pull_request_body(review: Review) -> str:
    """The evidence alone: GitHub shows the diff. No sealed task is in it."""
    diff = diff_of(review, review.entry(), opens=False)
    return _for_github("pull_request.md", run=search_summary(review.state), diff=diff)


def ci_summary(runs: Sequence[ComparisonSummary], skipped: Sequence[Skipped], spent: Spent) -> str:
    return _for_github("summary.md", runs=runs, skipped=skipped, spent=spent)


def _for_github(template: str, **values: object) -> str:
    """There, `@name` would notify someone, `fixes #1` would close an issue, and a bare address would be a link."""
    text = escape_controls(_templates().get_template(template).render(**values))
    return re.sub(
        r"(?i)(@|#(?=\d)|GH-(?=\d)|:(?=//)|\bwww(?=\.))", "\\1\u2060", text
    )  # a word joiner, which has no width


def _comparison_values(review: Review) -> dict[str, object]:
    matrix = review.state.started.matrix
    assert matrix
    tracker = TrialTracker({}, ["compare"])
    for event in review.run.journal.read():
        tracker.tell(event)
    runs = task_runs(matrix, review.context.splits, tracker)
    summary = comparison_summary(review.state)
    sample = runs[:: math.ceil(len(runs) / RUNS_SHOWN) or 1]
    return {
        "run": summary,
        "runs": len(runs),
        "tasks": len({(run.domain, run.question_id) for run in runs}),
        "leads": _leads(summary.cells, runs),
        "breakdowns": {
            key: list(dict.fromkeys(name for cell in summary.cells for name in getattr(cell, key)))
            for key in ("domains", "kinds")
        },
        "top": max((cell.fitness for cell in summary.cells if cell.fitness is not None), default=1),
        "sample": [json.dumps(run.model_dump(), ensure_ascii=False) for run in sample],
    }


def _leads(cells: Sequence[CellFigures], runs: Sequence[TaskRun]) -> dict[str, Counter[str]]:
    """For each rival, on how many tasks it does better than the incumbent, worse, and the same."""
    totals: dict[str, dict[tuple[str, str], float]] = {cell.name: defaultdict(float) for cell in cells}
    for run in runs:
        totals[run.configuration][run.domain, run.question_id] += run.score
    incumbent = totals[cells[0].name]
    leads = {}
    for cell in cells[1:]:
        if cell.gain:
            changes = [
                round(score - incumbent[task], 9) for task, score in totals[cell.name].items() if task in incumbent
            ]
            better = sum(change > 0 for change in changes)
            leads[cell.name] = Counter(
                better=better, same=changes.count(0), worse=len(changes) - better - changes.count(0)
            )
    return leads


def _escaped(value: object) -> str:
    """Unable to start a link, a tag or a table's next cell."""
    if isinstance(value, _Verbatim):
        return value
    return re.sub(r"[\\*\[\]<|&~`]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(str(value).split()))


def _fenced(text: str, language: str) -> _Verbatim:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return _Verbatim(f"{fence}{language}\n{text.rstrip()}\n{fence}")


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hyperagents.commands"),
        finalize=_escaped,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {
        "fenced": _fenced,
        "interval": interval,
        "regression": regression,
        "saving": saving,
        "spend": spend,
        "number": lambda value, form: "" if value is None else format(value, form),
        "json": lambda value: json.dumps(value, indent=2),
    }
    return templates
