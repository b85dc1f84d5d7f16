"""The mutator rewrites itself, from the record of what its proposals gained."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hyperagents.errors import Refused
from hyperagents.models.meter import Meter
from hyperagents.proposing import plain, plain_code
from hyperagents.proposing.evidence import tag
from hyperagents.proposing.placing import Place
from hyperagents.proposing.reading import files_text
from hyperagents.proposing.reflect import ask_for_edits, instructions_or_default, packaged_text, prefers_plain
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.proposing.sentences import instruction_in
from hyperagents.spec.config import ProposerConfig
from hyperagents.spec.jobs import Credit
from hyperagents.spec.mutator import INSTRUCTIONS, instructions_of
from hyperagents.spec.targets import is_code
from hyperagents.spec.variant import Variant, unified_diff
from hyperagents.util.text import one_line, shortened

_DIFF_CHARS = 600
_SHOWN_PLAINLY = 3  # of the best edits, and of the worst
Load = Callable[[str], Variant]


def first_mutator(config: ProposerConfig, instructions: str | None, baseline: Variant) -> Variant:
    """For a project that has none: the instructions that the proposer would have had anyway."""
    if not instructions and prefers_plain(config):
        instructions = plain_code.ROLE if any(map(is_code, baseline)) else plain.ROLE
    return Variant({}).with_texts({INSTRUCTIONS: f"{instructions_or_default(instructions)}\n"})


def rewrite(
    request: ProposalRequest, credits: Sequence[Credit], load: Load, meter: Meter, config: ProposerConfig
) -> Mutation:
    """`request.parent` is the mutator. It is rewritten under its own instructions, so they bear on this too."""
    if prefers_plain(config):
        return _add_advice(request, credits, meter)
    system = f"{instructions_of(request.parent)}\n\n{packaged_text('rewrite.md')}"
    record = "\n\n".join(_account_of(credit, load) for credit in credits)
    question = "\n\n".join([files_text(request.parent, request.parent.texts), tag("record", record), *request.rules])
    return ask_for_edits(request, meter, config.max_tokens, system, question)


def _account_of(credit: Credit, load: Load) -> str:
    fate = 'fate="no gain"' if credit.gain is None else f'gain="{credit.gain:+.3f}"'
    diff = shortened(unified_diff(load(credit.before), load(credit.after), 0), _DIFF_CHARS) if credit.after else ""
    body = "\n".join(filter(None, [credit.summary, credit.reason, diff.rstrip()]))
    return tag("edit", body, f' by_version="{credit.version}" {fate}')


def _add_advice(request: ProposalRequest, credits: Sequence[Credit], meter: Meter) -> Mutation:
    """For a model that cannot write edits: one sentence of advice to itself."""
    ranked = sorted(credits, key=lambda credit: -(credit.gain or 0.0))
    helped = [credit for credit in ranked if (credit.gain or 0.0) > 0][:_SHOWN_PLAINLY]
    failed = [credit for credit in ranked if (credit.gain or 0.0) <= 0][-_SHOWN_PLAINLY:]
    parts = [
        "\n".join(
            [
                heading,
                *(f"- {one_line(credit.summary or f'one that was refused: {credit.reason}', 200)}" for credit in group),
            ]
        )
        for heading, group in (("These changes of yours helped:", helped), ("These did not:", failed))
        if group
    ]
    if not parts:
        raise Refused("there was no edit to learn from")
    parts.append(
        "Write one sentence of general advice to yourself, on how to write a change that helps. Start with a verb. "
        "Give only the advice."
    )
    call = {"max_tokens": plain.REPLY_TOKENS, "system": instructions_of(request.parent)}
    advice = instruction_in(meter.complete(call | {"messages": [{"role": "user", "content": "\n\n".join(parts)}]}))
    variant = Place(request.parent, INSTRUCTIONS, is_description=False).with_instruction(advice, request.rng)
    request.check(variant)
    return Mutation(variant, describe(request.parent, variant))
