"""Why a task failed, as far as that can be seen without a model. Failures with one cause call for one fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum

from hyperagents.evaluation.clusters import words_of
from hyperagents.proposing.request import ScoredExample


class Cause(Enum):
    """Why a task failed. Each value finishes the sentence "In these, ..."."""

    ROUTING = "the task was given to the wrong agent or skill"
    REFUSED = "the model refused"
    EXTRA_WORDS = "the reply has the right answer, but with other text around it"
    TOO_LONG = "the reply was too long to be finished"
    CRITICISED = "the feedback says what is wrong"
    WRONG = "the answer is not the right one"


def cause_of(example: ScoredExample) -> Cause:
    outcome = example.outcome
    expected = words_of(example.task.expected or "")
    output = words_of(outcome.output)
    if outcome.route:
        return Cause.ROUTING
    if outcome.ending == "refused":
        return Cause.REFUSED
    if expected and len(output) > len(expected) and _holds(output, expected) and not criticism_of(example):
        return Cause.EXTRA_WORDS
    if outcome.ending == "cut off" or outcome.timed_out:
        return Cause.TOO_LONG
    return Cause.CRITICISED if criticism_of(example) else Cause.WRONG


def criticism_of(example: ScoredExample) -> str:
    """The feedback, unless all that it does is to give the right answer, or to set that beside the reply."""
    expected = words_of(example.task.expected or "")
    feedback = words_of(example.outcome.feedback)
    repeated = {*expected, *words_of(example.outcome.output)}
    restates = expected and _holds(feedback, expected) and sum(word not in repeated for word in feedback) <= 8
    return "" if restates else example.outcome.feedback


def failures_by_cause(examples: Iterable[ScoredExample]) -> dict[Cause, list[ScoredExample]]:
    """Group the failed examples by their cause, the commonest cause first."""
    groups = defaultdict(list)
    for example in examples:
        if not example.passed:
            groups[cause_of(example)].append(example)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _holds(words: tuple[str, ...], part: tuple[str, ...]) -> bool:
    """Whether `part` stands in `words`, unbroken."""
    return f" {' '.join(part)} " in f" {' '.join(words)} "
