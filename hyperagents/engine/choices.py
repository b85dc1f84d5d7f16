"""From a config and the command line to the choices of one run: its targets, its domains and its models."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from pathlib import Path

from hyperagents.builtin.claude.surfaces import surfaces, with_defaults
from hyperagents.engine.teams import reviewers_of
from hyperagents.errors import InputError
from hyperagents.formats.definitions import ALIASES
from hyperagents.models.catalog import DEFAULT_MODEL, on_shared_server, resolved
from hyperagents.models.local import is_local, is_smollm2
from hyperagents.models.routing import goes_to_openai
from hyperagents.spec.config import (
    CONFIG_PATH,
    MODEL_OPERATORS,
    Config,
    DomainConfig,
    OperatorName,
    ProposerConfig,
    listed,
)
from hyperagents.spec.options import Goal
from hyperagents.spec.targets import covers, file_of, key_of
from hyperagents.store.likely_targets import likely_targets
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import normalize


def resolve_config(
    store: ProjectStore,
    targets: Sequence[str],
    names: Sequence[str],
    start: Path | None,
    goal: Goal | None,
    adopts: bool = False,
    executes: bool = False,
    needs_payer: bool = True,
) -> Config:
    """The config with nothing left to resolve, so a resumed run chooses the same.

    With no goal, nothing proposes, and nothing is reviewed unless the run `adopts`. `executes` leaves out routing.
    """
    config, root = store.config(), store.root
    if not (needs_payer or config.model.model):
        config = config.model_copy(update={"model": config.model.model_copy(update={"model": DEFAULT_MODEL})})
    if not config.domains:
        raise InputError(f"{CONFIG_PATH} has no domains. Add one with `hyperagents domain add NAME`.")
    for name in names:
        if name not in config.domains:
            (nearest,) = difflib.get_close_matches(name, config.domains, n=1, cutoff=0)
            raise InputError(f'{CONFIG_PATH} has no domain "{name}". Did you mean "{nearest}"?')
    own = {
        n: [normalize(root, t) for t in listed(d.target)] for n, d in config.domains.items() if not names or n in names
    }
    chosen = [normalize(root, target, start) for target in targets]
    if not chosen:
        chosen = [normalize(root, target) for target in listed(config.target)]
        if not chosen or (names and not any(_uses(named, chosen) for named in own.values())):
            chosen = _named_by_domains(store, own)
    chosen = list(dict.fromkeys(chosen))
    used = {name: _aligned(named, chosen) for name, named in own.items() if _uses(named, chosen)}
    if unused := [name for name in own if name not in used and (names or not used)]:
        raise InputError(f"the domain {unused[0]} tests {', '.join(own[unused[0]])}, not {', '.join(chosen)}")
    domains = {
        part: _resolve_domain(root, part, domain, aligned, config)
        for name, aligned in used.items()
        for part, domain in surfaces(root, name, config.domains[name], aligned).items()
        if not (executes and part != name)
    }
    proposer = resolve_proposer(config, goal) if goal else ProposerConfig()
    judge = config.judge.model_copy(update={"model": None})
    if any(domain.has_judges for domain in domains.values()):
        judge = resolved(config.judge, config.model, "the judge")
    reviewers = reviewers_of(root, config) if goal or adopts else []
    parts = {"target": chosen, "domains": domains, "proposer": proposer, "judge": judge, "reviewers": reviewers}
    return config.model_copy(update=parts)


def no_target(store: ProjectStore) -> InputError:
    likely = "".join(f"\n  {name}  ({kind})" for name, kind in likely_targets(store.repo).items())
    return InputError(
        f'no target. Give --target, or set "target" in {CONFIG_PATH}.{likely and " Likely files:"}{likely}'
    )


def _uses(named: Sequence[str], targets: Sequence[str]) -> bool:
    return not named or any(covers(a, b) or covers(b, a) for a in named for b in targets)


def _named_by_domains(store: ProjectStore, own: dict[str, list[str]]) -> list[str]:
    different = {tuple(named) for named in own.values() if named}
    if len(different) > 1:
        listing = "".join(f"\n  {', '.join(named)}  (the domain {name})" for name, named in own.items() if named)
        raise InputError(f"the domains have different targets. Choose with --target or --domain:{listing}")
    if not different:
        raise no_target(store)
    return list(different.pop())


def _aligned(named: Sequence[str], targets: Sequence[str]) -> list[str]:
    """A domain's targets. Where one names a file and the other a string in it, the run's way of naming it is used."""
    aligned = []
    for target in named or targets:
        other_way = [t for t in targets if file_of(t) == file_of(target) and bool(key_of(t)) != bool(key_of(target))]
        around = [file_of(target)] * any(key_of(target) and covers(t, target) and t != target for t in targets)
        aligned += other_way or around or [target]
    return list(dict.fromkeys(aligned))


def _resolve_domain(root: Path, name: str, domain: DomainConfig, targets: list[str], config: Config) -> DomainConfig:
    shared = config.model
    domain = on_shared_server(domain, shared) if domain.uses_model else domain  # before an agent's file names a model
    domain = with_defaults(root, domain, targets).model_copy(update={"target": targets})
    if not domain.uses_model:
        return domain
    domain = resolved(domain, shared, f"the domain {name}")
    if (domain.builtin, domain.surface) != ("claude-agent", "execution"):
        return domain
    usual = shared.model if domain.base_url == shared.base_url else None  # a parent is on its agent's server
    is_elsewhere = domain.base_url or goes_to_openai(domain) or is_local(domain.model or "")
    parent = domain.parent_model or usual or (domain.model if is_elsewhere else None) or DEFAULT_MODEL
    return domain.model_copy(update={"parent_model": ALIASES.get(parent, parent)})


def resolve_proposer(config: Config, goal: Goal) -> ProposerConfig:
    proposer = config.proposer
    shortening: list[OperatorName] = ["delete"] if goal == "cheaper" else []
    if proposer.command and not proposer.operators:
        return proposer.model_copy(update={"operators": ["command", *shortening]})
    if proposer.operators and set(MODEL_OPERATORS).isdisjoint(proposer.operators):
        return proposer
    if proposer.command:
        raise InputError(f'{CONFIG_PATH}: proposer: "reflect" and "claude-code" need "model", not "command"')
    proposer = resolved(proposer, config.model, "the proposer")
    model = proposer.model or ""
    usual: list[OperatorName] = (shortening or ["example", "delete"]) if is_smollm2(model) else ["reflect", *shortening]
    operators = proposer.operators or usual
    return proposer.model_copy(
        update={"model": model if set(MODEL_OPERATORS) & set(operators) else None, "operators": operators}
    )
