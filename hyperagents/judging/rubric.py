"""Rubrics are data. A judge says which lines hold, and the arithmetic is done here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hyperagents.errors import InputError
from hyperagents.spec.config import Criterion
from hyperagents.spec.scores import OVER_TEMPLATING

INVENTED = "invented-paths"
Rubric = Sequence[Criterion]


def _rubric(*lines: tuple[str, float, str]) -> Rubric:
    return [Criterion(name=name, weight=weight, text=text) for name, weight, text in lines]


AGENT = _rubric(
    ("completion", 2, "It does the whole task, or says what blocked it, what is missing and what state it left."),
    ("tool-use", 2, "The trace shows that it looked for itself wherever the task needed that."),
    ("grounding", 2, "Its claims are borne out by the files or by the trace."),
    ("scope", 1, "It does what was asked, and no more."),
    ("stop-discipline", 1, "It stopped once it had the answer: the trace has no repeated or aimless calls."),
    ("output-contract", 1, "The report's opening can be acted on alone, without the rest or the trace."),
    (INVENTED, -1.5, "It presents a file, a line or a name as real that does not exist."),
    ("unasked-advice", -1.5, "It gives advice or opinions that the task did not ask for."),
    ("refusal", -1.5, "It refuses a task that it could have done."),
    ("bloat", -0.5, "It is much longer than its content needs."),
)
SKILL = _rubric(
    ("relevance", 1, "It answers what was asked."),
    ("accuracy", 1, "It says nothing that is wrong or unsupported."),
    ("helpfulness", 1, "The person who asked could use it as it is."),
)
INVOKED = "correct-invoke"
NOT_INVOKED = "non-invoke"
CLARITY = "scope-clarity"
VERBOSITY = "verbosity"
ROUTING = _rubric(
    (INVOKED, 2, "The agent that should have been given the task was."),
    (NOT_INVOKED, 2, "No other agent was."),
    (CLARITY, 1, "The description makes clear which tasks this agent is for, and which it is not for."),
    (VERBOSITY, -0.5, "Much of the description is of no help in deciding whether to give this agent a task."),
)
_OPTIONAL = {OVER_TEMPLATING: "It fills in a fixed template, with sections that are empty or do not fit the task."}


def extended(rubric: Rubric, additions: Rubric, domain: str) -> Rubric:
    """The rubric with a domain's lines added. They replace those of the same name, and a weight of 0 removes one."""
    lines = {line.name: line for line in rubric}
    for line in additions:
        text = line.text or (lines[line.name].text if line.name in lines else _OPTIONAL.get(line.name))
        if not text:
            raise InputError(f'the rubric of the domain {domain}: "{line.name}" needs a "text"')
        lines[line.name] = line.model_copy(update={"text": text})
    if not any(line.weight > 0 for line in lines.values()):
        raise InputError(f"the rubric of the domain {domain} needs a line with a weight above 0")
    return [line for line in lines.values() if line.weight]


def score(rubric: Rubric, verdicts: Mapping[str, float]) -> float:
    """The weight that was earned, as a share of all the positive weight, from 0 to 1."""
    earned = sum(line.weight * verdicts[line.name] for line in rubric)
    return min(1.0, max(0.0, earned / sum(line.weight for line in rubric if line.weight > 0)))
