"""The `command` operator: the user's own program edits a private copy in place."""

from __future__ import annotations

from hyperagents.errors import Unscored
from hyperagents.evaluation.box import Box, Variables
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats.files import dump_json
from hyperagents.models.application_gateway import ApplicationGateway
from hyperagents.models.gateway import serve
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.store.snapshot import is_own_file
from hyperagents.system.process import Exit, argv_of

_MEMORY = "memory.txt"


class UserCommand(Operator):
    """Runs the proposer's "command" on a workspace, and reads the variant back."""

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        if not context.config.isolate:
            with context.workspace(request.parent) as workspace:
                return _propose(request, context, workspace, None)
        with context.box(request.parent) as box:
            return _propose(request, context, box.workspace, box)


def _propose(request: ProposalRequest, context: OperatorContext, workspace: Workspace, box: Box | None) -> Mutation:
    config = context.config
    assert config.command
    folder = box.exchange if box else workspace.scratch
    feedback = _feedback(request)
    (folder / "feedback.json").write_bytes(feedback)
    (folder / _MEMORY).write_bytes(request.memory.encode("utf-8", "replace"))
    variables = workspace.variables | {
        "HYPERAGENTS_SEED": str(request.rng.getrandbits(31)),
        "HYPERAGENTS_MEMORY": str(folder / _MEMORY),
        "HYPERAGENTS_TARGET_TEXT": None,  # an edit to that copy would be lost
    }
    argv = argv_of(config.command, workspace.cwd)
    argv += ["--agent-path", str(workspace.agent_path), "--feedback", str(folder / "feedback.json")]
    context.transcript.add("input", feedback.decode("utf-8", "replace"))
    if box:
        done = _run_isolated(context, box, argv, variables)
    else:
        done = context.processes.run(argv, workspace.cwd, config.timeout, variables)
    context.transcript.add("output", done.output)
    if done.timed_out:
        raise Unscored("crash", f"the proposer's command did not finish within {config.timeout:g} s")
    if done.code:
        raise Unscored("crash", f"the proposer's command exited with status {done.code}{done.tail()}")
    if is_own_file(workspace.scratch, (folder / _MEMORY).relative_to(workspace.scratch).as_posix()):
        notes = (folder / _MEMORY).read_bytes().decode("utf-8", "replace")
        if notes != request.memory:
            request.new_memory.append(notes)
    variant = context.read_back(workspace)
    return Mutation(variant, describe(request.parent, variant))


def _run_isolated(context: OperatorContext, box: Box, argv: list[str], variables: Variables) -> Exit:
    """It can spend only through the gateway, and has that only if the proposer has a model."""
    meter = context.meter
    if not meter or meter.priced:
        context.report_cost(0.0)
    if not meter:
        return box.run(argv, context.config.timeout, variables)
    with serve(ApplicationGateway(meter, lambda _: meter, context.processes.secrets)) as gateway:
        return box.run(argv, context.config.timeout, variables, gateway)


def _feedback(request: ProposalRequest) -> bytes:
    """The JSON file that the command is given as `--feedback`."""
    examples = [
        {"domain": example.domain, "task": example.task.data}
        | example.outcome.model_dump(include={"score", "output", "feedback", "trace", "ending"})
        for example in request.examples
    ]
    lists = {"examples": examples, "notes": request.notes, "tried": request.tried, "rules": request.rules}
    return dump_json({**lists, **request.purpose})
