"""What a run is likely to take in dollars and time, from the best that is known before it starts."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Literal

from hyperagents.commands.lint import lint
from hyperagents.engine.budget import PROPOSER
from hyperagents.engine.commits import require_free_names
from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import Estimate, cli_runs, for_search, least_search, unpriced_roles, warnings_for
from hyperagents.engine.rates import config_of_role, rate_key
from hyperagents.errors import InputError
from hyperagents.models.names import thinks
from hyperagents.search.pooled.progress import most_proposals
from hyperagents.spec.config import DomainConfig, ModelChoice, ProposerConfig
from hyperagents.spec.options import DEFAULT_GENERATIONS, Options
from hyperagents.verdict.plan import verdict_runs

CHARS_A_TOKEN = 4
FIRST_TOKEN_SECONDS, TOKENS_A_SECOND = 1.0, 50
PROPOSAL_TOKENS, INSTRUCTION_TOKENS, EXAMPLES = 1500, 800, 8
AGENT_REQUESTS, AGENT_TOKENS, AGENT_REPLY_TOKENS = 5, 5000, 300  # for each request
THINKING_TOKENS = {"low": 200, "medium": 500, None: 500, "high": 1000, "xhigh": 2000, "max": 4000}  # guesses
JUDGE_TOKENS, VERDICT_TOKENS = 600, 150  # a judge's instructions and question, and its reply


@dataclass(frozen=True)
class Rate:
    """For one task run, or one proposal."""

    usd: float | None
    seconds: float | None
    source: Literal["measured", "tokens", "declared", "unknown"]
    least_usd: float = 0.0  # it could hardly be cheaper than this


def rate_of(context: RunContext, role: str) -> Rate:
    usd, seconds = (None if context.evaluate else context.store.cache.rate(rate_key(context, role))) or (None, None)
    if usd is not None:
        return Rate(usd, seconds, "measured", usd / 2)
    config, bound = config_of_role(context, role), context.bounds.get(role)
    if role in context.models and not getattr(config, "gateway", False):
        (prompt, given, written), pricing = _tokens(context, role), context.pricing(config)
        written += _thinking_tokens(config)
        seconds = seconds or FIRST_TOKEN_SECONDS + written / TOKENS_A_SECOND
        if pricing.known:
            usd = pricing.of({"input_tokens": prompt + given, "output_tokens": written})
            usd += _judging_usd(context, config, given + written)
            fresh = 0 if getattr(config, "runs_claude", False) else given
            least = pricing.of({"cache_read_input_tokens": prompt, "input_tokens": fresh, "output_tokens": 1})
            return Rate(usd, seconds, "tokens", least / 2)
    if bound is None and role in context.models and context.pricing(config).free:
        return Rate(0.0, seconds, "tokens")
    if bound is None and role not in unpriced_roles(context) and role not in context.models:
        return Rate(0.0, 0.0, "declared")  # operators that call nothing
    return Rate(bound, seconds, "unknown" if bound is None else "declared")


def _thinking_tokens(choice: ModelChoice) -> int:
    return THINKING_TOKENS[choice.effort] if thinks(choice) else 0


def _judging_usd(context: RunContext, config: DomainConfig | ProposerConfig, shown_tokens: int) -> float:
    if not (isinstance(config, DomainConfig) and config.has_judges):
        return 0.0
    judge = context.config.judge
    usage = {"input_tokens": JUDGE_TOKENS + shown_tokens, "output_tokens": VERDICT_TOKENS + _thinking_tokens(judge)}
    return (judge.count or 1) * context.pricing(judge).of(usage)


def prepared(context: RunContext, options: Options) -> Options:
    """The options of a search, with their caps. What the user should know first is added to the set-up's warnings."""
    options = for_search(context, options)
    _require_enough(context, options)
    context.warnings += [*warnings_for(context, options), *(fault.message for fault in lint(context))]
    return options


