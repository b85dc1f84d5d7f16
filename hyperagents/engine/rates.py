"""What a task run or a proposal last cost, kept for later estimates."""

from __future__ import annotations

from hyperagents.engine.budget import PROPOSER
from hyperagents.engine.context import RunContext
from hyperagents.spec.config import DomainConfig, ProposerConfig
from hyperagents.spec.cost import Cost
from hyperagents.spec.variant import digest_of

_SAME_ROLE = {"model", "effort", "base_url", "builtin", "harness", "reporter", "target", "command", "operators"}


def keep_rate(context: RunContext, role: str, cost: Cost, seconds: float) -> None:
    if (units := cost.task_runs + cost.proposals) and not context.functions:
        usd = None if cost.unpriced or cost.usd == cost.assumed_usd > 0 else cost.usual_usd / units
        context.store.cache.keep_rate(rate_key(context, role), usd, seconds / units)


def config_of_role(context: RunContext, role: str) -> DomainConfig | ProposerConfig:
    return context.config.proposer if role == PROPOSER else context.config.domains[role]


def rate_key(context: RunContext, role: str) -> str:
    config = config_of_role(context, role)
    price = context.config.prices.get(config.model or "")
    return digest_of([role, config.model_dump(include=_SAME_ROLE), price and price.model_dump()])
