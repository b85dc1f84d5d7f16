"""What a run is likely to take in dollars and time, from the best that is known before it starts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean

from hyperagents.commands.caps import with_usual_generations
from hyperagents.commands.results.previews import Forecast, Rate
from hyperagents.engine.budget import PROPOSER
from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import estimate_runs, least_search, least_verdict, split_sizes
from hyperagents.engine.rates import config_of_role, rate_key
from hyperagents.engine.roles import cost_bounds, unpriced_roles
from hyperagents.errors import InputError
from hyperagents.models.names import thinks
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.coding import turns_of
from hyperagents.spec.config import ModelChoice
from hyperagents.spec.options import Options
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.util.text import count

USEFUL_PROPOSALS = 3
CHARS_A_TOKEN = 4
FIRST_TOKEN_SECONDS = 1.0
TOKENS_A_SECOND = 50
PROPOSAL_TOKENS = 1500
INSTRUCTION_TOKENS = 800
EXAMPLES = 8  # shown to a proposer
AGENT_REQUESTS = 5  # for one task
CODING_REQUESTS = 20  # for one with tests to pass
AGENT_TOKENS = 5000  # for each request
AGENT_REPLY_TOKENS = 300
THINKING_TOKENS = {"low": 200, "medium": 500, None: 500, "high": 1000, "xhigh": 2000, "max": 4000}  # guesses
JUDGE_TOKENS = 600  # its instructions and its question
JUDGE_REPLY_TOKENS = 150


@dataclass(frozen=True)
class _Tokens:
    """In one call."""

    prompt: int
    other_input: int
    reply: int


def forecast(context: RunContext, options: Options) -> Forecast:
    rates = {role: rate_of(context, role) for role in (*context.splits, PROPOSER)}
    usual = with_usual_generations(options)
    generations = usual.generations or 0
    runs = estimate_runs(context, options).most or estimate_runs(context, usual).most or 0
    sizes = {name: len(splits.select) + len(splits.gates) for name, splits in context.splits.items()}
    units = {name: runs * size / sum(sizes.values()) for name, size in sizes.items()} | {PROPOSER: generations}
    usd = sum((rates[role].usd or 0.0) * number for role, number in units.items())
    scale = 1.0
    if usd and options.max_cost_usd is not None:
        if options.generations is None and options.max_task_runs is None:
            scale = (
                STRATEGIES.get(options.strategy).estimate(options, split_sizes(context)).most_proposals / generations
            )
        scale = min(scale, options.max_cost_usd / usd)
    work = {role: (rates[role].seconds or 0.0) * number * scale for role, number in units.items()}
    bottlenecks = [
        work[name] / domain.max_workers for name, domain in context.config.domains.items() if domain.max_workers
    ]
    is_timed = all(rates[name].seconds is not None for name in context.splits)
    unpriced = [role for role, rate in rates.items() if rate.usd is None]
    return Forecast(
        usd=round(usd * scale, 4) if usd or not unpriced else None,
        seconds=round(max([sum(work.values()) / options.workers, *bottlenecks])) if is_timed else None,
        proposals=int(generations * scale),
        unpriced=unpriced,
        rates=rates,
    )


def require_enough(context: RunContext, options: Options) -> None:
    """Refuse a cap that could not pay for one proposal and the verdict."""
    estimate_runs(context, options)
    least = least_search(context, options)
    bounds = cost_bounds(context)
    rates = {role: rate_of(context, role) for role in least}
    reserved_units = {name: runs + 1 for name, runs in least_verdict(context, options).items()} | {PROPOSER: 1}
    reserved = {role: bounds.get(role, 0.0) * reserved_units[role] for role in least}
    floor = sum(max(rates[role].least_usd * least[role], reserved[role]) for role in least)
    if options.max_cost_usd is None or options.max_cost_usd >= floor - 1e-9:
        return
    usd = sum(max((rates[role].usd or 0.0) * least[role], reserved[role]) for role in least)
    message = (
        f"a cap of ${options.max_cost_usd:g} is too small to search. The minimum is about "
        f"{rounded_up(usd)}, for the baseline, one proposal and the verdict."
    )
    if any(rate.source == "measured" and rate.usd for rate in rates.values()):
        message += " If prices have fallen, run `hyperagents domain check`."
    raise InputError(message)


def cap_warnings(context: RunContext, options: Options) -> list[str]:
    """A warning if, at the likely prices, the cap in dollars could not pay for a few proposals and a verdict."""
    proposals = min(USEFUL_PROPOSALS, options.generations or USEFUL_PROPOSALS)
    units = least_search(context, options) | {PROPOSER: proposals}
    for name, splits in context.splits.items():
        units[name] += (proposals - 1) * context.config.domains[name].staged_size(len(splits.select))
    usd = sum((rate_of(context, role).usd or 0.0) * number for role, number in units.items())
    if options.max_cost_usd is None or options.max_cost_usd >= usd - 1e-9:
        return []
    return [
        f"The cap of ${options.max_cost_usd:g} is likely too small to be useful. It takes about {rounded_up(usd)} to "
        f"try {count(proposals, 'proposal')} and begin the verdict. Raise --max-cost."
    ]


def rounded_up(usd: float) -> str:
    return f"${math.ceil(round(100 * usd, 6)) / 100:.2f}"


def rate_of(context: RunContext, role: str) -> Rate:
    """What was last measured, or else a guess from tokens, or else what the user declared."""
    measured = None if context.functions else context.store.cache.rate(rate_key(context, role))
    usd, seconds = measured or (None, None)
    if usd is not None:
        return Rate(usd=usd, seconds=seconds, source="measured", least_usd=usd / 2)
    config = config_of_role(context, role)
    traits = context.traits.get(role, DomainTraits())
    pricing = context.pricing(config) if config.model else None
    if pricing and not traits.runs_scripts:
        tokens = _tokens(context, role)
        written = tokens.reply + _thinking_tokens(config)
        seconds = seconds or FIRST_TOKEN_SECONDS + written / TOKENS_A_SECOND
        if pricing.known:
            usd = pricing.of({"input_tokens": tokens.prompt + tokens.other_input, "output_tokens": written})
            if traits.has_judges:
                usd += _judging_usd(context, tokens.other_input + written)
            uncached = 0 if traits.runs_agent else tokens.other_input
            least = pricing.of({"cache_read_input_tokens": tokens.prompt, "input_tokens": uncached, "output_tokens": 1})
            return Rate(usd=usd, seconds=seconds, source="tokens", least_usd=least / 2)
    if (bound := cost_bounds(context).get(role)) is not None:
        return Rate(usd=bound, seconds=seconds, source="declared")
    if pricing and pricing.free:
        return Rate(usd=0.0, seconds=seconds, source="tokens")
    if not pricing and not traits.picks_models and role not in unpriced_roles(context):  # operators that call nothing
        return Rate(usd=0.0, seconds=0.0, source="declared")
    return Rate(usd=None, seconds=seconds, source="unknown")


def _requests_for(task: Task) -> int:
    return (CODING_REQUESTS if task.data.get("verify") else AGENT_REQUESTS) * (1 + len(turns_of(task.data) or []))


def _thinking_tokens(choice: ModelChoice) -> int:
    return THINKING_TOKENS[choice.effort] if thinks(choice) else 0


def _judging_usd(context: RunContext, shown_tokens: int) -> float:
    judge = context.config.judge
    usage = {"input_tokens": JUDGE_TOKENS + shown_tokens, "output_tokens": JUDGE_REPLY_TOKENS + _thinking_tokens(judge)}
    return (judge.count or 1) * context.pricing(judge).of(usage)


def _tokens(context: RunContext, role: str) -> _Tokens:
    domains = list(context.splits) if role == PROPOSER else [role]
    tasks = [task for name in domains for task in context.splits[name].by_key.values()]
    given = round(fmean(len(task.input) for task in tasks) / CHARS_A_TOKEN)
    expected = round(fmean(len(task.expected or "") for task in tasks) / CHARS_A_TOKEN)
    prompt = context.snapshot.baseline.chars // CHARS_A_TOKEN
    max_tokens = config_of_role(context, role).max_tokens
    if role == PROPOSER:
        return _Tokens(INSTRUCTION_TOKENS, prompt + EXAMPLES * (given + 2 * expected), min(max_tokens, PROPOSAL_TOKENS))
    if context.traits[role].runs_agent:
        requests = 1 if context.traits[role].is_routing else round(fmean(map(_requests_for, tasks)))
        return _Tokens(prompt, given + requests * AGENT_TOKENS, requests * AGENT_REPLY_TOKENS)
    return _Tokens(prompt, given, min(max_tokens, 20 + 2 * expected))
