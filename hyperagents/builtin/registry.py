"""From a domain's config to the domain."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hyperagents.builtin.prompt import PromptDomain
from hyperagents.evaluation.domain import Domain
from hyperagents.evaluation.script import ScriptDomain
from hyperagents.spec.config import DomainConfig
from hyperagents.store.snapshot import Snapshot


def domain_for(name: str, config: DomainConfig, root: Path, view: Snapshot) -> Domain[Any]:
    if config.runs_claude:
        from hyperagents.builtin.claude.execution import ExecutionDomain
        from hyperagents.builtin.claude.routing import RoutingDomain

        return (RoutingDomain if config.surface == "routing" else ExecutionDomain)(name, config, root, view)
    if config.builtin == "claude-hook":
        from hyperagents.builtin.hook import HookDomain

        return HookDomain(config, root)
    if config.builtin == "code-quality":
        from hyperagents.builtin.code import CodeDomain

        return CodeDomain(name, config, root, view)
    return PromptDomain(name, config) if config.builtin else ScriptDomain(name, config, root)
