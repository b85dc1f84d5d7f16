"""One attempt at some tasks, on this machine or on a cluster's."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import Domain, TrialContext, Votable
from hyperagents.evaluation.script import ScriptDomain
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import Failure, JobResult
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task


def attempt(
    name: str, domain: Domain[Any], context: TrialContext, tasks: Sequence[Task], given: Sequence[str] | None = None
) -> JobResult:
    """Produce outputs for the tasks and score them. The result has the cost, even if there is no score.

    `given` has an output for each task, where they are only to be scored.
    """
    try:
        began = time.monotonic()
        if given and isinstance(domain, Votable):
            outputs = domain.given(context, tasks, given)
        else:
            outputs = domain.produce(context, tasks)
        seconds, spent = context.memo.once("work", lambda: (time.monotonic() - began, context.metered.model_dump()))
        work_cost = Cost(**spent)
        outcomes = domain.score(context, tasks, outputs)
    except Unscored as error:
        return JobResult(cost=trial_cost(context, len(tasks)), failure=failure_of(error))
    cost = trial_cost(context, len(tasks))
    warnings = list(dict.fromkeys(context.warnings))
    if context.opened_target is False:
        unread = (
            "the harness never opened --agent-path" if isinstance(domain, ScriptDomain) else "nothing read the target"
        )
        warnings.append(f"{name}: {unread}, so it may be testing some other prompt")
    warnings += dict.fromkeys(warning for meter in context.meters for warning in meter.warnings)
    if given:
        cost = cost.model_copy(update={"task_runs": 0, "unpriced": 0})
    elif context.is_timed:
        outcomes = {key: _timed(outcome, seconds, work_cost, len(tasks)) for key, outcome in outcomes.items()}
    if context.judges and not cost.unpriced:  # what a task costs its owner does not include our judges
        task_usd = work_cost.usual_usd / len(tasks)
        outcomes = {key: outcome.model_copy(update={"cost_usd": task_usd}) for key, outcome in outcomes.items()}
    return JobResult(cost=cost, outcomes=outcomes, warnings=warnings)


def _timed(outcome: Outcome, seconds: float, work_cost: Cost, tasks: int) -> Outcome:
    """The outcome with an even share of the trial's time and tokens, unless it has its own."""
    measures = {}
    if work_cost.input_tokens:
        measures["tokens"] = (work_cost.input_tokens + work_cost.output_tokens) / tasks
    task_seconds = outcome.seconds or round(seconds / tasks, 4)
    return outcome.model_copy(update={"seconds": task_seconds, "measures": measures | outcome.measures})


def trial_cost(context: TrialContext, tasks: int) -> Cost:
    """What a trial of this many tasks has cost so far.

    A script behind the gateway may report the same dollars that the meter saw, so the two are not added.
    """
    tasks = context.runs or tasks
    metered = context.metered
    task_meters = [meter for meter in (context.meter, *context.hired) if meter]
    if task_meters and all(meter.priced for meter in task_meters):
        unpriced = 0
    elif context.reported_usd is None:
        unpriced = tasks
    else:
        unpriced = context.unreported
    reported = context.reported_usd or 0.0
    usd = max(metered.usd, reported + metered.assumed_usd) if task_meters else metered.usd + reported
    return metered.model_copy(update={"usd": usd, "task_runs": tasks, "unpriced": unpriced})


def failure_of(error: Unscored) -> Failure:
    """The error as the journal records it."""
    return Failure(kind=error.kind, message=str(error))
