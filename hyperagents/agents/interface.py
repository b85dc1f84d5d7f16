"""What any command-line agent is asked, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from hyperagents.errors import Unscored
from hyperagents.spec.cost import Cost
from hyperagents.system.process import ProcessManager


@dataclass(frozen=True)
class AgentRequest:
    """One piece of work for an agent, with its limits."""

    prompt: str
    folder: Path  # where it works
    model: str
    timeout: float
    max_tokens: int
    effort: str | None = None
    system: str = ""  # in place of its own instructions. Nothing of the user's own set-up is loaded.
    access: Literal["none", "read", "edit"] = "none"  # to the files in its folder
    max_turns: int | None = None
    schema: Mapping[str, Any] | None = None  # of the JSON that its reply should be


@dataclass(frozen=True)
class GatewayAccess:
    """The way to a metered model, which speaks the Messages API."""

    variables: Mapping[str, str | None]  # for the agent's environment. None removes a variable.
    is_waiting: Callable[[], bool]  # while it is, the agent's deadline should stand still


@dataclass(frozen=True)
class AgentResult:
    """What an agent said, did and cost."""

    text: str
    stop_reason: str = "end_turn"  # as the Messages API would put it
    unfinished: str | None = None  # why there is no answer, where that is the prompt's own doing
    failure: Unscored | None = None  # any other reason. It is not raised, since the run may still have cost money.
    tool_calls: Sequence[tuple[str, Mapping[str, Any]]] = ()  # each tool's name, with its input
    cost: Cost = field(default_factory=Cost)  # by its own count, which is used only where there is no gateway
    usage: Mapping[str, Any] | None = None  # as the Messages API would put it


class AgentCLI(Protocol):
    """A command-line agent. A plug-in adds one under the entry point `hyperagents.agents`."""

    def version(self) -> str:
        """A text that changes when the program is updated. Raises `InputError` if it is not installed."""

    def run(self, request: AgentRequest, processes: ProcessManager, gateway: GatewayAccess | None) -> AgentResult:
        """Start the program through `processes`. Without a gateway, the user's own login pays."""
