"""Who spends in a run: its domains, its proposer, its judge and its reviewers."""

from __future__ import annotations

from hyperagents.engine.budget import PROPOSER
from hyperagents.engine.context import RunContext
from hyperagents.evaluation.domain import Probed
from hyperagents.evaluation.registry import with_model
from hyperagents.models.catalog import payer
from hyperagents.models.local import is_local
from hyperagents.spec.config import ModelChoice
from hyperagents.spec.targets import file_of

JUDGE = "the judge"


def models_by_role(context: RunContext) -> dict[str, ModelChoice]:
    config = context.config
    roles: dict[str, ModelChoice] = {**config.domains, PROPOSER: config.proposer, JUDGE: config.judge}
    roles |= {f"{PROPOSER} on {name}": config.proposer.on_model(name) for name in config.proposer.other_models}
    roles |= {reviewer.role: reviewer for reviewer in config.reviewers}
    cell_models = [entrant.cell.model for entrant in context.matrix.entrants] if context.matrix else []
    for name, domain in config.domains.items():
        for model in (domain.parent_model, *cell_models):
            choice = with_model(domain, model, None)
            if choice.model != domain.model:
                roles[f"{name} on {choice.model}" if cell_models else f"the parent of {name}"] = choice
    return {role: choice for role, choice in roles.items() if choice.model}


def payers(context: RunContext) -> dict[str, str]:
    """By role, who is billed."""
    picking = [name for name, traits in context.traits.items() if traits.picks_models]
    by_code = dict.fromkeys(picking, "the key in OPENAI_API_KEY or ANTHROPIC_API_KEY, as your code's calls need")
    return by_code | {role: payer(choice) for role, choice in models_by_role(context).items()}


def cost_bounds(context: RunContext) -> dict[str, float]:
    """By role, the most that the user says one task run or proposal costs."""
    bounds = {
        name: 0.0 if context.traits[name].is_free else domain.max_task_cost_usd
        for name, domain in context.config.domains.items()
    }
    bounds[PROPOSER] = context.config.proposer.max_proposal_cost_usd
    return {role: usd for role, usd in bounds.items() if usd is not None}


def unpriced_roles(context: RunContext) -> list[str]:
    """Those whose cost will be unknown unless they report it."""
    priced = {*cost_bounds(context), *(name for name, traits in context.traits.items() if traits.picks_models)}
    priced |= {role for role, choice in models_by_role(context).items() if context.pricing(choice).known}
    spenders = list(context.config.domains)
    if not all(operator.is_free for operator in context.operators.values()):
        spenders += [PROPOSER, *(f"{PROPOSER} on {name}" for name in context.config.proposer.other_models)]
    if PROPOSER in cost_bounds(context):
        spenders = list(context.config.domains)
    return [role for role in spenders if role not in priced]


def probed_roles(context: RunContext) -> list[str]:
    """Those that are tried before the baseline, one for each model. The others show their faults in its first task."""
    first_roles: dict[tuple[str | None, ...], str] = {}
    for role, choice in models_by_role(context).items():
        if role not in context.domains and not is_local(choice.model or ""):
            first_roles.setdefault((choice.model, choice.base_url, choice.api), role)
    return [*first_roles.values(), *(name for name, domain in context.domains.items() if isinstance(domain, Probed))]


def telling_names(context: RunContext) -> list[str]:
    """What would tell a judge whose work it is reading."""
    names = [file_of(part) for part in context.snapshot.baseline]
    names += [name for domain in context.domains.values() for name in domain.telling_names()]
    return names + [choice.model or "" for role, choice in models_by_role(context).items() if role != JUDGE]
