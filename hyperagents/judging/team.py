"""A review team: each reviewer reads a finalist's diff alone, and their findings are merged."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from hyperagents.judging.criteria import is_quoted
from hyperagents.judging.judge import Judge
from hyperagents.models.messages import TEXT, object_of
from hyperagents.spec.events import BaseEvent, Exhausted, Finished, Inspected, Resumed, Started
from hyperagents.spec.jobs import Inspection, Remark
from hyperagents.spec.plan import Signal, Step

DEFAULT = {
    "correctness": "Does the change do harm: contradict a rule that stays, drop one that matters, or break behaviour?",
    "design": "Is it as small and as clear as it could be? Does it fit in, or special-case a few inputs?",
    "test-coverage": "Does it change behaviour that nothing in the project would test?",
}
INSTRUCTIONS = (
    "You review one change, from the perspective that you are given and no other. The project, with the change made, "
    "is open to your tools. List what is wrong with the change itself, and nothing if nothing is. With each finding, "
    "quote the words of the diff that it is about. A finding is blocking only if shipping the change would do harm. "
    "In the diff, lines that start with + were added, and those with - were removed. It changes another assistant's "
    "instructions, or code. Your own instructions are no part of it, and that assistant never sees them. Most changes "
    "are sound, and then the list of findings is empty."
)
_SCHEMA = object_of(
    findings={"type": "array", "items": object_of(quote=TEXT, problem=TEXT, blocking={"type": "boolean"})}
)
_MOST_FINDINGS = 10  # from one reviewer
_CHARS = 500  # of a quotation, or of a problem


def review(judge: Judge, name: str, perspective: str, patch: str, folder: Path) -> list[Remark]:
    """One reviewer's findings, the blocking ones first. A finding blocks only if its quotation is in the diff."""
    unmarked_patch = "\n".join(line[1:] for line in patch.split("\n"))

    def remark_from(finding: Any) -> Remark:
        remark = Remark(
            reviewers=[name],
            quote=finding["quote"][:_CHARS],
            problem=finding["problem"][:_CHARS],
            blocking=finding["blocking"],
        )
        if is_quoted(remark.quote, [patch, unmarked_patch]):
            return remark
        return remark.model_copy(update={"blocking": False})

    def read(answer: Any) -> list[Remark]:
        return _blocking_first([remark_from(finding) for finding in answer["findings"]])[:_MOST_FINDINGS]

    return judge.ask(INSTRUCTIONS, {"perspective": perspective, "diff": patch}, _SCHEMA, read, folder)


def merged(remarks: Sequence[Remark]) -> list[Remark]:
    """The findings, with those about the same words made one, and the blocking ones first."""
    distinct: list[Remark] = []
    for new in _blocking_first(remarks):
        for place, old in enumerate(distinct):
            if is_quoted(new.quote, [old.quote]) or is_quoted(old.quote, [new.quote]):
                distinct[place] = _combined(old, new)
                break
        else:
            distinct.append(new)
    return distinct


def _combined(old: Remark, new: Remark) -> Remark:
    problem = old.problem if new.problem in old.problem else f"{old.problem} {new.problem}"
    return old.model_copy(update={"reviewers": sorted({*old.reviewers, *new.reviewers}), "problem": problem})


def _blocking_first(remarks: Sequence[Remark]) -> list[Remark]:
    return sorted(remarks, key=lambda remark: not remark.blocking)


class ReviewPlan:
    """The plan that has each reviewer read one finalist. Each review is a job, so it is saved as it arrives."""

    def __init__(self, reviewers: Sequence[str], before: str, variant: str, is_retried: bool) -> None:
        """`is_retried` says that a review which the cap cut short goes on when the run is resumed."""
        self._is_retried = is_retried
        self.result: Inspected | None = None
        self._jobs = [Inspection(reviewer=name, before=before, variant=variant) for name in reviewers]
        self._variant = variant
        self._exhausted = False
        self._declined = False  # a reviewer gave no review, which is not the same as finding nothing
        self._open: dict[int, Inspection] = {}
        self._remarks: dict[str, list[Remark]] = {}

    def ask(self, rng: Random) -> Step:
        if self.result:
            return Signal.DONE
        pending = [job for job in self._jobs if job.reviewer not in self._remarks]
        if pending and not self._exhausted:
            return next((job for job in pending if job not in self._open.values()), Signal.WAIT)
        remarks = [remark for job in self._jobs for remark in self._remarks.get(job.reviewer, ())]
        return Inspected(variant=self._variant, remarks=merged(remarks), complete=not pending and not self._declined)

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Started(job=Inspection() as job) if job in self._jobs:
                self._open[event.id] = job
            case Finished() if event.id in self._open:
                self._remarks[self._open.pop(event.id).reviewer] = event.result.remarks
                if event.result.refusal:
                    self._declined = True
            case Exhausted(final=True):
                self._exhausted = True
                self._open = {}
            case Resumed() if self._is_retried:
                self._exhausted = False
                if self.result and not self.result.complete:
                    self.result = None
            case Inspected() if event.variant == self._variant:
                self.result = event
