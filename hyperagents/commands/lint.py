"""Faults in a benchmark that show without running it. `doctor` reports them, and `evolve` warns of them."""

from __future__ import annotations

from hyperagents.commands.results.checks import Finding
from hyperagents.engine.context import RunContext
from hyperagents.evaluation import splits
from hyperagents.evaluation.oracles import stale
from hyperagents.spec.tasks import GROWN_FROM, origin_of, task_input

NAMED = 3


def lint(context: RunContext) -> list[Finding]:
    return [] if context.functions else [*_stale(context), *_leaks(context), *_orphans(context)]


def _stale(context: RunContext) -> list[Finding]:
    findings = []
    for name, domain_splits in context.splits.items():
        outdated = [
            f"task {task.id}: {reasons[0]}"
            for task in domain_splits.by_key.values()
            if (reasons := stale(task.data, context.store.repo, context.traits[name].runs_agent))
        ]
        if outdated:
            message = f"{name}: what some tasks expect is out of date: {_some(outdated)}."
            findings.append(Finding(check="stale_oracle", message=message))
    return findings


def _leaks(context: RunContext) -> list[Finding]:
    """The splits have already put each such pair on one side, so the cost is a smaller sealed set."""
    tested: dict[str, str] = {}  # by cluster, its first task that the user meant to be sealed
    seen: dict[str, str] = {}  # and its first that was meant for the search
    for name, domain_splits in context.splits.items():
        clusters = {task.input: task.cluster for task in domain_splits.by_key.values()}
        for data, role in splits.load(context.store.root, context.config.domains[name]).tasks:
            if role and (cluster := clusters.get(task_input(data))):
                side = tested if role == "sealed" else seen
                side.setdefault(cluster, f"{name} {data['question_id']}")
    pairs = [f"{tested[cluster]} is like {task}" for cluster, task in seen.items() if cluster in tested]
    if not pairs:
        return []
    message = f"Some test tasks are repeated in a split that the search sees, so they are not sealed: {_some(pairs)}."
    return [Finding(check="leak", message=message)]


def _orphans(context: RunContext) -> list[Finding]:
    tasks = [task for domain_splits in context.splits.values() for task in domain_splits.by_key.values()]
    grown = [task for task in tasks if GROWN_FROM in task.data]
    origins = {origin_of(task.data) for task in tasks} if grown else set()
    lost = [task.id for task in grown if str(task.data[GROWN_FROM]) not in origins]
    if not lost:
        return []
    message = f"Some tasks were grown from one that has changed or gone, so they may be split from it: {_some(lost)}."
    return [Finding(check="leak", message=message)]


def _some(items: list[str]) -> str:
    named = "; ".join(items[:NAMED])
    return f"{named}; and {len(items) - NAMED} more" if len(items) > NAMED else named
