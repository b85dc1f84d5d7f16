"""`reflect` for a model that cannot write edits: it is asked for one instruction, and we put that in its place.

Shown tags, rules and a JSON format, a small model loses track of which text is the prompt, and edits at random. Told in
plain words what went wrong, it writes a useful sentence.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from hyperagents.errors import Refused
from hyperagents.models.messages import Body, answer_of
from hyperagents.models.meter import Meter
from hyperagents.proposing.causes import Cause, criticism_of, failures_by_cause
from hyperagents.proposing.placing import Place, places_in
from hyperagents.proposing.request import Mutation, ProposalRequest, ScoredExample, describe
from hyperagents.proposing.sentences import instruction_in
from hyperagents.util.text import one_line, shortened

TRIES = 3
FAILURES_SHOWN = 3
SHORT_PROMPT_CHARS = 1000
PROMPT_CHARS = 8000
FIELD_CHARS = 300
REPLY_TOKENS = 150
ROLE = "You write clear, direct instructions for an assistant."
_ONLY = "Give only the instruction."
_FORM = "tells it exactly what form its reply must have, and what to leave out. Start with a verb."
_FORBID = 'forbids what it did wrong. Start with "Do not".'
_BARE = 'says what alone it must reply with, and what to leave out. Start with "Reply with only".'
_GENERAL = "would make it give the right replies to other inputs like these. Start with a verb."
# By cause: what we tell the model that we saw, and the ways in which it may be asked for "one new instruction that...".
_ASKS = {
    Cause.EXTRA_WORDS: ("Its replies have more words than the right replies.", [_FORM, _FORBID, _BARE]),
    Cause.TOO_LONG: ("Its replies are much too long.", [_FORM, _FORBID]),
    Cause.REFUSED: ("It refused these, though they are part of its work.", [_GENERAL]),
    Cause.CRITICISED: (
        "Look at what was wrong with its replies.",
        ["tells it what every reply must do, to put that right. Start with a verb.", _FORBID],
    ),
    Cause.WRONG: ("Its replies differ from the right replies.", [_GENERAL, _FORM]),
    Cause.ROUTING: (
        "These instructions decide which inputs it is given.",
        ['says which kind of input it is for. Start with "Use it".', 'says what it is not for. Start with "Not for".'],
    ),
}
_MEASURED = re.compile(r"fitness changed by about ([-+][\d.]+)$")


def can_change(request: ProposalRequest) -> bool:
    """Whether there is prose that the guard would let it add to."""
    return bool(places_in(request))


def propose(request: ProposalRequest, meter: Meter, max_tokens: int, instructions: str | None) -> Mutation:
    """Ask for one instruction and put it in its place, trying a few questions until the guard allows the result."""
    call = {"max_tokens": min(max_tokens, REPLY_TOKENS), "system": (instructions or ROLE).strip()}
    if request.shortens:
        return _shorten(request, meter, call)
    refusal = Refused("there was no failure to learn from")
    for _, (place, question) in zip(range(TRIES), _questions(request), strict=False):
        turns = [{"role": "user", "content": question}]
        try:
            instruction = instruction_in(meter.complete(call | {"messages": turns}))
            variant = place.with_instruction(instruction, request.rng)
            request.check(variant)
        except Refused as reason:
            refusal = reason
            continue
        _take_notes(request, meter, call, [*turns, {"role": "assistant", "content": instruction}])
        return Mutation(variant, describe(request.parent, variant))
    raise refusal


def _questions(request: ProposalRequest) -> Iterator[tuple[Place, str]]:
    """Questions for the model, each with the place that its answer would go.

    They are about the commonest cause first. Chance picks among the ways to ask, so that proposals differ.
    """
    places = places_in(request)
    for cause, failures in failures_by_cause(request.examples).items():
        fitting = [place for place in places if place.is_description == (cause is Cause.ROUTING)]
        place = (fitting or places)[0]
        observation, wishes = _ASKS[cause]
        asks = [(failures, wish) for wish in wishes]
        if cause is Cause.WRONG:
            asks += _contrasts(failures)
        for examples, wish in request.rng.sample(asks, len(asks)):
            cases = "\n\n".join(map(_case, examples[:FAILURES_SHOWN]))
            task = f"{observation} Write one new instruction that {wish} {_ONLY}"
            context = _context(request, _shown_of(place.text.strip(), cause))
            yield place, "\n\n".join([*context, f"It got these wrong:\n\n{cases}", task])


def _contrasts(failures: Sequence[ScoredExample]) -> list[tuple[list[ScoredExample], str]]:
    """Where the right answer is a label, a rule for that label can be asked for."""
    labels = [
        example.task.expected
        for example in failures
        if re.fullmatch(r"[^\W\d][\w -]{0,40}", example.task.expected or "")
    ]
    return [
        (
            [example for example in failures if example.task.expected == label],
            f'says, in general terms, when the right reply is "{label}". Start with "If".',
        )
        for label in dict.fromkeys(labels)
    ]


def _shown_of(prompt: str, cause: Cause) -> str:
    """As much of the prompt as the model is shown.

    For a fault of form, that is only the two ends of a long prompt. Shown it all, the model restates the fault's cause.
    """
    first, *rest = re.split(r"\n\s*\n", prompt)
    if cause in (Cause.EXTRA_WORDS, Cause.TOO_LONG) and len(prompt) > SHORT_PROMPT_CHARS and rest[1:]:
        prompt = f"{first}\n[...]\n{rest[-1]}"
    return shortened(prompt, PROMPT_CHARS)


def _context(request: ProposalRequest, prompt: str) -> list[str]:
    """The paragraphs that open a question.

    The prompt comes first, so that a server can reuse its reading of it.
    """
    return [f'The assistant has these instructions:\n"""\n{prompt}\n"""', *guidance(request)]


def guidance(request: ProposalRequest) -> list[str]:
    """A paragraph for each thing that the user has said, and one for the model's own note."""
    parts = [f"{name.capitalize()}: {text}" for name, text in request.purpose.items()]
    parts += [f"Its owner says: {note}" for note in request.notes]
    if request.memory:
        parts.append(f"Your note from earlier work: {one_line(request.memory, FIELD_CHARS)}")
    return parts


