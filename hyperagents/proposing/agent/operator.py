"""The `agent` operator."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from hyperagents.errors import InputError, Refused, Unscored
from hyperagents.models.agent_runs import by_login
from hyperagents.models.function import FUNCTION_MODEL
from hyperagents.proposing.agent.runners import Assignment, run_in_claude_code, run_loop
from hyperagents.proposing.agent.tools import Toolbox
from hyperagents.proposing.evidence import evidence, tag
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.reading import files_text, listing
from hyperagents.proposing.reflect import instructions_or_default
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import ProposerConfig, Section
from hyperagents.spec.variant import Variant
from hyperagents.util.text import one_line

_SHOWN_AT_ONCE = 8000  # characters. A target this small is cheaper to show than to have fetched.
_NEARLY = 0.8  # of "max_proposal_cost_usd", past which it is not given another turn
_HOW = (
    "Work with your tools. Read what you need of the project, and change the target's files. If you can run tasks, "
    "try your change, and put right what fails. You have at most {turns} turns. "
    "End with one line that says what you changed."
)


class AgentSettings(Section):
    runner: Literal["loop", "claude-code"] | None = None  # by default the loop, unless a Claude Code login pays
    max_turns: int = Field(default=20, ge=1)
    max_task_runs: int = Field(default=10, ge=0)  # for each proposal


class Agent(Operator):
    """Gives the proposer's model tools, and hands in the draft that it leaves."""

    needs_model = True
    reads_project = True
    settings = AgentSettings

    def task_runs(self, config: ProposerConfig, baseline: Variant, settings: AgentSettings) -> int:
        return settings.max_task_runs

    def check(self, config: ProposerConfig) -> None:
        if config.model == FUNCTION_MODEL:
            raise InputError("the operator agent needs a model that can call tools, which a function cannot")

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        meter = context.meter
        assert meter
        tools = Toolbox(request, context)
        settings: AgentSettings = context.settings
        run = run_in_claude_code if settings.runner == "claude-code" or by_login(meter) else run_loop
        try:
            last_words = run(_assignment(request, context, tools), tools, context, meter)
        except Unscored as error:  # what it has paid for is not thrown away
            if error.kind not in ("budget", "timeout", "declined") or _objection(request, tools):
                raise
            last_words = ""
        variant = tools.draft.variant
        return Mutation(variant, one_line(last_words) or describe(request.parent, variant))


def _assignment(request: ProposalRequest, context: OperatorContext, tools: Toolbox) -> Assignment:
    parent = request.parent
    max_turns = context.settings.max_turns
    system = [instructions_or_default(context.instructions), _HOW.format(turns=max_turns)]
    if context.tools:
        system.append(f"Your own programs are in the folder $TOOLS, for run_command: {', '.join(context.tools)}.")
    files = files_text(parent, parent.texts) if parent.chars <= _SHOWN_AT_ONCE else tag("target", listing(parent))

    def is_spent() -> bool:
        assert context.meter and context.lab
        bound = context.config.max_proposal_cost_usd
        return bool(bound and context.meter.cost.usd + context.lab.cost.usd >= _NEARLY * bound)

    prompt = f"{files}\n\n{evidence(request)}"
    return Assignment("\n\n".join(system), prompt, max_turns, lambda: _objection(request, tools), is_spent)


def _objection(request: ProposalRequest, tools: Toolbox) -> str | None:
    try:
        request.check(tools.draft.variant)
    except Refused as refusal:
        return str(refusal)
    return None
