"""The `claude-code` operator: Claude Code edits a private copy of the variant with its own tools."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from hyperagents.agents.interface import AgentRequest
from hyperagents.agents.registry import AGENT_CLIS, CLAUDE_CODE
from hyperagents.errors import Refused
from hyperagents.formats.front_matter import mended
from hyperagents.proposing.evidence import evidence
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.reflect import instructions_or_default
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import ProposerConfig
from hyperagents.util.text import one_line

TURNS = 30
_HOW = (
    "The files are in your working directory. Read them, and make your edits with the Edit tool. Add no file. "
    "Then reply with one line that says what you changed."
)


class EditWithTools(Operator):
    """Has Claude Code edit the variant's parts, each as a file in a temporary folder."""

    needs_model = True

    def check(self, config: ProposerConfig) -> None:
        AGENT_CLIS.get(CLAUDE_CODE).version()

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        assert context.meter
        texts = request.parent.texts
        with tempfile.TemporaryDirectory(prefix=context.processes.scratch_prefix) as folder:
            paths = {part: Path(folder, _plain_name(number, part)) for number, part in enumerate(texts, 1)}
            for part, path in paths.items():
                path.write_bytes(request.parent[part])
            listing = "\n".join(f"- {path.name} is {part}" for part, path in paths.items())
            agent_request = AgentRequest(
                prompt=f"{listing}\n\n{evidence(request)}",
                folder=Path(folder),
                model=context.meter.model.name,
                timeout=context.config.timeout,
                max_tokens=context.config.max_tokens,
                effort=context.config.effort,
                system=f"{instructions_or_default(context.instructions)}\n\n{_HOW}",
                access="edit",
                max_turns=TURNS,
            )
            result = context.run_agent(CLAUDE_CODE, agent_request)
            if result.unfinished:
                raise Refused(f"the proposer did not finish. {result.unfinished}")
            edited = {part: path.read_bytes().decode("utf-8", "replace") for part, path in paths.items()}
        variant = request.parent.with_texts({part: mended(texts[part], text) for part, text in edited.items()})
        return Mutation(variant, one_line(result.text) or describe(request.parent, variant))


def _plain_name(number: int, part: str) -> str:
    """The name of a part's file in the temporary folder.

    It is not its real path, since Claude Code will not write to `.claude`, and would obey a CLAUDE.md.
    """
    return f"{number}-" + re.sub(r"[^\w.-]+", "-", part)[-100:]
