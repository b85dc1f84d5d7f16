"""Reading the user's config, and holding it to the rules of the kinds and operators that it names."""

from __future__ import annotations

from hyperagents.errors import InputError
from hyperagents.evaluation.kind import DomainKind
from hyperagents.evaluation.registry import DOMAIN_KINDS, kind_named, kind_of
from hyperagents.proposing.registry import OPERATORS
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.config import CONFIG_PATH, Config, DomainConfig, parse_config, parse_section
from hyperagents.store.project import ProjectStore

_KEYS_OF_SOME_KINDS = (
    *("triggers", "surface", "tools", "recorded_tools", "hooks", "rubric", "parent_model"),
    *("target_seconds", "commands", "weights"),
    *("extract", "run", "tests", "template", "role", "vars", "request", "isolate"),
)


def read_config(store: ProjectStore) -> Config:
    config = parse_user_config(store.raw_config())
    if config.reviewers:
        raise InputError(f'{CONFIG_PATH}: "reviewers" belongs in a file of its own, which the bar\'s "review" names')
    return config


def parse_user_config(data: object, source: str = CONFIG_PATH) -> Config:
    """With each kind's defaults filled in."""
    config = parse_config(data, source)
    domains = {name: _checked(domain, f"{source}: domains.{name}") for name, domain in config.domains.items()}
    try:
        for name in config.proposer.operators or []:
            OPERATORS.get(name)
    except InputError as error:
        raise InputError(f"{source}: proposer.operators: {error}") from None
    if config.settings:
        for name in config.settings.keys() - {*OPERATORS.names(), *STRATEGIES.names()}:
            raise InputError(f'{source}: settings: "{name}" is no operator and no strategy')
    return config.model_copy(update={"domains": domains})


def _checked(domain: DomainConfig, source: str) -> DomainConfig:
    try:
        kind = kind_of(domain)
        kind.check(domain)
        _check_keys(kind, domain)
    except (ValueError, InputError) as error:
        raise InputError(f"{source}: {error}") from None
    if kind.settings:
        parse_section(kind.settings, domain.settings or {}, f"{source}.settings")
    defaults = {key: value for key, value in kind.defaults.items() if key not in domain.model_fields_set}
    return domain.model_copy(update=defaults)


def _check_keys(kind: DomainKind, domain: DomainConfig) -> None:
    traits = kind.traits(domain)
    name = domain.kind_name
    if domain.model and not traits.uses_model:
        unmetered = 'scripts without "gateway": true' if traits.runs_scripts else name
        raise ValueError(f'"model" has no effect on {unmetered}')
    if (domain.scoring_function or domain.scoring == "code") and "run" not in kind.keys:
        raise ValueError(f'"scoring": "{domain.scoring}" is only for the built-in prompt')
    if domain.isolate and "isolate" in kind.keys and not kind.runs_target(domain):
        raise ValueError('"isolate" needs "run": without it, none of your code is run')
    if domain.can_ensemble and traits.needs_project_copy:
        raise ValueError(f'"can_ensemble" is for answers that can be voted on, which {name} does not give')
    if isinstance(domain.settings, dict) and not kind.settings:
        raise ValueError(f'"settings" is an object only for a plug-in that takes some, which {name} is not')
    for key in _KEYS_OF_SOME_KINDS if kind.settings else (*_KEYS_OF_SOME_KINDS, "settings"):
        if getattr(domain, key) and key not in kind.keys:
            takers = [other for other in DOMAIN_KINDS.built_in if key in DOMAIN_KINDS.get(other).keys]
            scripts = "scripts, and for " if key in kind_named(None).keys else ""
            raise ValueError(f'"{key}" is only for {scripts}the built-in {" and ".join(takers)}')
