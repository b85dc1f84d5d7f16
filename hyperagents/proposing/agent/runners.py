"""The two ways to run a model with our tools: a plain loop on any provider's tool calls, or Claude Code."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.agents.claude_code.launch import ClaudeRequest
from hyperagents.agents.mcp_server import McpServer
from hyperagents.errors import Unscored
from hyperagents.models.agent_runs import by_login, run_claude_code
from hyperagents.models.messages import Body, answer_of, blocks_of, cached_system, tool_calls_of
from hyperagents.models.meter import Meter
from hyperagents.proposing.agent.tools import Toolbox
from hyperagents.proposing.operator import OperatorContext

_SERVER = "work"
_A_DAY_MS = "86400000"


@dataclass(frozen=True)
class Assignment:
    system: str
    prompt: str
    max_turns: int
    objection: Callable[[], str | None]  # why the draft could not be handed in as it is
    is_spent: Callable[[], bool]  # whether the proposal has cost what it may


def run_loop(work: Assignment, tools: Toolbox, context: OperatorContext, meter: Meter) -> str:
    """Ask, and answer tool calls, until the model has finished or a limit is met. Returns its last words."""
    call = {"max_tokens": context.config.max_tokens, "system": cached_system(work.system), "tools": tools.definitions}
    turns: list[Body] = [{"role": "user", "content": work.prompt}]
    seconds_left = context.config.timeout  # of the model's time. The tools have limits of their own.
    has_objected = False
    for _ in range(work.max_turns):
        began = time.monotonic()
        reply = meter.complete(call | {"messages": _with_cache_mark(turns)})
        seconds_left -= time.monotonic() - began
        said = [block for block in blocks_of(reply["content"]) if block.get("text", "?").strip()]
        turns.append({"role": "assistant", "content": said or "(no reply)"})
        if calls := tool_calls_of(reply):
            turns.append({"role": "user", "content": [_result_of(each, tools, reply) for each in calls]})
        elif not has_objected and (objection := work.objection()):
            has_objected = True
            turns.append(
                {"role": "user", "content": f"That would be refused: {objection}. Put it right, with your tools."}
            )
        else:
            return answer_of(reply)
        if seconds_left <= 0 or work.is_spent():
            break
    return ""


def _result_of(call: Body, tools: Toolbox, reply: Body) -> Body:
    if reply.get("stop_reason") == "max_tokens":
        text, is_error = "Your reply was cut off, so this was not done. Write less at a time.", True
    else:
        text, is_error = tools.call(call["name"], call["input"])
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": is_error}


def _with_cache_mark(turns: list[Body]) -> list[Body]:
    """The turns, marked so that the provider need not charge in full for reading them again."""
    *blocks, last = blocks_of(turns[-1]["content"])
    return [*turns[:-1], {"role": "user", "content": [*blocks, last | {"cache_control": {"type": "ephemeral"}}]}]


def run_in_claude_code(work: Assignment, tools: Toolbox, context: OperatorContext, meter: Meter) -> str:
    """Claude Code has none of its own tools, and an empty folder. Returns its last words."""
    config = context.config
    with (
        tempfile.TemporaryDirectory(prefix=context.processes.scratch_prefix) as folder,
        _ToolServer(tools, work.is_spent) as server,
        server.serving(),
    ):
        request = ClaudeRequest(
            prompt=work.prompt,
            folder=Path(folder),
            model=meter.model.name,
            timeout=config.timeout,
            max_tokens=config.max_tokens,
            effort=config.effort,
            allowed=[f"mcp__{_SERVER}"],
            system=work.system,
            servers={_SERVER: {"type": "http", "url": f"{server.url}/{_SERVER}"}},
            arguments=["--max-turns", str(work.max_turns)],
            variables={"MCP_TOOL_TIMEOUT": _A_DAY_MS, "ENABLE_TOOL_SEARCH": "false"},
            in_our_tool=server.is_busy,
        )
        if by_login(meter):  # its calls do not pass through the meter, which would record them
            context.transcript.add("system", work.system)
            context.transcript.add("input", work.prompt)
        try:
            finished = run_claude_code(request, context.processes, meter)
        finally:
            server.wait_for_calls()
    if server.failure:
        raise server.failure
    if by_login(meter):
        context.transcript.add("output", finished.text)
    return "" if finished.unfinished else finished.text


class _ToolServer(McpServer):
    def __init__(self, tools: Toolbox, is_spent: Callable[[], bool]) -> None:
        super().__init__()
        self.failure: Unscored | None = None
        self.is_busy = threading.Event()
        self._tools = tools
        self._is_spent = is_spent
        self._lock = threading.Lock()

    def offer(self, server: str) -> dict[str, Any]:
        tools = [
            {"name": tool["name"], "description": tool["description"], "inputSchema": tool["input_schema"]}
            for tool in self._tools.definitions
        ]
        return {"tools": tools, "instructions": ""}

    def call_tool(self, server: str, name: Any, arguments: Any) -> object:
        text, is_error = "Stop now, and say what you changed.", True
        with self._lock:
            self.is_busy.set()
            try:
                if not (self.failure or self._is_spent()):
                    text, is_error = self._tools.call(str(name), arguments)
            except Unscored as error:
                self.failure = error
            finally:
                self.is_busy.clear()
        return {"content": [{"type": "text", "text": text}], "isError": is_error}

    def wait_for_calls(self) -> None:
        """So that a trial which is under way is counted."""
        with self._lock:
            self._is_spent = lambda: True
