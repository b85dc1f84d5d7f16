"""The `command` operator: the user's own program edits a private copy in place."""

from __future__ import annotations

from hyperagents.errors import Unscored
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.formats.files import dump_json
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import ProposerConfig
from hyperagents.system.process import ProcessManager, argv_of


def run_command(
    brief: ProposalRequest, config: ProposerConfig, source: WorkspaceSource, processes: ProcessManager
) -> Mutation:
    assert config.command
    examples = [
        {"domain": shown.domain, "task": shown.task.data}
        | shown.outcome.model_dump(include={"score", "output", "feedback", "trace", "ending"})
        for shown in brief.examples
    ]
    with Workspace(source, brief.parent, source.snapshot.targets) as workspace:
        feedback = workspace.scratch / "feedback.json"
        lists = {"examples": examples, "notes": brief.notes, "tried": brief.tried, "rules": brief.rules}
        feedback.write_bytes(dump_json({**lists, **brief.purpose}))
        arguments = ["--agent-path", str(workspace.agent_path), "--feedback", str(feedback)]
        variables = workspace.variables | {"HYPERAGENTS_SEED": str(brief.rng.getrandbits(31))}
        variables["HYPERAGENTS_MEMORY"] = str(memory := workspace.scratch / "memory.txt")
        memory.write_bytes(brief.memory.encode("utf-8", "replace"))
        variables["HYPERAGENTS_TARGET_TEXT"] = None  # an edit to that copy would be lost
        done = processes.run(
            [*argv_of(config.command, source.root), *arguments], source.root, config.timeout, variables
        )
        if done.timed_out:
            raise Unscored("crash", f"the proposer's command did not finish within {config.timeout:g} s")
        if done.code:
            raise Unscored("crash", f"the proposer's command exited with status {done.code}{done.tail()}")
        if memory.is_file() and (notes := memory.read_bytes().decode("utf-8", "replace")) != brief.memory:
            brief.new_memory.append(notes)
        variant = source.snapshot.read_edited(workspace.folder)
    brief.check(variant)
    return Mutation(variant, describe(brief.parent, variant))
