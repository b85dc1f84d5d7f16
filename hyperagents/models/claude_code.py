"""Claude Code as a plain model, paid for by the user's login."""

from __future__ import annotations

import tempfile
from pathlib import Path

from hyperagents.agents.interface import AgentRequest
from hyperagents.agents.registry import AGENT_CLIS, CLAUDE_CODE
from hyperagents.errors import Unscored
from hyperagents.models.faults import Outage
from hyperagents.models.messages import Body, text_of
from hyperagents.system.process import ProcessManager

_LEAST_TOKENS = 4096  # Claude Code takes a reply that is cut off for an error, and thinking counts


class ClaudeCodeModel:
    """A `Model` that starts Claude Code for each call. It takes only text."""

    def __init__(self, name: str) -> None:
        self.name = name

    def prepare(self, processes: ProcessManager) -> None:
        self._processes = processes

    def complete(self, request: Body, timeout: float) -> Body:
        if request.get("tools") or not all(_is_text(turn["content"]) for turn in request["messages"]):
            raise Unscored("contract", "a Claude Code login can answer only text. Tools and images need an API key")
        output = request.get("output_config") or {}
        schema = (output.get("format") or {}).get("schema")
        with tempfile.TemporaryDirectory(prefix=self._processes.scratch_prefix) as folder:
            agent_request = AgentRequest(
                prompt=_as_one_turn(request["messages"]),
                folder=Path(folder),
                model=self.name,
                timeout=timeout,
                max_tokens=max(request["max_tokens"], _LEAST_TOKENS),
                effort=output.get("effort"),
                system=text_of(request.get("system")),
                schema=schema,
            )
            result = AGENT_CLIS.get(CLAUDE_CODE).run(agent_request, self._processes, None)
        if failure := result.failure:
            raise Outage(str(failure), crowded=True) if failure.kind == "outage" else failure
        return {
            "id": "msg_claude_code",
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "content": [{"type": "text", "text": result.text}],
            "stop_reason": result.stop_reason,
            "stop_sequence": None,
            "usage": result.usage,
        }


def _is_text(content: str | list[Body]) -> bool:
    return not isinstance(content, list) or all(block.get("type") == "text" for block in content)


def _as_one_turn(messages: list[Body]) -> str:
    """A conversation as the one prompt that Claude Code is given."""
    if len(messages) == 1:
        return text_of(messages[0]["content"])
    turns = "\n\n".join(f"<{turn['role']}>\n{text_of(turn['content'])}\n</{turn['role']}>" for turn in messages)
    return f"{turns}\n\nWrite the assistant's next turn."
