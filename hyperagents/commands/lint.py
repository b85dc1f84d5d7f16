"""Faults in a benchmark that show without running it. `doctor` reports them, and `evolve` warns of them."""

from __future__ import annotations

from collections import defaultdict

from hyperagents.commands.results.checks import Finding
from hyperagents.engine.context import RunContext
from hyperagents.evaluation import splits
from hyperagents.evaluation.oracles import stale
from hyperagents.spec.tasks import GROWN_FROM, origin_of, task_input

NAMED = 3


def lint(context: RunContext) -> list[Finding]:
    return [] if context.functions else [*_stale(context), *_leaks(context), *_orphans(context)]


def _stale(context: RunContext) -> list[Finding]:
    found = []
    for name, own in context.splits.items():
        about = context.traits[name].runs_agent
        old = [
            f"task {task.id}: {why}"
            for task in own.by_key.values()
            for why in stale(task.data, context.store.repo, about)[:1]
        ]
        if old:
            found.append(
                Finding(check="stale_oracle", message=f"{name}: what some tasks expect is out of date: {_some(old)}.")
            )
    return found


def _leaks(context: RunContext) -> list[Finding]:
    """The splits have already put each such pair on one side, so the cost is a smaller sealed set."""
    sides: dict[str, dict[bool, str]] = defaultdict(dict)
    for name, own in context.splits.items():
        clusters = {task.input: task.cluster for task in own.by_key.values()}
        for data, role in splits.load(context.store.root, context.config.domains[name]).tasks:
            if role and (cluster := clusters.get(task_input(data))):
                sides[cluster].setdefault(role == "sealed", f"{name} {data['question_id']}")
    pairs = [f"{own[True]} is like {own[False]}" for own in sides.values() if len(own) == 2]
    message = f"Some test tasks are repeated in a split that the search sees, so they are not sealed: {_some(pairs)}."
    return [Finding(check="leak", message=message)] * bool(pairs)


def _orphans(context: RunContext) -> list[Finding]:
    tasks = [task for own in context.splits.values() for task in own.by_key.values()]
    grown = [task for task in tasks if GROWN_FROM in task.data]
    origins = {origin_of(task.data) for task in tasks} if grown else set()
    lost = [task.id for task in grown if str(task.data[GROWN_FROM]) not in origins]
    message = f"Some tasks were grown from one that has changed or gone, so they may be split from it: {_some(lost)}."
    return [Finding(check="leak", message=message)] * bool(lost)


def _some(items: list[str]) -> str:
    return "; ".join(items[:NAMED]) + f"; and {len(items) - NAMED} more" * (len(items) > NAMED)
