"""Claude Code as a plain model, paid for by the user's login."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from hyperagents.agents.claude_code.launch import ClaudeRequest, start
from hyperagents.errors import Unscored
from hyperagents.models.faults import Outage
from hyperagents.models.messages import Body, text_of
from hyperagents.system.process import ProcessManager

_LEAST_TOKENS = 4096  # Claude Code takes a reply that is cut off for an error, and thinking counts


class ClaudeCodeModel:
    def __init__(self, name: str) -> None:
        self.name = name

    def prepare(self, processes: ProcessManager) -> None:
        self._processes = processes

    def complete(self, request: Body, timeout: float) -> Body:
        blocks = (
            block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]
        )
        if request.get("tools") or any(block.get("type") != "text" for block in blocks):
            raise Unscored("contract", "a Claude Code login can answer only text. Tools and images need an API key")
        output = request.get("output_config") or {}
        schema = (output.get("format") or {}).get("schema")
        with tempfile.TemporaryDirectory(prefix=self._processes.scratch_prefix) as folder:
            launch = ClaudeRequest(
                _as_one_turn(request["messages"]),
                Path(folder),
                self.name,
                timeout,
                max(request["max_tokens"], _LEAST_TOKENS),
                output.get("effort"),
                system=text_of(request.get("system")),
                arguments=["--json-schema", json.dumps(schema)] if schema else [],
            )
            turn = start(launch, self._processes)
        if failure := turn.failure:
            raise Outage(str(failure), crowded=True) if failure.kind == "outage" else failure
        if other := turn.wrong_model([self.name]):
            raise Unscored("blocked", f"{other} answered in place of {self.name}")
        return {
            "id": "msg_claude_code",
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "content": [{"type": "text", "text": turn.text}],
            "stop_reason": turn.stop_reason,
            "stop_sequence": None,
            "usage": turn.result.get("usage"),
        }


def _as_one_turn(messages: list[Body]) -> str:
    if len(messages) == 1:
        return text_of(messages[0]["content"])
    turns = "\n\n".join(f"<{turn['role']}>\n{text_of(turn['content'])}\n</{turn['role']}>" for turn in messages)
    return f"{turns}\n\nWrite the assistant's next turn."
