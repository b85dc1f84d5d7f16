"""The operators, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperagents.util.registry import Registry

if TYPE_CHECKING:
    from hyperagents.proposing.operator import Operator

OPERATORS: Registry[Operator] = Registry(
    "operator",
    "hyperagents.operators",
    {
        "reflect": "hyperagents.proposing.reflect:Reflect",
        "example": "hyperagents.proposing.mechanical:AddExample",
        "delete": "hyperagents.proposing.mechanical:Delete",
        "command": "hyperagents.proposing.command:UserCommand",
        "mutate": "hyperagents.builtin.callback:CallMutate",
        "agent": "hyperagents.proposing.agent.operator:Agent",
        "claude-code": "hyperagents.proposing.with_tools:EditWithTools",
    },
)
