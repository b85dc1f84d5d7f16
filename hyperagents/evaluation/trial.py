"""One attempt at some tasks, on this machine or on a cluster's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import Bench, Domain
from hyperagents.records import Cost, Failure, Result, Task


def attempt(name: str, domain: Domain[Any], bench: Bench, tasks: Sequence[Task]) -> Result:
    try:
        outcomes = domain.score(bench, tasks, domain.produce(bench, tasks))
    except Unscored as error:
        return Result(cost=trial_cost(bench, len(tasks)), failure=failure_of(error))
    unread = f"{name}: the harness never opened --agent-path, so it may be testing some other prompt"
    warnings = [unread] * (bench.opened_target is False)
    return Result(cost=trial_cost(bench, len(tasks)), outcomes=outcomes, warnings=warnings)


def trial_cost(bench: Bench, tasks: int) -> Cost:
    """A script behind the gateway may report the same dollars that the meter saw, so the two are not added."""
    tasks = bench.runs or tasks
    metered = bench.metered
    unpriced = (
        0
        if bench.meter and all(own.priced for own in (bench.meter, *bench.hired))
        else tasks
        if bench.reported_usd is None
        else bench.unreported
    )
    usd = max(metered.usd, (bench.reported_usd or 0.0) + metered.assumed_usd)
    return metered.model_copy(update={"usd": usd, "task_runs": tasks, "unpriced": unpriced})


def failure_of(error: Unscored) -> Failure:
    return Failure(kind=error.kind, message=str(error))
