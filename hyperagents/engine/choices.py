"""From a config and the command line to the choices of one run: its targets, its domains and its models."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from pathlib import Path

from hyperagents.builtin.claude.subjects import read_definition, roster
from hyperagents.engine.configuration import read_config
from hyperagents.errors import InputError
from hyperagents.evaluation.registry import kind_of, traits_of
from hyperagents.formats.definitions import ALIASES
from hyperagents.formats.files import read_json
from hyperagents.judging.team import DEFAULT
from hyperagents.models.catalog import DEFAULT_MODEL, is_anthropic_model, resolved, with_shared_model
from hyperagents.models.local import is_smollm2
from hyperagents.proposing.registry import OPERATORS
from hyperagents.spec.config import (
    CONFIG_PATH,
    Config,
    ProposerConfig,
    Reviewer,
    TeamFile,
    listed,
    parse_section,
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
    *,
    adopts: bool = False,
    without_routing: bool = False,
    needs_payer: bool = True,
) -> Config:
    """The config with nothing left to resolve, so that a resumed run chooses the same.

    `names` are the domains that the user chose, and `start` is the folder in which targets are looked for first. With
    no goal, nothing proposes, and nothing is reviewed unless the run `adopts`.
    """
    config = read_config(store)
    if not (needs_payer or config.model.model):
        config = config.model_copy(update={"model": config.model.model_copy(update={"model": DEFAULT_MODEL})})
    chosen, targets_by_domain = _targets(store, config, targets, names, start)
    domains = {}
    for name, domain_targets in targets_by_domain.items():
        kind = kind_of(config.domains[name])
        for part_name, part in kind.divide(name, config.domains[name], store.root, domain_targets).items():
            if part_name == name or not without_routing:
                targeted = part.model_copy(update={"target": domain_targets})
                domains[part_name] = kind.resolve(part_name, targeted, store.root, config.model)
    prunes = any(traits_of(domain).is_always_loaded for domain in domains.values())
    proposer = resolve_proposer(config, goal, prunes=prunes) if goal else ProposerConfig()
    judge = config.judge.model_copy(update={"model": None})
    if any(traits_of(domain).has_judges for domain in domains.values()):
        judge = resolved(config.judge, config.model, "the judge")
    reviewers = reviewers_of(store.root, config) if goal or adopts else []
    return config.model_copy(
        update={"target": chosen, "domains": domains, "proposer": proposer, "judge": judge, "reviewers": reviewers}
    )


def target_groups(store: ProjectStore, names: Sequence[str] = ()) -> dict[tuple[str, ...], list[str]]:
    """The runs that these domains, or else all, would take: for each one's targets, the domains that test them."""
    config = read_config(store)
    _require_domains(config, names)
    usual = [normalize(store.root, target) for target in listed(config.target)]
    named_by = {
        name: [normalize(store.root, target) for target in listed(config.domains[name].target)] or usual
        for name in names or config.domains
    }
    if usual and all(_uses(named, usual) for named in named_by.values()):
        return {tuple(usual): list(named_by)}
    widest: list[list[str]] = []
    for named in filter(None, named_by.values()):
        if not any(_are_within(named, other) for other in widest):
            widest = [*(other for other in widest if not _are_within(other, named)), named]
    return {tuple(group): [name for name in named_by if _uses(named_by[name], group)] for group in widest or [[]]}


def _are_within(targets: Sequence[str], others: Sequence[str]) -> bool:
    return all(any(covers(other, target) for other in others) for target in targets)


def _require_domains(config: Config, names: Sequence[str]) -> None:
    if not config.domains:
        raise InputError(f"{CONFIG_PATH} has no domains. Add one with `hyperagents domain add NAME`.")
    for name in names:
        if name not in config.domains:
            (nearest,) = difflib.get_close_matches(name, config.domains, n=1, cutoff=0)
            raise InputError(f'{CONFIG_PATH} has no domain "{name}". Did you mean "{nearest}"?')


def _targets(
    store: ProjectStore, config: Config, targets: Sequence[str], names: Sequence[str], start: Path | None
) -> tuple[list[str], dict[str, list[str]]]:
    """The run's targets, and those of each domain that tests them."""
    _require_domains(config, names)
    named_by = {
        name: [normalize(store.root, target) for target in listed(domain.target)]
        for name, domain in config.domains.items()
        if not names or name in names
    }
    chosen = [normalize(store.root, target, start) for target in targets]
    if not chosen:
        chosen = [normalize(store.root, target) for target in listed(config.target)]
        if not chosen or (names and not any(_uses(named, chosen) for named in named_by.values())):
            chosen = _named_by_domains(store, named_by)
    chosen = list(dict.fromkeys(chosen))
    used = {name: _aligned(named, chosen) for name, named in named_by.items() if _uses(named, chosen)}
    for name, named in named_by.items():
        if name not in used and (names or not used):
            raise InputError(f"the domain {name} tests {', '.join(named)}, not {', '.join(chosen)}")
    return chosen, used


