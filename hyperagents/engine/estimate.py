"""How much a run may take, worked out before anything is spent."""

from __future__ import annotations

from dataclasses import dataclass

from hyperagents.engine.budget import PROPOSER
from hyperagents.engine.context import RunContext
from hyperagents.errors import InputError
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.models.catalog import runs_one_at_a_time
from hyperagents.search.generational import LEARN_SAMPLE
from hyperagents.search.pooled.progress import CLOSING_EVALUATIONS
from hyperagents.spec.config import CONFIG_PATH, FREE_OPERATORS
from hyperagents.spec.options import DEFAULT_GENERATIONS, Options
from hyperagents.verdict.gates import GATE_RUNS
from hyperagents.verdict.plan import KNOWN_RUNS, verdict_runs
from hyperagents.verdict.stats import Sample, more_tasks_for_no_worse

DEFAULT_CAP_USD = 10.0
LOGIN_WORKERS, LOGIN_RUNS = 2, 300  # a subscription's allowance can go in minutes


def with_cap(context: RunContext, options: Options) -> Options:
    """What costs money is never used without a cap, and a cap is never taken that could not be kept."""
    context.require_sandbox(options)
    if _uses_login(context) and "workers" not in options.model_fields_set:
        options = options.model_copy(update={"workers": LOGIN_WORKERS})
    roles = context.models
    is_serial = context.splits.keys() <= roles.keys() and all(map(runs_one_at_a_time, roles.values()))
    if is_serial and "workers" not in options.model_fields_set:
        options = options.model_copy(update={"workers": 1})
    pricings = {role: context.pricing(choice) for role, choice in context.models.items()}
    unknown = [
        context.models[role].model
        for role, pricing in pricings.items()
        if not (pricing.known or role in context.bounds)
    ]
    if unknown and options.max_cost_usd is not None:
        raise InputError(
            f'the price of {unknown[0]} is unknown, so --max-cost could not be kept. Add "prices": '
            f'{{"{unknown[0]}": {{"input": 1.0, "output": 5.0}}}} to {CONFIG_PATH}, in dollars per million tokens, '
            "or use --max-task-runs."
        )
    capped = options.max_cost_usd is not None or options.max_task_runs is not None
    if options.generations is None and not (capped and options.strategy == "pooled"):
        options = options.model_copy(update={"generations": DEFAULT_GENERATIONS})
    paid = any(context.bounds.values()) or any(pricing.known and not pricing.free for pricing in pricings.values())
    return (
        options.model_copy(update={"max_cost_usd": DEFAULT_CAP_USD})
        if paid and options.max_cost_usd is None
        else options
    )


def cli_runs(context: RunContext, options: Options) -> int | None:
    """The most runs of Claude Code that a login would pay for, apart from repeats of failed ones."""
    if not _uses_login(context) or options.max_task_runs is None:
        return None
    proposals = context.config.proposer.by_login * (options.generations or 0)
    return _cli_runs_a_task(context) * options.max_task_runs + proposals


def _cli_runs_a_task(context: RunContext) -> int:
    judge = context.config.judge
    judges = (judge.count or 1) * judge.by_login
    return max(own.by_login + judges * own.has_judges for own in context.config.domains.values())


def _uses_login(context: RunContext) -> bool:
    return any(choice.by_login for choice in context.models.values())


