"""What an operator is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant, diff
from hyperagents.util.text import one_line


@dataclass(frozen=True)
class ScoredExample:
    """The parent's result on one `learn` task."""

    domain: str
    task: Task
    outcome: Outcome

    @property
    def passed(self) -> bool:
        return self.outcome.score > 1 - 1e-9


@dataclass(frozen=True)
class ProposalRequest:
    parent: Variant
    examples: Sequence[ScoredExample]  # failures first
    notes: Sequence[str]  # the user's
    tried: Sequence[str]
    rules: Sequence[str]  # what the guard will hold the proposal to, in words
    check: Callable[[Variant], None]  # the guard, which raises `Refused`
    rng: Random
    memory: str = ""  # the proposer's own notes, as it last wrote them
    new_memory: list[str] = field(default_factory=list)  # it adds them here, so that they outlive a refusal
    purpose: Mapping[str, str] = field(default_factory=dict)  # the user's `objective` and `background`, if given
    shortens: bool = False  # whether the goal is a cheaper prompt


@dataclass(frozen=True)
class Mutation:
    variant: Variant
    summary: str


def describe(before: Variant, after: Variant) -> str:
    """A summary for a change that came without one."""
    hunks = diff(before, after)
    added = [line for hunk in hunks for line in hunk.new if line.strip()]
    removed = [line for hunk in hunks for line in hunk.old if line.strip()]
    lines = [line for line in added if line.strip() not in map(str.strip, removed)] or removed
    if not lines:
        return "change nothing"
    verb = "remove" if not added else "add" if {*map(str.strip, removed)} <= {*map(str.strip, added)} else "rewrite as"
    more = f" and {len(lines) - 1} more line{'s' * (len(lines) > 2)}" * (len(lines) > 1)
    return f'{verb} "{one_line(lines[0], 70)}"{more}'
