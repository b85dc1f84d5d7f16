"""The command-line agents, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperagents.util.registry import Registry

if TYPE_CHECKING:
    from hyperagents.agents.interface import AgentCLI

CLAUDE_CODE = "claude-code"
AGENT_CLIS: Registry[AgentCLI] = Registry(
    "agent", "hyperagents.agents", {CLAUDE_CODE: "hyperagents.agents.claude_code.agent:ClaudeCode"}
)
