"""Every proposal of a run and what became of it, folded from the run's events."""

from __future__ import annotations

from dataclasses import dataclass

from hyperagents.spec.events import BaseEvent, Committed, Dropped, Evaluated, Proposed
from hyperagents.spec.scores import Scores


@dataclass
class Entry:
    """One generation: the baseline or a proposal, and how far it got."""

    generation: int
    variant: str | None  # none if the proposal was refused
    parent: int | None = None
    operator: str = ""
    summary: str = "the baseline"
    stage: str = "running"  # then `evaluated` or `tested`, or how it ended: `refused`, `staged`, `invalid` or `budget`
    reason: str = ""
    standing: Scores | None = None
    commit: str | None = None
    branch: str | None = None
    transcript: str | None = None  # a blob
    mutator: str | None = None  # the digest of the version that made it, where the run chooses
    model: str | None = None  # likewise

    @property
    def fitness(self) -> float:
        assert self.standing
        return self.standing.fitness


class Archive:
    """A run's entries by generation. The baseline is generation 0."""

    def __init__(self, baseline: str, commit: str | None = None) -> None:
        self.entries = {0: Entry(0, baseline, commit=commit)}

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Proposed():
                self.entries[event.generation] = Entry(
                    generation=event.generation,
                    variant=event.variant,
                    parent=event.parent,
                    operator=event.operator,
                    summary=event.summary,
                    stage="running" if event.variant else "refused",
                    reason=event.refusal or "",
                    transcript=event.transcript,
                    mutator=event.mutator,
                    model=event.model,
                )
            case Dropped():
                entry = self.entries[event.generation]
                entry.stage = event.stage
                entry.reason = event.reason
                entry.standing = event.standing
            case Evaluated():
                entry = self.entries[event.generation]
                entry.stage = "evaluated"
                entry.standing = event.standing
            case Committed(generation=int(generation)):
                self.entries[generation].commit = event.commit
                self.entries[generation].branch = event.branch

    def at(self, stage: str) -> list[Entry]:
        """The entries at this stage, the earliest first."""
        return [entry for _, entry in sorted(self.entries.items()) if entry.stage == stage]

    @property
    def ranked(self) -> list[Entry]:
        """The fully evaluated entries, the best first, and of equals the earliest.

        A staged score is on other tasks, so it is never ranked.
        """
        return sorted(self.at("evaluated"), key=lambda entry: -round(entry.fitness, 9))
