"""A run of an agent on a job's meters: through the gateway, or on the user's login."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from hyperagents.agents.claude_code.launch import ClaudeRequest, start
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.agents.interface import AgentRequest, AgentResult, GatewayAccess
from hyperagents.agents.registry import AGENT_CLIS, CLAUDE_CODE
from hyperagents.errors import Unscored
from hyperagents.models import gateway
from hyperagents.models.claude_code import ClaudeCodeModel
from hyperagents.models.meter import Meter
from hyperagents.system.process import ProcessManager

Run = TypeVar("Run", AgentResult, Transcript)


def by_login(meter: Meter) -> bool:
    """Whether the meter's model is paid for by a Claude Code login, so that its calls do not pass through us."""
    return isinstance(meter.model, ClaudeCodeModel)


def run_agent(name: str, request: AgentRequest, processes: ProcessManager, meter: Meter) -> AgentResult:
    """Run the named agent on the meter's model. Raises `Unscored` unless the model gave it an answer."""
    if by_login(meter) and name != CLAUDE_CODE:
        raise Unscored("contract", f"a Claude Code login cannot pay for the agent {name}. It needs an API key")
    return _metered(partial(AGENT_CLIS.get(name).run, request, processes), processes, [meter])


def run_claude_code(request: ClaudeRequest, processes: ProcessManager, *meters: Meter) -> Transcript:
    """Run as `run_agent` does, with all of Claude Code's options, and one meter for each model that it should use."""

    def run(access: GatewayAccess | None) -> Transcript:
        if access:
            return start(request, processes, access.variables, access.is_waiting)
        return start(request, processes)

    transcript = _metered(run, processes, meters)
    if other := transcript.wrong_model(meter.model.name for meter in meters):
        raise Unscored("blocked", f"{other} answered in place of {request.model}")
    return transcript


def _metered(run: Callable[[GatewayAccess | None], Run], processes: ProcessManager, meters: Sequence[Meter]) -> Run:
    """Call `run` with a gateway to the meters, or with none on a login. Count its cost, and raise its failure."""
    if by_login(meters[0]):
        with meters[0].unmetered() as report:
            result = run(None)
            report(result.cost)
    else:
        with gateway.serve(gateway.Gateway(meters, processes.secrets)) as served:
            result = run(GatewayAccess(served.variables, served.is_waiting))
            if not result.failure:  # a configured effort cannot have been dropped: the meter adds it to every request
                served.forgive_rejections()
    if failure := result.failure:
        raise failure
    return result
