"""The `reflect` operator: a model reads failures and changes the text. A weak reply costs one proposal at most."""

from __future__ import annotations

from importlib import resources

from hyperagents.errors import Refused, Unscored
from hyperagents.models.messages import TEXT, Body, answer_of, cached_system, json_in, object_of
from hyperagents.models.meter import Meter
from hyperagents.models.names import is_small
from hyperagents.proposing import plain, plain_code
from hyperagents.proposing.edits import Edit, Misplaced, Move, apply_edits, apply_moves
from hyperagents.proposing.evidence import evidence
from hyperagents.proposing.lab import Lab
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.reading import shown_files
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import ProposerConfig
from hyperagents.spec.variant import Variant
from hyperagents.util.text import one_line


class Unreadable(Refused):
    """A reply that is not in the form that was asked for."""


class Reflect(Operator):
    """Asks the proposer's model for a change."""

    needs_model = True

    def task_runs(self, config: ProposerConfig, baseline: Variant, settings: object) -> int:
        return plain_code.TASK_RUNS if prefers_plain(config) and any(map(plain_code.is_python, baseline)) else 0

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        assert context.meter
        return reflect(request, context.meter, context.config, context.instructions, context.lab)


def reflect(
    brief: ProposalRequest, meter: Meter, config: ProposerConfig, instructions: str | None, lab: Lab | None = None
) -> Mutation:
    """Ask the model for one change to the parent, in the form that suits the model.

    A small model is asked for one sentence, or one function. Any other is asked for edits, and for a sentence if it
    can give none.
    """
    is_plain = prefers_plain(config)
    try:
        if is_plain and plain_code.is_due(brief):
            return plain_code.propose(brief, meter, config.max_tokens, instructions, lab)
        if is_plain and plain.can_change(brief):
            return plain.propose(brief, meter, config.max_tokens, instructions)
        try:
            return _propose_edits(brief, meter, config.max_tokens, instructions)
        except (Unreadable, Misplaced):
            if config.plain is False or not plain.can_change(brief):
                raise
            return plain.propose(brief, meter, config.max_tokens, instructions)
    except Unscored as error:
        if error.kind == "timeout":  # the model is up, as its meter has made sure, and wrote without end
            raise Refused(str(error)) from None
        raise


def prefers_plain(config: ProposerConfig) -> bool:
    return is_small(config.model or "") if config.plain is None else config.plain


def instructions_or_default(custom: str | None) -> str:
    """The user's instructions for the proposer, or ours if there are none."""
    return (custom or packaged_text("instructions.md")).strip()


def packaged_text(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _propose_edits(request: ProposalRequest, meter: Meter, max_tokens: int, instructions: str | None) -> Mutation:
    system = instructions_or_default(instructions)
    files = shown_files(request, meter, {"max_tokens": max_tokens, "system": cached_system(system)})
    return ask_for_edits(request, meter, max_tokens, system, f"{files}\n\n{evidence(request)}")


def ask_for_edits(request: ProposalRequest, meter: Meter, max_tokens: int, system: str, question: str) -> Mutation:
    """Ask for edits as JSON, and apply them.

    A reply that cannot be used, or that the guard refuses, gets one chance of repair.
    """
    form = packaged_text("reply.md")
    if request.folders:
        form += f"\n{packaged_text('reply_in_folder.md')}"
    call = {"max_tokens": max_tokens, "system": cached_system(f"{system}\n\n{form}")}
    turns = [{"role": "user", "content": question}]
    schema = _schema(request)
    reply = meter.complete_as_json(call | {"messages": turns}, schema)
    try:
        return _mutation_from(request, reply)
    except Refused as refusal:
        repair = [
            {"role": "assistant", "content": answer_of(reply).strip() or "(no reply)"},
            {
                "role": "user",
                "content": f"That was refused: {refusal}. No edit was applied. Send the whole object again.",
            },
        ]
    return _mutation_from(request, meter.complete_as_json(call | {"messages": turns + repair}, schema))


def _schema(request: ProposalRequest) -> Body:
    """The JSON schema of a reply that edits the parent."""
    path = TEXT if request.folders else TEXT | {"enum": list(request.parent.texts)}
    changes = {"edits": {"type": "array", "items": object_of(path=path, old=TEXT, new=TEXT)}}
    if request.folders:
        changes["moves"] = {"type": "array", "items": object_of(path=TEXT, to=TEXT)}
    return object_of(summary=TEXT, **changes, memory=TEXT)


def _mutation_from(request: ProposalRequest, reply: Body) -> Mutation:
    """Apply the edits in a reply. Raises `Refused` if it cannot be read, or if the guard refuses the result."""
    if reply.get("stop_reason") == "max_tokens":
        raise Refused('the reply was cut off at the proposer\'s "max_tokens"')
    if reply.get("stop_reason") == "refusal":
        raise Refused("the proposer's model refused")
    try:
        answer = json_in(answer_of(reply))
        edits = [Edit(edit["path"], edit["old"], edit["new"]) for edit in answer["edits"]]
        moves = [Move(move["path"], move["to"]) for move in answer.get("moves") or []]
        if not all(isinstance(value, str) for change in (*edits, *moves) for value in vars(change).values()):
            raise TypeError
    except (ValueError, KeyError, TypeError):
        raise Unreadable('the reply is not a JSON object with "edits", each with "path", "old" and "new"') from None
    if answer.get("memory"):
        request.new_memory.append(str(answer["memory"]))
    variant = request.parent
    if edits or not moves:
        variant = apply_edits(variant, edits, may_add=bool(request.folders))
    variant = apply_moves(variant, moves)
    request.check(variant)
    return Mutation(variant, one_line(str(answer.get("summary") or "")) or describe(request.parent, variant))
