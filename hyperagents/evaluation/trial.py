"""One attempt at some tasks, on this machine or on a cluster's."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import Bench, Domain, Votable
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import Failure, Result
from hyperagents.spec.tasks import Task


def attempt(
    name: str, domain: Domain[Any], bench: Bench, tasks: Sequence[Task], given: Sequence[str] | None = None
) -> Result:
    """`given` has an output for each task, where they are only to be scored."""
    try:
        began = time.monotonic()
        outputs = (
            domain.given(bench, tasks, given) if given and isinstance(domain, Votable) else domain.produce(bench, tasks)
        )
        seconds, spent = bench.memo.once("work", lambda: (time.monotonic() - began, bench.metered.model_dump()))
        seconds, used = seconds / len(tasks), Cost(**spent)
        outcomes = domain.score(bench, tasks, outputs)
    except Unscored as error:
        return Result(cost=trial_cost(bench, len(tasks)), failure=failure_of(error))
    unread = f"{name}: the harness never opened --agent-path, so it may be testing some other prompt"
    warnings, cost = [unread] * (bench.opened_target is False), trial_cost(bench, len(tasks))
    warnings += dict.fromkeys(warning for meter in bench.meters for warning in meter.warnings)
    if given:
        cost = cost.model_copy(update={"task_runs": 0, "unpriced": 0})
    elif bench.is_timed:
        tokens = {"tokens": (used.input_tokens + used.output_tokens) / len(tasks)} if used.input_tokens else {}
        outcomes = {
            key: run.model_copy(update={"seconds": run.seconds or round(seconds, 4), "measures": tokens | run.measures})
            for key, run in outcomes.items()
        }
    if bench.judges and not cost.unpriced:  # what a task costs its owner does not include our judges
        outcomes = {
            key: run.model_copy(update={"cost_usd": used.usual_usd / len(tasks)}) for key, run in outcomes.items()
        }
    return Result(cost=cost, outcomes=outcomes, warnings=warnings)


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