def _for_a_login(context: RunContext, options: Options) -> Options:
    usual = {"generations": DEFAULT_GENERATIONS}
    if each := _cli_runs_a_task(context):
        least = sum(least_search(context).values())
        usual["max_task_runs"] = max((LOGIN_RUNS - DEFAULT_GENERATIONS) // each, least * 3 // 2)
    return options.model_copy(update={key: usual[key] for key in usual if getattr(options, key) is None})


def for_search(context: RunContext, options: Options) -> Options:
    """As `with_cap`. Task runs whose cost nobody reports are capped too, at twice what the search should take."""
    options = with_cap(context, _for_a_login(context, options) if _uses_login(context) else options)
    if options.max_task_runs is not None or not set(unpriced_roles(context)) - {PROPOSER}:
        return options
    generations = DEFAULT_GENERATIONS if options.generations is None else options.generations
    usual = Estimate.of(context, options.model_copy(update={"generations": generations}))
    learn = sum(len(own.learn) for own in context.splits.values())
    return options.model_copy(update={"max_unpriced_runs": 2 * (usual.most or 0) + learn})


def unpriced_roles(context: RunContext) -> list[str]:
    """Those whose cost will be unknown unless they report it."""
    priced = {*context.bounds, *(role for role, choice in context.models.items() if context.pricing(choice).known)}
    spends = set(context.config.proposer.operators or []).difference(FREE_OPERATORS)
    return [role for role in (*context.config.domains, *[PROPOSER] * bool(spends)) if role not in priced]


def review_usd(context: RunContext) -> float:
    """What to keep back for the review team: three calls each, at their longest."""
    usage = {
        "input_tokens": 3 * (context.snapshot.baseline.chars + 4000),
        "output_tokens": 3 * context.config.judge.max_tokens,
    }
    return sum(context.pricing(own).of(usage) for own in context.config.reviewers)


def least_search(context: RunContext) -> dict[str, int]:
    """By role: the baseline, one proposal with its full evaluation, and the verdict."""
    verdict = verdict_runs(context.splits)
    return {name: 2 * len(own.select) + verdict[name] for name, own in context.splits.items()} | {PROPOSER: 1}


@dataclass(frozen=True)
class Estimate:
    """In task runs."""

    baseline: int
    proposal: int  # one that goes on to a full evaluation
    verdict: int
    most: int | None  # none where only a cap in dollars bounds it

    @classmethod
    def of(cls, context: RunContext, options: Options) -> Estimate:
        splits = context.splits.values()
        select = sum(len(own.select) for own in splits)
        if not select:
            raise InputError("every task is a must_pass gate, so there is no fitness to improve. Add other tasks.")
        learn = sum(len({task.key for task in own.learn} - {task.key for task in own.select}) for own in splits)
        baseline = select + GATE_RUNS * sum(len(own.gates) for own in splits)
        proposal, verdict = select + min(learn, LEARN_SAMPLE), sum(verdict_runs(context.splits).values())
        least = baseline + proposal + verdict
        if options.max_task_runs is not None and options.max_task_runs < least:
            raise InputError(
                f"--max-task-runs {options.max_task_runs} is too small to search. The minimum is {least}: {baseline} "
                f"for the baseline, {proposal} for one proposal and {verdict} for the verdict."
            )
        if options.generations is None:
            return cls(baseline, proposal, verdict, options.max_task_runs)
        most = baseline + proposal * options.generations + verdict
        most += CLOSING_EVALUATIONS * select * (options.strategy == "pooled")
        return cls(baseline, proposal, verdict, min(most, options.max_task_runs or most))


def warnings_for(context: RunContext, options: Options) -> list[str]:
    """What the verdict will be unable to show, whatever the search finds."""
    warnings, bar = [], context.config.bar
    if unsealed := [name for name, own in context.splits.items() if own.select and not own.sealed]:
        warnings.append(
            f"{', '.join(unsealed)}: fewer than {MIN_SEALED} tasks could be sealed, so none are. "
            "A gain there can be no more than provisional."
        )
    if options.goal == "cheaper":
        ties = [
            Sample(name, task.cluster, runs, runs, known=not own.sealed)
            for name, own in context.splits.items()
            for runs in [[1.0] * (1 if own.sealed else KNOWN_RUNS)]
            for task in own.deciding
        ]
        if more := more_tasks_for_no_worse(ties, bar.min_gain, bar.alpha):
            warnings.append(
                f"Even equal scores on all {len(ties)} of the verdict's tasks could not prove a prompt no worse. "
                f"That takes about {more} more of them, or a larger min_gain."
            )
    return warnings
