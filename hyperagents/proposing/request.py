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
        """Whether it has full marks, allowing for rounding."""
        return self.outcome.score > 1 - 1e-9


@dataclass(frozen=True)
class ProposalRequest:
    """What an operator is given: the variant to change, how it did, and the rules that a change must keep."""

    parent: Variant  # the variant to change
    examples: Sequence[ScoredExample]  # failures first
    notes: Sequence[str]  # the user's
    tried: Sequence[str]  # a line on each earlier change, and what came of it
    rules: Sequence[str]  # what the guard will hold the proposal to, in words
    check: Callable[[Variant], None]  # the guard, which raises `Refused`
    rng: Random  # seeded for this proposal
    memory: str = ""  # the proposer's own notes, as it last wrote them
    new_memory: list[str] = field(default_factory=list)  # it adds them here, so that they outlive a refusal
    purpose: Mapping[str, str] = field(default_factory=dict)  # the user's `objective` and `background`, if given
    shortens: bool = False  # whether the goal is a cheaper prompt
    folders: Sequence[str] = ()  # the targets in which files may be added, deleted and renamed


@dataclass(frozen=True)
class Mutation:
    """What an operator gives back: the changed variant, and one line that says what changed."""

    variant: Variant
    summary: str


def describe(before: Variant, after: Variant) -> str:
    """A summary for a change that came without one."""
    files = [f"add {path}" for path in after if path not in before]
    files += [f"delete {path}" for path in before if path not in after]
    if files:
        return one_line(", ".join(files))
    hunks = diff(before, after)
    added: list[str] = []
    removed: list[str] = []
    for hunk in hunks:
        added += [line for line in hunk.new if line.strip()]
        removed += [line for line in hunk.old if line.strip()]
    lines = [line for line in added if line.strip() not in map(str.strip, removed)] or removed
    if not lines:
        return "change nothing"
    if not added:
        verb = "remove"
    elif {*map(str.strip, removed)} <= {*map(str.strip, added)}:
        verb = "add"
    else:
        verb = "rewrite as"
    summary = f'{verb} "{one_line(lines[0], 70)}"'
    if len(lines) == 1:
        return summary
    if len(lines) == 2:
        return f"{summary} and 1 more line"
    return f"{summary} and {len(lines) - 1} more lines"
