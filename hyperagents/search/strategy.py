"""What every strategy is given, and what all of them do alike: asking for proposals, and knowing when to stop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Protocol

from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.spec.archive import Archive, Entry
from hyperagents.spec.config import Bar
from hyperagents.spec.events import HUNK_IDS, BaseEvent, Cause, Exhausted, Finished, Proposed, SearchEnded, Started
from hyperagents.spec.jobs import COMBINE, ExampleRef, ProposalJob
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Step
from hyperagents.spec.variant import Variant
from hyperagents.util.text import count

PERFECT = 1 - 1e-9
MAX_FINALISTS = 3
CHEAPER_TRADE = 1  # saving all of the cost would be worth this many times `min_gain`
FAILURES_SHOWN = 8
PASSES_SHOWN = 2
HISTORY_SHOWN = 12


class VariantStore(Protocol):
    """Variants by their content. The same question always has the same answer, so a plan that asks stays pure."""

    def load(self, digest: str) -> Variant: ...

    def offer(self, variant: Variant) -> str | None:
        """Store the variant and return its digest, or none if the guard refuses it."""


@dataclass(frozen=True)
class SearchContext:
    """All that a search may know. Tasks are given by key, for each domain that counts towards fitness."""

    baseline: str
    learn: Mapping[str, Sequence[str]]
    select: Mapping[str, Sequence[str]]
    staged: Mapping[str, int]
    batch_limits: Mapping[str, BatchLimits]
    options: Options
    bar: Bar
    operators: Mapping[str, float]  # each with its weight
    variants: VariantStore
    texts: Mapping[str, Mapping[str, str]]  # each task's input and expected answer
    kept_back: Mapping[str, int]  # task runs for the verdict
    memory: str = ""
    tried: Sequence[str] = ()  # in earlier runs
    rejected: Sequence[str] = ()  # variants that the user has turned down
    settings: Any = None  # an instance of the strategy's `settings`
    spare: Mapping[str, Collection[str]] = field(default_factory=dict)  # `select` tasks that the proposer may be shown
    hunk_ids: int = HUNK_IDS  # the version of the way in which a pooled search works them out


class Strategy(ABC):
    """The base of the built-in strategies: it keeps the archive, and tracks the proposals in flight.

    A subclass adds `ask`, and decides what to evaluate and where to propose from.
    """

    def __init__(self, context: SearchContext) -> None:
        self.context = context
        self.archive = Archive(context.baseline)
        self.ended: SearchEnded | None = None
        self.exhausted = False
        self._memory = context.memory
        self.asked: dict[int, ProposalJob] = {}  # by job id
        self.awaited: set[int] = set()
        self._answered: dict[int, Proposed] = {}  # by generation, until it is in the archive

    def tell(self, event: BaseEvent) -> None:
        self.archive.tell(event)
        match event:
            case Started(job=ProposalJob() as proposal):
                self.asked[event.id] = proposal
                self.awaited.add(event.id)
            case Finished(result=result) if event.id in self.awaited:
                self.awaited.remove(event.id)
                if result.memory is not None:
                    self._memory = result.memory
                proposal = self.asked[event.id]
                self._answered[proposal.generation] = Proposed(
                    generation=proposal.generation,
                    parent=proposal.parent,
                    variant=result.variant,
                    operator=result.operator or proposal.operators[0],
                    summary=result.summary,
                    refusal=result.refusal,
                    transcript=result.transcript,
                    mutator=proposal.mutator,
                    model=proposal.model,
                )
            case Proposed():
                self._answered.pop(event.generation, None)
            case Exhausted():
                self.exhausted = True
                self.awaited.clear()
            case SearchEnded():
                self.ended = event

    @abstractmethod
    def ask(self, rng: Random) -> Step: ...

    def arrival(self) -> Proposed | None:
        """A proposal that has come back. Two that were in flight together may have had the same idea."""
        for proposed in self._answered.values():
            if proposed.variant and self.has_tried(proposed.variant):
                return proposed.model_copy(update={"variant": None, "refusal": "the same text was already tried"})
            return proposed
        return None

    def proposal(
        self, parent: Entry, results: Sequence[ExampleRef], then_runs: dict[str, int], rng: Random
    ) -> ProposalJob:
        """The job that asks for a child of `parent`. `results` are the parent's, on `learn` tasks alone."""
        assert parent.variant
        failures = [example for example in results if example.outcome.score < PERFECT]
        passes = [example for example in results if example.outcome.score >= PERFECT]
        weights = self.context.operators if self.context.options.goal == "better" else {}
        operators = sorted(self.context.operators, key=lambda name: rng.expovariate(weights.get(name, 1)))
        shown_failures = rng.sample(failures, min(len(failures), FAILURES_SHOWN))
        shown_passes = rng.sample(passes, min(len(passes), PASSES_SHOWN))
        return ProposalJob(
            generation=len(self.asked) + 1,
            parent=parent.generation,
            variant=parent.variant,
            operators=operators,
            examples=shown_failures + shown_passes,
            tried=[*self.context.tried, *self._history()][-HISTORY_SHOWN:],
            memory=self._memory,
            seen=self._seen(),
            then_runs=then_runs,
            seed=rng.getrandbits(32),
        )

    def end(self, cause: Cause, finalists: Mapping[int, float] | None = None) -> SearchEnded:
        """The event that ends the search. `finalists` has each one's generation and estimated gain, the best first."""
        gains = dict(finalists or {})
        perfect = "a variant has a perfect score" if self.asked else "there is no headroom: the baseline is perfect"
        reasons = {
            "budget": "its share of the budget is spent",
            "perfect": perfect,
            "generations": f"it made the {count(len(self.asked), 'proposal')} allowed",
            "stall": f"{self.context.options.stall} proposals in a row brought nothing",
        }
        return SearchEnded(
            cause=cause,
            reason=reasons[cause],
            finalists=list(gains),
            gains=gains,
            tried=self._history(),
            memory=self._memory,
        )

    def has_tried(self, variant: str) -> bool:
        return variant in self._seen()

    def change_by(self, entry: Entry) -> float | None:
        """How much a proposal is thought to have changed fitness."""
        parent = self.archive.entries[entry.parent or 0]
        return entry.fitness - parent.fitness if entry.stage == parent.stage == "evaluated" else None

    def may_be_finalist(self, entry: Entry, gain: float) -> bool:
        """Whether a variant with this estimated gain is worth putting forward."""
        margin = self.context.bar.min_gain / 2
        if self.context.options.goal == "cheaper":
            return gain >= -margin - 1e-9 and self.is_cheaper(entry)
        return gain > 1e-9

    def is_cheaper(self, entry: Entry) -> bool:
        """Than the baseline. A strategy that does not measure costs goes by length."""
        load = self.context.variants.load
        return load(entry.variant or "").chars < load(self.context.baseline).chars

    def falls(self, entry: Entry) -> bool:
        """Whether a domain fell by more than the bar allows."""
        before = self.archive.entries[0].standing
        after = entry.standing
        drops = [score - after.domains[name] for name, score in before.domains.items()] if before and after else [0.0]
        return max(drops) > self.context.bar.max_domain_drop + 1e-9

    @property
    def saving_price(self) -> float:
        """The fitness that the search would give up to save all of a task's cost."""
        return 0.0 if self.context.options.goal == "better" else CHEAPER_TRADE * self.context.bar.min_gain

    def _seen(self) -> list[str]:
        """The variants that must not be proposed again."""
        return [*(entry.variant for entry in self.archive.entries.values() if entry.variant), *self.context.rejected]

    def _history(self) -> list[str]:
        """One line for each of the latest proposals that have ended, to show to the proposer."""
        ended = [
            other
            for other in self.archive.entries.values()
            if other.operator not in ("", COMBINE) and other.stage != "running"
        ]
        return [self._account_of(entry) for entry in ended[-HISTORY_SHOWN:]]

    def _account_of(self, entry: Entry) -> str:
        """What a proposal tried and how it went, in one line."""
        if (change := self.change_by(entry)) is not None:
            return f"{entry.summary}: fitness changed by about {change:+.2f}"
        fate = "refused" if entry.stage == "refused" else "dropped"
        if entry.reason:
            fate += f", {entry.reason}"
        return f"{entry.summary or 'a proposal'}: {fate}"
