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
from hyperagents.verdict.size import can_stop_early, reserved_runs, verdict_runs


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
    baseline = sizes.select + GATE_RUNS * gates
    verdict = sum(least_verdict(context, options).values())
    least_runs = baseline + search.proposal_runs
    if strategy.fills_cap:  # and so fits itself to a small one too
        least_runs = GATE_RUNS * gates + sum(strategy.least_runs(len(part.select)) for part in context.splits.values())
    if cap is not None and cap < least_runs + verdict:
        raise InputError(
            f"--max-task-runs {cap} is too small to search. The minimum is {least_runs + verdict}: {least_runs} for "
            f"the baseline and one proposal, and {verdict} for the verdict."
        )
    most = cap
    if options.generations is not None:
        whole_verdict = sum(verdict_runs(context.splits).values())
        most = baseline + search.proposal_runs * options.generations + search.closing_runs + whole_verdict
        most = min(most, cap or most)
    return Estimate(
        baseline=baseline,
        proposal=search.proposal_runs,
        verdict=verdict,
        most=most,
        least=least_runs + verdict,
        evaluates_whole_proposals=strategy.evaluates_whole_proposals,
    )


def least_verdict(context: RunContext, options: Options) -> dict[str, int]:
    """By domain, the task runs that are kept back for the verdict under the smallest cap."""
    if can_stop_early(context.splits, options.goal):
        return reserved_runs(context.splits, capped_runs=0)
    return verdict_runs(context.splits)


def least_search(context: RunContext, options: Options) -> dict[str, int]:
    """By role: the baseline, one proposal with its evaluation, and the verdict."""
    strategy = STRATEGIES.get(options.strategy)
    reserve = least_verdict(context, options)
    runs = {name: strategy.least_runs(len(splits.select)) + reserve[name] for name, splits in context.splits.items()}
    return runs | {PROPOSER: 1}


def review_usd(context: RunContext) -> float:
    """What to keep back for the review team: three calls each, at their longest."""
    usage = {
        "input_tokens": 3 * (context.snapshot.baseline.chars + 4000),
        "output_tokens": 3 * context.config.judge.max_tokens,
    }
    return sum(context.pricing(reviewer).of(usage) for reviewer in context.config.reviewers)
