"""A run of Claude Code with tools, on a job's meters: through the gateway, or on the user's login."""

from __future__ import annotations

from hyperagents.agents.claude_code.launch import ClaudeRequest, start
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.errors import Unscored
from hyperagents.models import gateway
from hyperagents.models.claude_code import ClaudeCodeModel
from hyperagents.models.meter import Meter
from hyperagents.system.process import ProcessManager


def by_login(meter: Meter) -> bool:
    return isinstance(meter.model, ClaudeCodeModel)


def run_claude_code(launch: ClaudeRequest, processes: ProcessManager, *meters: Meter) -> Transcript:
    """One meter for each model that the run should use. Raises `Unscored` unless those gave it an answer."""
    if by_login(meters[0]):
        with meters[0].unmetered() as report:
            report((turn := start(launch, processes)).cost)
    else:
        with gateway.serve(meters[0], processes.secrets, meters[1:]) as served:
            turn = start(launch, processes, served.variables, lambda: any(meter.is_waiting() for meter in meters))
            if not turn.failure:  # a configured effort cannot have been dropped: the meter adds it to every request
                served.forgive_rejections()
    if failure := turn.failure:
        raise failure
    if other := turn.wrong_model(meter.model.name for meter in meters):
        raise Unscored("blocked", f"{other} answered in place of {meters[-1].model.name}")
    return turn
