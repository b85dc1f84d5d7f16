"""Operators that need no model: adding a worked example, and deleting a passage."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator

from hyperagents.errors import Refused
from hyperagents.formats.front_matter import body_start
from hyperagents.proposing.edits import Edit, apply_edits
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.targets import is_prose, key_of, main_file_first
from hyperagents.spec.variant import Variant
from hyperagents.util.text import one_line

HEADING = "Examples:"
_EXAMPLE = re.compile(r"(?:\r?\n)*^Input: (?:.*\S.*\n)+?Output: .*\S(?:\r?\n.*\S)*", re.MULTILINE)
_PASSAGE = re.compile(r"^(```|~~~).*?^\1[^\n]*\n?|^[^\n]*\S[^\n]*\n?", re.MULTILINE | re.DOTALL)


def add_example(brief: ProposalRequest) -> Mutation | None:
    """Add a failed task with its right answer. The more examples there are, the likelier it takes the place of one."""

    def drafts() -> Iterator[Mutation]:
        for path, text in _prose(brief.parent)[:1]:
            present = list(_EXAMPLE.finditer(text))
            for shown in brief.examples:
                if shown.task.expected is None or shown.task.input.strip() in text:
                    continue
                example = f"Input: {shown.task.input.strip()}\nOutput: {shown.task.expected.strip()}"
                name = f'the example "{one_line(shown.task.input, 60)}"'
                heading = f"\n{HEADING}\n" * (not present and HEADING not in text)
                addition = Edit(path, "", f"{heading}\n{example}")
                options = [Mutation(apply_edits(brief.parent, [addition]), f"add {name}")]
                if present:
                    old = brief.rng.choice(present)
                    without = brief.parent.with_texts({path: text[: old.start()] + text[old.end() :]})
                    options.append(Mutation(apply_edits(without, [addition]), f"swap in {name}"))
                yield from reversed(options) if brief.rng.random() < len(present) / (len(present) + 3) else options

    return _first_allowed(brief, drafts())


def delete(brief: ProposalRequest) -> Mutation | None:
    """Remove one line, one fenced block or one worked example."""
    cuts = []
    for path, text in _prose(brief.parent):
        start = 0 if key_of(path) else body_start(text)
        examples = [match.span() for match in _EXAMPLE.finditer(text, start)]
        lines = [match.span() for match in _PASSAGE.finditer(text, start)]
        spans = examples + [(a, b) for a, b in lines if not any(c <= a < d for c, d in examples)]
        cuts += [(path, text[:a] + text[b:]) for a, b in spans]
    brief.rng.shuffle(cuts)
    variants = (brief.parent.with_texts({path: text}) for path, text in cuts)
    return _first_allowed(brief, (Mutation(variant, describe(brief.parent, variant)) for variant in variants))


def _prose(variant: Variant) -> list[tuple[str, str]]:
    """The parts that are prompts and not code, a skill's main file first."""
    parts = (part for part in variant.texts if is_prose(part) and not part.endswith(".md::description"))
    return [(part, variant.texts[part]) for part in main_file_first(parts)]


def _first_allowed(brief: ProposalRequest, drafts: Iterable[Mutation]) -> Mutation | None:
    for draft in drafts:
        with contextlib.suppress(Refused):
            brief.check(draft.variant)
            return draft
    return None


class AddExample(Operator):
    is_free = True

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation | None:
        return add_example(request)


class Delete(Operator):
    is_free = True
    weight = 0.2

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation | None:
        return delete(request)
