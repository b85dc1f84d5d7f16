"""The `reflect` operator: a model reads failures and changes the text. A weak reply costs one proposal at most."""

from __future__ import annotations

import json
from collections.abc import Iterable
from importlib import resources

from hyperagents.errors import Refused, Unscored
from hyperagents.models.messages import TEXT, Body, answer_of, cached_system, json_in, object_of
from hyperagents.models.meter import Meter
from hyperagents.models.names import is_small
from hyperagents.proposing import plain
from hyperagents.proposing.edits import Edit, Misplaced, apply_edits
from hyperagents.proposing.evidence import evidence, tag
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import ProposerConfig
from hyperagents.util.text import one_line


class Unreadable(Refused):
    """A reply that is not in the form that was asked for."""


class Reflect(Operator):
    """Asks the proposer's model for a change."""

    needs_model = True

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        assert context.meter
        return reflect(request, context.meter, context.config, context.instructions)


def reflect(brief: ProposalRequest, meter: Meter, config: ProposerConfig, instructions: str | None) -> Mutation:
    """Ask the model for one change to the parent, in the form that suits the model.

    A small model is asked for one sentence. Any other is asked for edits, and for a sentence if it can give none.
    """
    prefers_plain = is_small(meter.model.name) if config.plain is None else config.plain
    try:
        if prefers_plain and plain.can_change(brief):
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


def instructions_or_default(custom: str | None) -> str:
    """The user's instructions for the proposer, or ours if there are none."""
    return (custom or _text("instructions.md")).strip()


def _text(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _propose_edits(request: ProposalRequest, meter: Meter, max_tokens: int, instructions: str | None) -> Mutation:
    """Ask the model for edits as JSON, and apply them.

    A reply that cannot be used, or that the guard refuses, gets one chance of repair.
    """
    files = [
        tag("file", text.replace("\r\n", "\n"), f" path={json.dumps(path)}")
        for path, text in request.parent.texts.items()
    ]
    turns = [{"role": "user", "content": "\n\n".join([*files, evidence(request)])}]
    system = cached_system(f"{instructions_or_default(instructions)}\n\n{_text('reply.md')}")
    call = {"max_tokens": max_tokens, "system": system}
    schema = _schema(request.parent.texts)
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


def _schema(paths: Iterable[str]) -> Body:
    """The JSON schema of a reply that edits these files."""
    edit = object_of(path=TEXT | {"enum": list(paths)}, old=TEXT, new=TEXT)
    return object_of(summary=TEXT, edits={"type": "array", "items": edit}, memory=TEXT)


def _mutation_from(request: ProposalRequest, reply: Body) -> Mutation:
    """Apply the edits in a reply. Raises `Refused` if it cannot be read, or if the guard refuses the result."""
    if reply.get("stop_reason") == "max_tokens":
        raise Refused('the reply was cut off at the proposer\'s "max_tokens"')
    if reply.get("stop_reason") == "refusal":
        raise Refused("the proposer's model refused")
    try:
        answer = json_in(answer_of(reply))
        edits = [Edit(edit["path"], edit["old"], edit["new"]) for edit in answer["edits"]]
        if not all(isinstance(value, str) for edit in edits for value in vars(edit).values()):
            raise TypeError
    except (ValueError, KeyError, TypeError):
        raise Unreadable('the reply is not a JSON object with "edits", each with "path", "old" and "new"') from None
    if answer.get("memory"):
        request.new_memory.append(str(answer["memory"]))
    variant = apply_edits(request.parent, edits)
    request.check(variant)
    return Mutation(variant, one_line(str(answer.get("summary") or "")) or describe(request.parent, variant))
