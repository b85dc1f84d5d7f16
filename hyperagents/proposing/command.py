"""The `command` operator: the user's own program edits a private copy in place."""

from __future__ import annotations

from hyperagents.errors import Unscored
from hyperagents.formats.files import dump_json
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.system.process import argv_of


class UserCommand(Operator):
    """Runs the proposer's "command" on a workspace, and reads the variant back."""

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        config = context.config
        assert config.command
        with context.workspace(request.parent) as workspace:
            feedback = workspace.scratch / "feedback.json"
            feedback.write_bytes(_feedback(request))
            memory = workspace.scratch / "memory.txt"
            memory.write_bytes(request.memory.encode("utf-8", "replace"))
            variables = workspace.variables | {
                "HYPERAGENTS_SEED": str(request.rng.getrandbits(31)),
                "HYPERAGENTS_MEMORY": str(memory),
                "HYPERAGENTS_TARGET_TEXT": None,  # an edit to that copy would be lost
            }
            argv = argv_of(config.command, context.source.root)
            argv += ["--agent-path", str(workspace.agent_path), "--feedback", str(feedback)]
            done = context.processes.run(argv, context.source.root, config.timeout, variables)
            if done.timed_out:
                raise Unscored("crash", f"the proposer's command did not finish within {config.timeout:g} s")
            if done.code:
                raise Unscored("crash", f"the proposer's command exited with status {done.code}{done.tail()}")
            if memory.is_file():
                notes = memory.read_bytes().decode("utf-8", "replace")
                if notes != request.memory:
                    request.new_memory.append(notes)
            variant = context.read_back(workspace)
        return Mutation(variant, describe(request.parent, variant))


def _feedback(request: ProposalRequest) -> bytes:
    """The JSON file that the command is given as `--feedback`."""
    examples = [
        {"domain": example.domain, "task": example.task.data}
        | example.outcome.model_dump(include={"score", "output", "feedback", "trace", "ending"})
        for example in request.examples
    ]
    lists = {"examples": examples, "notes": request.notes, "tried": request.tried, "rules": request.rules}
    return dump_json({**lists, **request.purpose})
