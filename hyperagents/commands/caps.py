"""A run's options, with the caps and defaults that the user left out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from hyperagents.engine.budget import DEFAULT_CAP_USD, PROPOSER
from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import estimate_runs, least_search
from hyperagents.engine.preparing import require_sandboxes
from hyperagents.engine.resources import check_cluster
from hyperagents.engine.roles import cost_bounds, models_by_role, unpriced_roles
from hyperagents.errors import InputError
from hyperagents.models.catalog import runs_one_at_a_time
from hyperagents.models.function import FUNCTION_MODEL
from hyperagents.search.registry import STRATEGIES, with_strategy
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.spec.options import DEFAULT_GENERATIONS, Options

LOGIN_WORKERS = 2  # a subscription's allowance can go in minutes
LOGIN_RUNS = 300


def options_from(given: Mapping[str, Any]) -> Options:
    try:
        return with_strategy(Options.model_validate(given))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}: {problem['msg']}") from None


def with_cap(context: RunContext, options: Options) -> Options:
    """What costs money is never used without a cap, and a cap is never taken that could not be kept."""
    require_sandboxes(context, options)
    bounds = cost_bounds(context)
    is_paid = any(bounds.values()) or _picks_models(context)
    for role, choice in models_by_role(context).items():
        pricing = context.pricing(choice)
        is_paid = is_paid or (pricing.known and not pricing.free)
        if not pricing.known and role not in bounds and options.max_cost_usd is not None:
            raise InputError(_price_is_unknown(choice.model or "", is_library=bool(context.functions)))
    changes: dict[str, object] = {"workers": _workers(context, options)}
    is_capped = options.max_cost_usd is not None or options.max_task_runs is not None
    if options.generations is None and not (is_capped and STRATEGIES.get(options.strategy).fills_cap):
        changes["generations"] = DEFAULT_GENERATIONS
    if is_paid and options.max_cost_usd is None:
        changes["max_cost_usd"] = DEFAULT_CAP_USD
    return options.model_copy(update=changes)


def _price_is_unknown(model: str, *, is_library: bool) -> str:
    prices = f'{{"{model}": {{"input": 1.0, "output": 5.0}}}}'
    if model == FUNCTION_MODEL:
        return "what a function costs is unknown, so max_cost_usd could not be kept. Give max_proposal_cost_usd too."
    if is_library:
        return (
            f"the price of {model} is unknown, so max_cost_usd could not be kept. Give prices={prices}, in dollars per "
            "million tokens, or use max_task_runs."
        )
    return (
        f'the price of {model} is unknown, so --max-cost could not be kept. Add "prices": {prices} to {CONFIG_PATH}, '
        "in dollars per million tokens, or use --max-task-runs."
    )


def with_search_caps(context: RunContext, options: Options) -> Options:
    """As `with_cap`. Task runs whose cost nobody reports are capped too, at twice what the search should take."""
    if _uses_login(context):
        options = _with_login_caps(context, options)
    options = with_cap(context, options)
    may_be_unpriced = set(unpriced_roles(context)) - {PROPOSER} or _picks_models(context)
    if options.max_task_runs is not None or not may_be_unpriced:
        return options
    usual = estimate_runs(context, with_usual_generations(options))
    learn = sum(len(splits.learn) for splits in context.splits.values())
    return options.model_copy(update={"max_unpriced_runs": 2 * (usual.most or 0) + learn})


def with_usual_generations(options: Options) -> Options:
    if options.generations is not None:
        return options
    return options.model_copy(update={"generations": DEFAULT_GENERATIONS})


def login_runs(context: RunContext, options: Options) -> int | None:
    """The most runs of Claude Code that a login would pay for, apart from repeats of failed ones."""
    if not _uses_login(context) or options.max_task_runs is None:
        return None
    runs = _login_runs_a_task(context) * options.max_task_runs
    if context.config.proposer.by_login:
        runs += options.generations or 0
    return runs


def _workers(context: RunContext, options: Options) -> int:
    """Unless the user says otherwise, a run keeps a whole cluster busy."""
    threads = check_cluster(context, options) if options.cluster else None
    if "workers" in options.model_fields_set:
        return options.workers
    if threads is not None:
        return threads + 1
    if _uses_login(context):
        return LOGIN_WORKERS
    roles = models_by_role(context)
    if context.splits.keys() <= roles.keys() and all(map(runs_one_at_a_time, roles.values())):
        return 1
    return options.workers


def _picks_models(context: RunContext) -> bool:
    return any(traits.picks_models for traits in context.traits.values())


def _uses_login(context: RunContext) -> bool:
    return any(choice.by_login for choice in models_by_role(context).values())


def _login_runs_a_task(context: RunContext) -> int:
    judge = context.config.judge
    most = 0
    for name, domain in context.config.domains.items():
        runs = 1 if domain.by_login else 0
        if judge.by_login and context.traits[name].has_judges:
            runs += judge.count or 1
        most = max(most, runs)
    return most


def _with_login_caps(context: RunContext, options: Options) -> Options:
    options = with_usual_generations(options)
    runs_a_task = _login_runs_a_task(context)
    if options.max_task_runs is not None or not runs_a_task:
        return options
    least = sum(least_search(context, options).values())
    cap = max((LOGIN_RUNS - DEFAULT_GENERATIONS) // runs_a_task, least * 3 // 2)
    return options.model_copy(update={"max_task_runs": cap})
