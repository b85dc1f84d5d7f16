"""How many task runs a search may take, worked out before anything is spent."""

from __future__ import annotations

from hyperagents.engine.budget import PROPOSER
from hyperagents.engine.context import RunContext
from hyperagents.errors import InputError
from hyperagents.search.kind import SplitSizes
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.estimate import Estimate
from hyperagents.spec.options import Options
from hyperagents.verdict.gates import GATE_RUNS


def split_sizes(context: RunContext) -> SplitSizes:
    select = learn_only = 0
    for splits in context.splits.values():
        select += len(splits.select)
        learn_only += len({task.key for task in splits.learn} - {task.key for task in splits.select})
    return SplitSizes(select, learn_only)


def estimate_runs(context: RunContext, options: Options) -> Estimate:
    """Raises `InputError` where there could be no search."""
    sizes = split_sizes(context)
    if not sizes.select:
        raise InputError("every task is a must_pass gate, so there is no fitness to improve. Add other tasks.")
    strategy = STRATEGIES.get(options.strategy)
    search = strategy.estimate(options, sizes)
    gates = sum(len(splits.gates) for splits in context.splits.values())
    cap = options.max_task_runs
    estimate = Estimate(
        baseline=sizes.select + GATE_RUNS * gates,
        proposal=search.proposal_runs,
        verdict=sum(context.verdict_reserve.values()),
        most=cap,
        evaluates_whole_proposals=strategy.evaluates_whole_proposals,
    )
    if cap is not None and cap < estimate.least:
        raise InputError(
            f"--max-task-runs {cap} is too small to search. The minimum is {estimate.least}: {estimate.baseline} for "
            f"the baseline, {estimate.proposal} for one proposal and {estimate.verdict} for the verdict."
        )
    if options.generations is None:
        return estimate
    most = estimate.baseline + estimate.proposal * options.generations + search.closing_runs + estimate.verdict
    return estimate.model_copy(update={"most": min(most, cap or most)})


def least_search(context: RunContext) -> dict[str, int]:
    """By role: the baseline, one proposal with its full evaluation, and the verdict."""
    reserve = context.verdict_reserve
    return {name: 2 * len(splits.select) + reserve[name] for name, splits in context.splits.items()} | {PROPOSER: 1}


def review_usd(context: RunContext) -> float:
    """What to keep back for the review team: three calls each, at their longest."""
    usage = {
        "input_tokens": 3 * (context.snapshot.baseline.chars + 4000),
        "output_tokens": 3 * context.config.judge.max_tokens,
    }
    return sum(context.pricing(reviewer).of(usage) for reviewer in context.config.reviewers)
