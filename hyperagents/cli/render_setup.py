"""A project before a run, as text for a person: its domains, its files, and what a run would take."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from hyperagents.api.results import CheckResult, ConfirmationPreview, DomainInfo, Forecast, SearchPreview
from hyperagents.cli.screen import LISTED, console, payers, plain, table, warnings
from hyperagents.spec.config import listed
from hyperagents.spec.options import Options
from hyperagents.spec.wording import caps
from hyperagents.util.text import count, dollars, duration, one_line, shortened

_ROLES = ("learn", "select", "sealed", "gates")
_SOURCES = {"measured": "earlier runs", "tokens": "a guess at token counts", "declared": "declared bounds"}


def plan(preview: SearchPreview, *, dry_run: bool) -> None:
    out = console(stderr=not dry_run)
    out.print(plain(f"Target: {', '.join(preview.targets)}"))
    for name, domain in preview.domains.items():
        tasks = ", ".join(f"{size} {role}" for role, size in domain if role in _ROLES and size)
        model = f"; model: {domain.model}" if domain.model else ""
        out.print(plain(f"Domain {name}: {tasks}{model}"))
    proposer = preview.proposer
    proposed_by = proposer.model or " ".join(listed(proposer.command)) or "no model"
    line = f"Proposer: {' or '.join([proposed_by, *proposer.other_models])} ({', '.join(proposer.operators)})"
    if proposer.self_improve:
        line += ", which rewrites its own instructions as it goes"
    elif proposer.has_mutator:
        line += ", with your mutator"
    out.print(plain(line))
    if preview.judge:
        out.print(plain(f"Judge: {preview.judge}"))
    payers(out, preview.billed)
    if preview.cli_runs:
        out.print(f"At most {preview.cli_runs} runs of Claude Code. Dollars are what they would cost at API prices.")
    generations = preview.options.generations
    size = "As many proposals as the cap allows" if generations is None else f"At most {count(generations, 'proposal')}"
    if preview.task_runs.most:
        size += f", and about {preview.task_runs.most} task runs"
    out.print(f"{size}{caps(preview.options)}. At least {preview.task_runs.verdict} runs are kept for the verdict.")
    _forecast(out, preview.estimate, preview.options)
    warnings(out, preview.warnings)
    checked = "" if preview.warnings else "Everything that can be checked for free is in order. "
    out.print(f"{checked}Nothing was run." if dry_run else "")


def confirmation(preview: ConfirmationPreview, *, dry_run: bool) -> None:
    out = console(stderr=not dry_run)
    done = f"has been tested on {count(preview.tasks_done, 'task')}" if preview.tasks_done else "starts a new test"
    out.print(f"The finalist of {preview.confirms} {done}. Tasks left: {preview.tasks_left}.")
    payers(out, preview.billed)
    price = f", or {dollars(preview.usd)}" if preview.usd else ""
    out.print(f"Up to about {count(preview.task_runs, 'task run')}{price}{caps(preview.options)}.")
    warnings(out, preview.warnings)
    out.print("Nothing was run." if dry_run else "")


def _forecast(out: Console, forecast: Forecast, options: Options) -> None:
    figures = []
    if forecast.usd is not None:
        figures.append(dollars(forecast.usd) + (" of known cost" if forecast.unpriced else ""))
    if forecast.seconds is not None:
        figures.append(f"{duration(forecast.seconds)} with {count(options.workers, 'worker')}")
    sources = dict.fromkeys(_SOURCES[rate.source] for rate in forecast.rates.values() if rate.usd)
    if figures:
        basis = f", from {' and '.join(sources)}" if sources else ""
        out.print(f"Estimate for {count(forecast.proposals, 'proposal')}: up to about {' and '.join(figures)}{basis}.")
    if forecast.seconds is None:
        out.print("The scripts have not been timed yet. After `hyperagents domain check`, time is estimated too.")
    if forecast.unpriced:
        most = options.max_unpriced_runs
        capped = f" Task runs that report none are capped at {most}." if most else ""
        out.print(plain(f"The cost of {' and '.join(forecast.unpriced)} is unknown.{capped}"))


def domains(listing: Sequence[DomainInfo]) -> None:
    rows = [
        [domain.name, domain.made_of, ", ".join(listed(domain.target)) or "any"]
        + [str(getattr(domain.tasks, role)) for role in _ROLES]
        for domain in listing
    ]
    table(console(), ["domain", "harness", "target", *_ROLES], rows)


def checks(result: CheckResult) -> None:
    out = console()
    for check in result.domains:
        state = ("broken", "bold red") if check.problems else ("ok", "bold green")
        if check.notes and not check.problems:
            state = ("ok, but read the notes", "bold yellow")
        out.print(Text.assemble(f"{check.domain}: ", state))
        if check.request:
            out.print(plain(f"  The first request:\n{_request_text(check.request)}"), soft_wrap=True)
        for task in check.tasks:
            out.print(plain(f"  {task.question_id}: scored {task.score:.2f} for: {one_line(task.output, 70)}"))
            if task.feedback and check.request:
                out.print(plain(f"    {one_line(task.feedback, 110)}"))
        for problem in check.problems:
            out.print(plain(f"  Problem: {problem}", "red"))
        for note in check.notes:
            out.print(plain(f"  Note: {note}"))
    if result.ok:
        out.print("Next: hyperagents evolve")


def _request_text(request: Mapping[str, Any]) -> str:
    """A line for each field and each turn, with long texts shortened. `--json` has them whole."""
    lines = []
    for name, value in request.items():
        for entry in value if name in ("messages", "tools") else [value]:
            lines.append(f"    {name}: {shortened(json.dumps(entry, ensure_ascii=False), 1200)}".replace("\n", " "))
    return "\n".join(lines)


def inspection(facts: Mapping[str, Any]) -> None:
    out = console()
    for key, value in facts.items():
        if key not in ("warnings", "handlers", "items") and value not in (None, []):
            text = ", ".join(value) if isinstance(value, list) else str(value)
            out.print(plain(f"{key}: {one_line(text, 200)}"))
    if facts.get("tools") == []:
        out.print("tools: none")
    if "handlers" in facts:
        rows = [
            [handler["event"], handler["matcher"] or "", handler["type"], one_line(str(handler.get("command", "")))]
            for handler in facts["handlers"]
        ]
        table(out, ["event", "matcher", "type", "command"], rows)
    if "items" in facts:
        rows = [
            [
                task["question_id"],
                one_line(str(task["input"]), 50),
                one_line(_wanted(task), 40),
                str(len(task["assertions"])),
            ]
            for task in facts["items"]
        ]
        table(out, [count(len(rows), "task"), "input", "expected", "assertions"], rows[:LISTED])
    warnings(out, facts["warnings"])


def _wanted(task: Mapping[str, Any]) -> str:
    if "route" in task:
        return f"routed to {task['route'] or 'nobody'}"
    if "should_trigger" in task:
        return "triggered" if task["should_trigger"] else "not triggered"
    return "" if task["expected"] is None else str(task["expected"])
