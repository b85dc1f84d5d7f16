"""One attempt at some tasks, on this machine or on a cluster's."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import Domain, TrialContext, Votable
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import Failure, JobResult
from hyperagents.spec.tasks import Task


def attempt(
    name: str, domain: Domain[Any], context: TrialContext, tasks: Sequence[Task], given: Sequence[str] | None = None
) -> JobResult:
    """`given` has an output for each task, where they are only to be scored."""
    try:
        began = time.monotonic()
        outputs = (
            domain.given(context, tasks, given)
            if given and isinstance(domain, Votable)
            else domain.produce(context, tasks)
        )
        seconds, spent = context.memo.once("work", lambda: (time.monotonic() - began, context.metered.model_dump()))
        seconds = seconds / len(tasks)
        used = Cost(**spent)
        outcomes = domain.score(context, tasks, outputs)
    except Unscored as error:
        return JobResult(cost=trial_cost(context, len(tasks)), failure=failure_of(error))
    unread = f"{name}: the harness never opened --agent-path, so it may be testing some other prompt"
    warnings = [unread] * (context.opened_target is False)
    cost = trial_cost(context, len(tasks))
    warnings += dict.fromkeys(warning for meter in context.meters for warning in meter.warnings)
    if given:
        cost = cost.model_copy(update={"task_runs": 0, "unpriced": 0})
    elif context.is_timed:
        tokens = {"tokens": (used.input_tokens + used.output_tokens) / len(tasks)} if used.input_tokens else {}
        outcomes = {
            key: run.model_copy(update={"seconds": run.seconds or round(seconds, 4), "measures": tokens | run.measures})
            for key, run in outcomes.items()
        }
    if context.judges and not cost.unpriced:  # what a task costs its owner does not include our judges
        outcomes = {
            key: run.model_copy(update={"cost_usd": used.usual_usd / len(tasks)}) for key, run in outcomes.items()
        }
    return JobResult(cost=cost, outcomes=outcomes, warnings=warnings)


def trial_cost(context: TrialContext, tasks: int) -> Cost:
    """A script behind the gateway may report the same dollars that the meter saw, so the two are not added."""
    tasks = context.runs or tasks
    metered = context.metered
    unpriced = (
        0
        if context.meter and all(own.priced for own in (context.meter, *context.hired))
        else tasks
        if context.reported_usd is None
        else context.unreported
    )
    usd = max(metered.usd, (context.reported_usd or 0.0) + metered.assumed_usd)
    return metered.model_copy(update={"usd": usd, "task_runs": tasks, "unpriced": unpriced})


def failure_of(error: Unscored) -> Failure:
    return Failure(kind=error.kind, message=str(error))