def _case(example: ScoredExample) -> str:
    """One failed task, in plain words."""
    lines = [f"Input: {shortened(example.task.input, FIELD_CHARS)}", f"Its reply: {quoted(example.outcome.output)}"]
    if example.task.expected:
        lines.append(f"The right reply: {quoted(example.task.expected)}")
    if criticism := criticism_of(example):
        lines.append(f"What was wrong: {one_line(criticism, FIELD_CHARS)}")
    return "\n".join(lines)


def quoted(text: str) -> str:
    return json.dumps(shortened(text.strip(), FIELD_CHARS), ensure_ascii=False)


def _shorten(request: ProposalRequest, meter: Meter, call: Body) -> Mutation:
    """Ask for one line in fewer words. The longer a line is, the likelier it is chosen."""
    lines = [(place, line) for place in places_in(request) for line in place.plain_lines()]
    refusal = Refused("no line is long enough to shorten")
    lines.sort(key=lambda placed_line: request.rng.expovariate(len(placed_line[1])))
    for place, line in lines[:TRIES]:
        question = f"Say this in fewer words, and keep its meaning. {_ONLY}\n\n{line}"
        try:
            shorter = instruction_in(meter.complete(call | {"messages": [{"role": "user", "content": question}]}))
            if len(shorter) >= len(line):
                raise Refused("its line was no shorter")
            variant = place.with_line_replaced(line, shorter)
            request.check(variant)
            return Mutation(variant, describe(request.parent, variant))
        except Refused as reason:
            refusal = reason
    raise refusal


def _take_notes(request: ProposalRequest, meter: Meter, call: Body, turns: list[Body]) -> None:
    """Ask the model for a note to itself on what kind of change helps.

    It is asked only where there is something to learn: an earlier change that helped, and one that did not.
    """
    changes = {}  # what each did to fitness
    for line in request.tried:
        if measured := _MEASURED.search(line):
            changes[line[: measured.start()]] = float(measured[1])
    if not changes or not min(changes.values()) <= 0 < max(changes.values()):
        return
    best = max(changes, key=changes.__getitem__)
    worst = min(changes, key=changes.__getitem__)
    question = (
        f"This earlier change helped: {best.rstrip(': ')}\nThis one did not: {worst.rstrip(': ')}\n\n"
        "In one short sentence, what kind of change helps?"
    )
    reply = meter.complete(call | {"messages": [*turns, {"role": "user", "content": question}]})
    if reply.get("stop_reason") != "end_turn":
        return
    if note := one_line(answer_of(reply), FIELD_CHARS):
        request.new_memory.append(note)
