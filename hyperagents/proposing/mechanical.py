"""Operators that need no model: adding a worked example, and deleting a passage."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator

from hyperagents.errors import Refused
from hyperagents.formats.front_matter import body_start
from hyperagents.formats.sections import main_sections
from hyperagents.proposing.edits import Edit, apply_edits
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.targets import is_prose, key_of, main_file_first
from hyperagents.spec.variant import Variant
from hyperagents.util.text import one_line

HEADING = "Examples:"
_EXAMPLE = re.compile(r"(?:\r?\n)*^Input: (?:.*\S.*\n)+?Output: .*\S(?:\r?\n.*\S)*", re.MULTILINE)
_PASSAGE = re.compile(r"^(```|~~~).*?^\1[^\n]*\n?|^[^\n]*\S[^\n]*\n?", re.MULTILINE | re.DOTALL)


def add_example(request: ProposalRequest) -> Mutation | None:
    """Add a failed task with its right answer. The more examples there are, the likelier it takes the place of one."""
    return _first_allowed(request, _with_an_example(request))


def _with_an_example(request: ProposalRequest) -> Iterator[Mutation]:
    """Each way of putting one more example into the first prompt, in the order in which to try them."""
    prompts = _prose(request.parent)
    if not prompts:
        return
    path, text = prompts[0]
    present = list(_EXAMPLE.finditer(text))
    heading = "" if present or HEADING in text else f"\n{HEADING}\n"
    for example in request.examples:
        task = example.task
        if task.expected is None or task.input.strip() in text:
            continue
        addition = Edit(path, "", f"{heading}\nInput: {task.input.strip()}\nOutput: {task.expected.strip()}")
        name = f'the example "{one_line(task.input, 60)}"'
        options = [Mutation(apply_edits(request.parent, [addition]), f"add {name}")]
        if present:
            old = request.rng.choice(present)
            without = request.parent.with_texts({path: text[: old.start()] + text[old.end() :]})
            options.append(Mutation(apply_edits(without, [addition]), f"swap in {name}"))
        if request.rng.random() < len(present) / (len(present) + 3):
            options.reverse()
        yield from options


def delete(request: ProposalRequest) -> Mutation | None:
    """Remove one line, one fenced block, one section or one worked example."""
    cuts = []
    for path, text in _prose(request.parent):
        spans = _removable_spans(text, 0 if key_of(path) else body_start(text))
        spans += [(section.start, section.end) for section in main_sections(text)]
        cuts += [(path, text[:start] + text[end:]) for start, end in spans]
    request.rng.shuffle(cuts)
    variants = (request.parent.with_texts({path: text}) for path, text in cuts)
    return _first_allowed(request, (Mutation(variant, describe(request.parent, variant)) for variant in variants))


def _removable_spans(text: str, body_offset: int) -> list[tuple[int, int]]:
    """The start and the end of each worked example, and then of each line or fenced block outside those."""
    examples = [match.span() for match in _EXAMPLE.finditer(text, body_offset)]
    passages = []
    for match in _PASSAGE.finditer(text, body_offset):
        if not any(start <= match.start() < end for start, end in examples):
            passages.append(match.span())
    return examples + passages


def _prose(variant: Variant) -> list[tuple[str, str]]:
    """The parts that are prompts and not code, a skill's main file first."""
    parts = (part for part in variant.texts if is_prose(part) and not part.endswith(".md::description"))
    return [(part, variant.texts[part]) for part in main_file_first(parts)]


def _first_allowed(request: ProposalRequest, mutations: Iterable[Mutation]) -> Mutation | None:
    for mutation in mutations:
        with contextlib.suppress(Refused):
            request.check(mutation.variant)
            return mutation
    return None


class AddExample(Operator):
    """The `example` operator, which adds a failed task with its right answer."""

    is_free = True

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation | None:
        return add_example(request)


class Delete(Operator):
    """The `delete` operator, which removes one passage."""

    is_free = True
    weight = 0.2

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation | None:
        return delete(request)
