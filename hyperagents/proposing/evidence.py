"""What a capable proposer is shown: each task's own data in tags, and our remarks apart from it."""

from __future__ import annotations

import json
from collections.abc import Iterable

from hyperagents.proposing.causes import failures_by_cause
from hyperagents.proposing.request import ProposalRequest, ScoredExample
from hyperagents.util.text import shortened

FIELD_CHARS = 3000
_ANGLES = (
    "Look for text that misleads, or that conflicts with other text, and correct or remove it.",
    "Look for something that the files leave unsaid, and say it.",
    "Look for cases that are being confused, and say how to tell them apart.",
    "Look for a step that is being skipped, and make the order of the work plain.",
)


def evidence(request: ProposalRequest) -> str:
    """The part of a proposer's prompt that tells how the parent did, what was tried, and what the rules are."""
    sections = [tag(name, text) for name, text in request.purpose.items()]
    for cause, failures in failures_by_cause(request.examples).items():
        sections.append(tag("failures", results_text(failures, request), f' in_which="{cause.value}"'))
    if passes := [example for example in request.examples if example.passed]:
        sections.append(tag("passes", results_text(passes, request)))
    lists = {"rules": request.rules, "notes_from_the_user": request.notes, "already_tried": request.tried}
    sections += [tag(name, _bullets(lines)) for name, lines in lists.items() if lines]
    if request.memory:
        sections.append(tag("memory", request.memory))
    if request.tried and not request.shortens:
        sections.append(
            f"Try a fix of another kind than those already tried. If it fits: {request.rng.choice(_ANGLES)}"
        )
    return "\n\n".join(sections)


def tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>\n{text}\n</{name}>"


def results_text(examples: Iterable[ScoredExample], request: ProposalRequest, *, with_ids: bool = False) -> str:
    return "\n\n".join(_result(example, with_cost=request.shortens, with_id=with_ids) for example in examples)


def _result(example: ScoredExample, *, with_cost: bool, with_id: bool) -> str:
    task = example.task
    outcome = example.outcome
    fields = {
        "input": task.input,
        "output": outcome.output or "(nothing)",
        "expected": task.expected,
        "feedback": outcome.feedback,
        "trace": outcome.trace,
    }
    score_name = "score_of_its_batch" if outcome.block else "score"
    attributes = f' domain="{example.domain}" {score_name}="{outcome.score:.2f}"'
    if with_id:
        attributes += f" id={json.dumps(task.id)}"
    if with_cost and outcome.cost_usd:
        attributes += f' dollars="{outcome.cost_usd:.3g}"'
    if outcome.ending:
        attributes += f' reply="{outcome.ending}"'
    body = "\n".join(tag(name, shortened(text, FIELD_CHARS)) for name, text in fields.items() if text)
    return tag("task", body, attributes)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