def _require_enough(context: RunContext, options: Options) -> None:
    """Refuse a cap that could not pay for one proposal and the verdict."""
    Estimate.of(context, options)
    least, certain = least_search(context), verdict_runs(context.splits) | {PROPOSER: 1}
    rates = {role: rate_of(context, role) for role in least}
    bounded = {role: context.bounds.get(role, 0.0) * (certain[role] + (role != PROPOSER)) for role in least}
    floor = sum(max(rates[role].least_usd * least[role], bounded[role]) for role in least)
    if options.max_cost_usd is not None and options.max_cost_usd < floor - 1e-9:
        usd = sum(max((rates[role].usd or 0.0) * least[role], bounded[role]) for role in least)
        measured = any(rate.source == "measured" and rate.usd for rate in rates.values())
        hint = " If prices have fallen, run `hyperagents domain check`." * measured
        raise InputError(
            f"a cap of ${options.max_cost_usd:g} is too small to search. The minimum is about "
            f"${math.ceil(round(100 * usd, 6)) / 100:.2f}, for the baseline, one proposal and the verdict.{hint}"
        )


def forecast(context: RunContext, options: Options) -> dict[str, Any]:
    """`usd` leaves out the `unpriced` roles. Either figure is none where too little is known."""
    rates = {role: rate_of(context, role) for role in (*context.splits, PROPOSER)}
    generations = DEFAULT_GENERATIONS if options.generations is None else options.generations
    runs = (
        Estimate.of(context, options).most
        or Estimate.of(context, options.model_copy(update={"generations": generations})).most
    )
    sizes = {name: len(own.select) + len(own.gates) for name, own in context.splits.items()}
    units = {name: (runs or 0) * size / sum(sizes.values()) for name, size in sizes.items()} | {PROPOSER: generations}
    usd = sum((rates[role].usd or 0.0) * count for role, count in units.items())
    scale = 1.0
    if usd and options.max_cost_usd is not None:
        fills = options.generations is None and options.max_task_runs is None
        most = most_proposals(sum(len(own.select) for own in context.splits.values())) / generations if fills else 1.0
        scale = min(most, options.max_cost_usd / usd)
    work = {role: (rates[role].seconds or 0.0) * count * scale for role, count in units.items()}
    alone = [work[name] / domain.max_workers for name, domain in context.config.domains.items() if domain.max_workers]
    timed = all(rates[name].seconds is not None for name in context.splits)
    unpriced = [role for role, rate in rates.items() if rate.usd is None]
    return {
        "usd": round(usd * scale, 4) if usd or not unpriced else None,
        "seconds": round(max([sum(work.values()) / options.workers, *alone])) if timed else None,
        "proposals": int(generations * scale),
        "unpriced": unpriced,
        "rates": {
            role: {key: value for key, value in asdict(rate).items() if key != "least_usd"}
            for role, rate in rates.items()
        },
    }


def preview(context: RunContext, options: Options) -> dict[str, Any]:
    """What `--dry-run` prints, and what a person is asked to agree to."""
    require_free_names(context.store.repo)
    config = context.config
    return {
        "targets": list(context.snapshot.targets),
        "domains": {
            name: {role: len(tasks) for role, tasks in own} | {"model": config.domains[name].model}
            for name, own in context.splits.items()
        },
        "proposer": config.proposer.model_dump(include={"model", "command", "operators"}),
        "options": options.model_dump(),
        "task_runs": vars(Estimate.of(context, options)),
        "estimate": forecast(context, options),
        "judge": config.judge.model,
        "billed": context.payers,
        "cli_runs": cli_runs(context, options),
        "warnings": context.warnings,
    }


def _tokens(context: RunContext, role: str) -> tuple[int, int, int]:
    """In one call: the prompt's, the rest of the input's, and the reply's."""
    tasks = [task for name, own in context.splits.items() if role in (name, PROPOSER) for task in own.by_key.values()]
    given = round(fmean(len(task.input) for task in tasks) / CHARS_A_TOKEN)
    expected = round(fmean(len(task.expected or "") for task in tasks) / CHARS_A_TOKEN)
    prompt, most = context.snapshot.baseline.chars // CHARS_A_TOKEN, config_of_role(context, role).max_tokens
    if role == PROPOSER:
        return INSTRUCTION_TOKENS, prompt + EXAMPLES * (given + 2 * expected), min(most, PROPOSAL_TOKENS)
    if (config := context.config.domains[role]).runs_claude:
        requests = AGENT_REQUESTS if config.surface == "execution" else 1
        return prompt, given + requests * AGENT_TOKENS, requests * AGENT_REPLY_TOKENS
    return prompt, given, min(most, 20 + 2 * expected)
