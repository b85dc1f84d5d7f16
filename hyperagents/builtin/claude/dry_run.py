"""A run of Claude Code against a stand-in for the model. It costs nothing, and shows what would have been sent."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.agents.claude_code.launch import ClaudeRequest
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.builtin.claude.subjects import Subject
from hyperagents.models.agent_runs import run_claude_code
from hyperagents.models.catalog import Endpoint
from hyperagents.models.messages import Body
from hyperagents.models.meter import Allowance, Meter, Waiting
from hyperagents.models.prices import Pricing
from hyperagents.spec.config import ModelChoice
from hyperagents.system.process import ProcessManager

_READS = 20


@dataclass
class StandIn:
    """A model that makes the given tool calls, one for each request, and then stops. It keeps the requests."""

    calls: list[tuple[str, Body]]
    name: str = "stand-in"
    requests: list[Body] = field(default_factory=list)

    def prepare(self, processes: ProcessManager) -> None:
        pass

    def complete(self, request: Body, timeout: float) -> Body:
        self.requests.append(request)
        block: Body = {"type": "text", "text": "Done."}
        if self.calls:
            tool, tool_input = self.calls.pop(0)
            block = {"type": "tool_use", "id": f"toolu_{len(self.requests)}", "name": tool, "input": tool_input}
        return {
            "id": f"msg_{len(self.requests)}",
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "content": [block],
            "stop_reason": "tool_use" if "name" in block else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


def carrying(requests: Sequence[Body], text: str) -> list[Body]:
    """The requests that hold this text anywhere."""
    return [request for request in requests if json.dumps(text)[1:-1] in json.dumps(request)]


def scope_of(subject: Subject) -> list[str]:
    """For instructions that are loaded only for some files, the globs of those."""
    path = Path(subject.definition.path)
    if subject.role != "instructions":
        return []
    if path.name in ("CLAUDE.md", "AGENTS.md") and path.parent.parts and ".claude" not in path.parts:
        return [f"{path.parent}/**"]
    return subject.definition.listed("paths") or []


def first_reads(subject: Subject, folder: Path) -> list[tuple[str, Body]]:
    """The calls that make Claude Code load such instructions."""
    globs = scope_of(subject)
    stems = (re.split(r"[*?{\[]", glob)[0].rpartition("/")[0] for glob in globs)
    files = (
        path for stem in stems for path in (folder / stem).rglob("*") if path.is_file() and path.name != "CLAUDE.md"
    )
    one_of_each_type = {path.suffix: path for path in files if ".git" not in path.parts}
    return [("Read", {"file_path": str(path), "limit": 1}) for path in list(one_of_each_type.values())[:_READS]]


def rehearse(
    launch: ClaudeRequest, processes: ProcessManager, calls: Sequence[tuple[str, Body]] = ()
) -> tuple[Transcript, StandIn]:
    """Run Claude Code against a stand-in that makes these tool calls."""
    stand_in = StandIn(list(calls))
    waiting = Waiting(launch.timeout, 0.0, threading.Event())
    meter = Meter(Endpoint(stand_in), None, Pricing(ModelChoice(model="local"), {}), Allowance(0.0), waiting)
    return run_claude_code(launch, processes, meter), stand_in
