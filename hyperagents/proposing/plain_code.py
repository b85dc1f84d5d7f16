"""`reflect` on Python, for a model that cannot write edits: it is asked for one function, and we put that in place."""

from __future__ import annotations

import re

from hyperagents.errors import Refused
from hyperagents.models.messages import Body, answer_of
from hyperagents.models.meter import Meter
from hyperagents.proposing import plain
from hyperagents.proposing.causes import criticism_of
from hyperagents.proposing.reading import likeliest_files, within
from hyperagents.proposing.request import Mutation, ProposalRequest, ScoredExample
from hyperagents.proposing.splicing import spliced
from hyperagents.proposing.syntax import parse_error
from hyperagents.spec.targets import is_code
from hyperagents.spec.variant import Variant, diff
from hyperagents.util.text import one_line, shortened

ROLE = "You are a careful Python programmer."
PROGRAM_CHARS = 6000
REPLY_TOKENS = 500
_CODE_BLOCK = re.compile(r"```(?:py\w*)?[ \t]*\n(.*?)```", re.DOTALL)
_ASK = (
    "First say, in one sentence, what in these inputs the program does not handle. Then rewrite the function that is "
    "at fault, so that it handles that as well as all that it handles now. Keep its name and its parameters. Give that "
    "function and its imports in one code block, and stop."
)


def is_due(request: ProposalRequest) -> bool:
    """Whether this proposal should be to Python code. Where there is prose too, chance decides, by their lengths."""
    code = sum(len(request.parent.texts[path]) for path in _python_files(request))
    return bool(code) and (not plain.can_change(request) or request.rng.random() < code / request.parent.chars)


def propose(request: ProposalRequest, meter: Meter, max_tokens: int, instructions: str | None) -> Mutation:
    """Ask for a function, and once more if the first cannot be used."""
    failures = [example for example in request.examples if not example.passed]
    if not failures:
        raise Refused("there was no failure to learn from")
    paths = within(request.parent, _python_files(request), PROGRAM_CHARS)
    same_domain = [example for example in failures if example.domain == failures[0].domain]
    passes = [example for example in request.examples if example.passed and example.domain == failures[0].domain]
    parts = [
        f"{path}:\n```python\n{shortened(request.parent.texts[path].strip(), 2 * PROGRAM_CHARS)}\n```" for path in paths
    ]
    parts += plain.guidance(request)
    if passes:
        parts += ["The program gets these right, and must go on doing so:", *map(_case, passes)]
    parts += ["It gets these wrong:", *map(_case, same_domain[: plain.FAILURES_SHOWN]), _ASK]
    call = {"max_tokens": min(max_tokens, REPLY_TOKENS), "system": (instructions or ROLE).strip()}
    turns: list[Body] = [{"role": "user", "content": "\n\n".join(parts)}]
    reply = meter.complete(call | {"messages": turns})
    try:
        return _mutation_from(request, paths, reply)
    except Refused as refusal:
        turns.append({"role": "assistant", "content": answer_of(reply).strip() or "(no reply)"})
        turns.append({"role": "user", "content": f"That cannot be used: {refusal}. {_ASK}"})
    return _mutation_from(request, paths, meter.complete(call | {"messages": turns}))


def _python_files(request: ProposalRequest) -> list[str]:
    """Those that define something. The ones that a failure names go first."""
    texts = request.parent.texts
    paths = [path for path in likeliest_files(request) if is_code(path) and path.endswith(".py")]
    return [path for path in paths if "def " in texts[path] and not parse_error(path, texts[path])]


def _case(example: ScoredExample) -> str:
    lines = [f"Input: {plain.quoted(example.task.input)}", f"Output: {plain.quoted(example.outcome.output)}"]
    if not example.passed and example.task.expected:
        lines.append(f"Right output: {plain.quoted(example.task.expected)}")
    if not example.passed and (criticism := criticism_of(example)):
        lines.append(f"What went wrong: {shortened(criticism, 2 * plain.FIELD_CHARS)}")
    return "\n".join(lines)


def _mutation_from(request: ProposalRequest, paths: list[str], reply: Body) -> Mutation:
    blocks = [block for block in _CODE_BLOCK.findall(answer_of(reply)) if "def " in block]
    if not blocks and reply.get("stop_reason") == "max_tokens":
        raise Refused("its code was too long to be finished")
    for block in blocks or [answer_of(reply)]:  # it may quote the old code first, and may go on to worse versions
        try:
            variant = spliced(request.parent, paths, block)
            request.check(variant)
            return Mutation(variant, _summary(request.parent, variant))
        except Refused as reason:
            refusal = reason
    raise refusal


def _summary(before: Variant, after: Variant) -> str:
    changes = diff(before, after)
    lines = [
        line.strip() for change in changes for line in change.new if not re.match(r"\s*(#|import |from |def |$)", line)
    ]
    return one_line(f"in {', '.join(before.differs_in(after))}: {lines[0] if lines else 'remove some lines'}")
