"""A command-line agent that asks its model once, and an operator that appends what it says."""

import sys
from pathlib import Path

from hyperagents.api.plugins import (
    AgentRequest,
    AgentResult,
    GatewayAccess,
    Mutation,
    Operator,
    OperatorContext,
    ProcessManager,
    ProposalRequest,
    Unscored,
)

PROGRAM = Path(__file__).with_name("scribe.py")


class Scribe:
    def version(self) -> str:
        return "1.0"

    def run(self, request: AgentRequest, processes: ProcessManager, gateway: GatewayAccess | None) -> AgentResult:
        assert gateway
        argv = [sys.executable, "-I", str(PROGRAM), request.model, str(request.max_tokens), request.prompt]
        ending = processes.run(argv, request.folder, request.timeout, gateway.variables, gateway.is_waiting)
        if ending.code != 0:
            return AgentResult(text="", failure=Unscored("crash", f"scribe failed: {ending.output}"))
        return AgentResult(text=ending.output.strip())


class AskScribe(Operator):
    needs_model = True

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        assert context.meter
        feedback = "\n".join(example.outcome.feedback for example in request.examples)
        with context.workspace(request.parent) as workspace:
            question = AgentRequest(
                prompt=f"Write one line for a prompt that had this feedback:\n{feedback}",
                folder=workspace.folder,
                model=context.meter.model.name,
                timeout=context.config.timeout,
                max_tokens=200,
            )
            line = context.run_agent("scribe", question).text
            with (workspace.folder / next(iter(request.parent.texts))).open("a") as file:
                print(line, file=file)
            return Mutation(context.read_back(workspace), f'append "{line}"')
