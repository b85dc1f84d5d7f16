"""The kinds of domain, by name. Importing this loads none of them."""

from __future__ import annotations

import functools
import pkgutil
from typing import TYPE_CHECKING

from hyperagents.util.registry import Registry

if TYPE_CHECKING:
    from hyperagents.evaluation.kind import DomainKind
    from hyperagents.spec.config import DomainConfig, Effort
    from hyperagents.spec.traits import DomainTraits

CALLBACK = "callback"  # the kind of `optimize`, which no config may name
DOMAIN_KINDS: Registry[DomainKind] = Registry(
    "kind of domain",
    "hyperagents.domains",
    {
        "prompt": "hyperagents.builtin.prompt:PromptKind",
        "pytest": "hyperagents.builtin.pytest_domain:PytestKind",
        "claude-agent": "hyperagents.builtin.claude.kinds:AgentKind",
        "claude-skill": "hyperagents.builtin.claude.kinds:SkillKind",
        "claude-session": "hyperagents.builtin.claude.kinds:SessionKind",
        "claude-hook": "hyperagents.builtin.hook:HookKind",
        "code-quality": "hyperagents.builtin.code:CodeKind",
    },
)


def kind_named(name: str | None) -> DomainKind:
    """The kind with this name. With no name, the kind that is made of the user's scripts."""
    if name == CALLBACK:
        return _load_kind("hyperagents.builtin.callback:CallbackKind")
    if name is None:
        return _load_kind("hyperagents.evaluation.script:ScriptKind")
    return DOMAIN_KINDS.get(name)


def kind_of(config: DomainConfig) -> DomainKind:
    return kind_named(config.builtin)


def traits_of(config: DomainConfig) -> DomainTraits:
    return kind_of(config).traits(config)


def with_model(config: DomainConfig, model: str | None, effort: Effort | None) -> DomainConfig:
    """The config as a cell runs it, with the cell's model and effort.

    A cell that names a model says all about effort too. In routing, the parent's model stays.
    """
    if not config.model or traits_of(config).is_routing or not (model or effort):
        return config
    return config.model_copy(update={"model": model or config.model, "effort": effort})


def decides(config: DomainConfig, task_kind: object) -> bool:
    """Whether a task of this kind counts in a comparison's decision. Routing always does."""
    return not config.deciding_kinds or traits_of(config).is_routing or task_kind in config.deciding_kinds


@functools.cache
def _load_kind(import_path: str) -> DomainKind:
    kind: DomainKind = pkgutil.resolve_name(import_path)()
    return kind