def no_target(store: ProjectStore) -> InputError:
    likely = "".join(f"\n  {name}  ({kind})" for name, kind in likely_targets(store.repo).items())
    return InputError(
        f'no target. Give --target, or set "target" in {CONFIG_PATH}.{likely and " Likely files:"}{likely}'
    )


def _uses(named: Sequence[str], targets: Sequence[str]) -> bool:
    return not named or any(covers(a, b) or covers(b, a) for a in named for b in targets)


def _named_by_domains(store: ProjectStore, targets_by_domain: dict[str, list[str]]) -> list[str]:
    different = {tuple(named) for named in targets_by_domain.values() if named}
    if len(different) > 1:
        listing = "".join(
            f"\n  {', '.join(named)}  (the domain {name})" for name, named in targets_by_domain.items() if named
        )
        raise InputError(
            "the domains have different targets. Choose with --target or --domain, or give evolve or compare "
            f"--all:{listing}"
        )
    if not different:
        raise no_target(store)
    return list(different.pop())


def _aligned(named: Sequence[str], targets: Sequence[str]) -> list[str]:
    """A domain's targets. Where one names a file and the other a string in it, the run's way of naming it is used."""
    aligned = []
    for target in named or targets:
        other_way = [
            other
            for other in targets
            if file_of(other) == file_of(target) and bool(key_of(other)) != bool(key_of(target))
        ]
        if other_way:
            aligned += other_way
        elif key_of(target) and any(covers(other, target) and other != target for other in targets):
            aligned.append(file_of(target))
        else:
            aligned.append(target)
    return list(dict.fromkeys(aligned))


def resolve_proposer(config: Config, goal: Goal, *, prunes: bool = False) -> ProposerConfig:
    """`prunes` says that passages should be tried for deletion, whatever the goal."""
    proposer = config.proposer
    shortening = ["delete"] if goal == "cheaper" or prunes else []
    if proposer.command and proposer.model:
        proposer = resolved(proposer, config.model, "the proposer")
        return proposer.model_copy(update={"operators": proposer.operators or ["command", *shortening]})
    if proposer.command and not proposer.operators:
        return proposer.model_copy(update={"operators": ["command", *shortening]})
    if proposer.operators and not _needing_a_model(proposer.operators):
        return proposer
    if proposer.command:
        operator = _needing_a_model(proposer.operators or [])[0]
        raise InputError(f'{CONFIG_PATH}: proposer: the operator "{operator}" needs "model", not "command"')
    proposer = resolved(proposer, config.model, "the proposer")
    usual = ["reflect", *shortening]
    if is_smollm2(proposer.model or ""):
        usual = shortening or ["example", "delete"]
    operators = proposer.operators or usual
    model = proposer.model if _needing_a_model(operators) else None
    others = [ALIASES.get(name, name) for name in proposer.other_models]
    return proposer.model_copy(update={"model": model, "operators": operators, "other_models": others})


def _needing_a_model(operators: Sequence[str]) -> list[str]:
    return [name for name in operators if OPERATORS.get(name).needs_model]


def reviewers_of(root: Path, config: Config) -> list[Reviewer]:
    """One that names no model has the judge's."""
    if not (name := config.bar.review):
        return []
    team = [Reviewer(name=key, perspective=text) for key, text in DEFAULT.items()]
    if name != "default":
        data = read_json(root / name, name)
        if isinstance(data, dict) and isinstance(data.get("reviewers"), list):
            data["reviewers"] = [_with_agent(root, name, fields, config) for fields in data["reviewers"]]
        team = parse_section(TeamFile, data, name).reviewers
    return [resolved(with_shared_model(reviewer, config.judge), config.model, reviewer.role) for reviewer in team]


def _with_agent(root: Path, file: str, fields: object, config: Config) -> object:
    """A reviewer that names one of the user's agents has its instructions as a perspective, and its model."""
    if not isinstance(fields, dict) or "agent" not in fields:
        return fields
    agents = roster(root)
    name = str(fields["agent"])
    agent = agents.get(name) or read_definition(root / name)
    if not agent.name or not agent.body.strip():
        raise InputError(f'{file}: "{name}" is not an agent\'s file, nor one of: {", ".join(agents) or "no agents"}')
    from_agent = {"name": agent.name, "perspective": agent.body.strip()}
    judge = resolved(config.judge, config.model, "the judge")
    if agent.model_id and is_anthropic_model(judge) and not judge.base_url:
        from_agent["model"] = agent.model_id
    return from_agent | {key: value for key, value in fields.items() if key != "agent"}
