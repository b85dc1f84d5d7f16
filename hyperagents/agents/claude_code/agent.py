"""Claude Code as an `AgentCLI`. The Claude domains need more of it, and use `launch` directly."""

from __future__ import annotations

import json

from hyperagents.agents.claude_code import program
from hyperagents.agents.claude_code.launch import READING, ClaudeRequest, start
from hyperagents.agents.interface import AgentRequest, AgentResult, GatewayAccess
from hyperagents.errors import Unscored
from hyperagents.system.process import ProcessManager

_TOOLS = {"none": (), "read": READING, "edit": (*READING, "Edit")}


class ClaudeCode:
    """The built-in `AgentCLI`."""

    def version(self) -> str:
        return program.stamp()

    def run(self, request: AgentRequest, processes: ProcessManager, gateway: GatewayAccess | None) -> AgentResult:
        if gateway:
            transcript = start(_translated(request), processes, gateway.variables, gateway.is_waiting)
        else:
            transcript = start(_translated(request), processes)
        failure = transcript.failure
        if not failure:
            other = transcript.wrong_model([request.model])
            if other:
                failure = Unscored("blocked", f"{other} answered in place of {request.model}")
        return AgentResult(
            text=transcript.text,
            stop_reason=transcript.stop_reason,
            unfinished=transcript.unfinished,
            failure=failure,
            tool_calls=transcript.tool_calls,
            cost=transcript.cost,
            usage=transcript.result.get("usage"),
        )


def _translated(request: AgentRequest) -> ClaudeRequest:
    """The request in Claude Code's own terms."""
    arguments = []
    if request.schema:
        arguments += ["--json-schema", json.dumps(request.schema)]
    if request.max_turns:
        arguments += ["--max-turns", str(request.max_turns)]
    return ClaudeRequest(
        prompt=request.prompt,
        folder=request.folder,
        model=request.model,
        timeout=request.timeout,
        max_tokens=request.max_tokens,
        effort=request.effort,
        tools=_TOOLS[request.access],
        system=request.system,
        arguments=arguments,
    )
