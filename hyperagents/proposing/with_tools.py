"""The `claude-code` operator: Claude Code edits a private copy of the variant with its own tools."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from hyperagents.agents.claude_code.launch import READING, ClaudeRequest
from hyperagents.errors import Refused
from hyperagents.formats.front_matter import mended
from hyperagents.models.agent_runs import run_claude_code
from hyperagents.models.meter import Meter
from hyperagents.proposing.evidence import evidence
from hyperagents.proposing.reflect import instructions_or_default
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import ProposerConfig
from hyperagents.system.process import ProcessManager
from hyperagents.util.text import one_line

TURNS = 30
_HOW = (
    "The files are in your working directory. Read them, and make your edits with the Edit tool. Add no file. "
    "Then reply with one line that says what you changed."
)


def edit_with_tools(
    brief: ProposalRequest, meter: Meter, config: ProposerConfig, instructions: str | None, processes: ProcessManager
) -> Mutation:
    with tempfile.TemporaryDirectory(prefix=processes.scratch_prefix) as made:
        # Under plain names, since Claude Code will not write to `.claude`, and would obey a CLAUDE.md.
        texts = brief.parent.texts
        paths = {part: Path(made, f"{n}-" + re.sub(r"[^\w.-]+", "-", part)[-100:]) for n, part in enumerate(texts, 1)}
        for part, path in paths.items():
            path.write_bytes(brief.parent[part])
        listing = "\n".join(f"- {path.name} is {part}" for part, path in paths.items())
        launch = ClaudeRequest(
            f"{listing}\n\n{evidence(brief)}",
            Path(made),
            meter.model.name,
            config.timeout,
            config.max_tokens,
            config.effort,
            tools=[*READING, "Edit"],
            system=f"{instructions_or_default(instructions)}\n\n{_HOW}",
            arguments=["--max-turns", str(TURNS)],
        )
        turn = run_claude_code(launch, processes, meter)
        if turn.unfinished:
            raise Refused(f"the proposer did not finish. {turn.unfinished}")
        edited = {part: path.read_bytes().decode("utf-8", "replace") for part, path in paths.items()}
    variant = brief.parent.with_texts({part: mended(texts[part], text) for part, text in edited.items()})
    brief.check(variant)
    return Mutation(variant, one_line(turn.text) or describe(brief.parent, variant))
