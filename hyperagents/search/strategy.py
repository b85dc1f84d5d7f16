"""What every strategy is given, and what all of them do alike: asking for proposals, and knowing when to stop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from hyperagents.config import Bar, Operator
from hyperagents.evaluation.evidence import Shape
from hyperagents.events import Exhausted, Finished, Proposed, SearchEnded, Stamped, Started
from hyperagents.records import Example, Options, Proposal
from hyperagents.search.archive import Archive, Entry

PERFECT = 1 - 1e-9
MAX_FINALISTS = 3
FAILURES_SHOWN, PASSES_SHOWN, HISTORY_SHOWN = 8, 2, 12
_OPERATOR_WEIGHTS: Mapping[Operator, float] = {"delete": 0.2}  # the others weigh 1


@dataclass(frozen=True)
class Ground:
    """All that a search may know. Tasks are given by key, for each domain that counts towards fitness."""

    baseline: str
    learn: Mapping[str, Sequence[str]]
    select: Mapping[str, Sequence[str]]
    staged: Mapping[str, int]
    shapes: Mapping[str, Shape]
    options: Options
    bar: Bar
    operators: Sequence[Operator]
    rejected: Sequence[str] = ()  # variants that the user has turned down


def shuffled(keys: Sequence[str], seed: object) -> list[str]:
    return Random(str(seed)).sample(list(keys), len(keys))


class Strategy:
    """A strategy adds `ask`, and decides what to evaluate and where to propose from."""

    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self.archive = Archive(ground.baseline)
        self.ended: SearchEnded | None = None
        self.exhausted = False
        self.asked: dict[int, Proposal] = {}  # by job id
        self.awaited: set[int] = set()
        self._answered: dict[int, Proposed] = {}  # by generation, until it is in the archive

    def tell(self, event: Stamped) -> None:
        self.archive.tell(event)
        match event:
            case Started(job=Proposal() as proposal):
                self.asked[event.id] = proposal
                self.awaited.add(event.id)
            case Finished(result=result) if event.id in self.awaited:
                self.awaited.remove(event.id)
                proposal = self.asked[event.id]
                self._answered[proposal.generation] = Proposed(
                    generation=proposal.generation,
                    parent=proposal.parent,
                    variant=result.variant,
                    operator=result.operator or proposal.operators[0],
                    summary=result.summary,
                    refusal=result.refusal,
                )
            case Proposed():
                self._answered.pop(event.generation, None)
            case Exhausted():
                self.exhausted = True
                self.awaited.clear()
            case SearchEnded():
                self.ended = event

    def arrival(self) -> Proposed | None:
        """A proposal that has come back. Two that were in flight together may have had the same idea."""
        for proposed in self._answered.values():
            if proposed.variant and proposed.variant in self._seen():
                return proposed.model_copy(update={"variant": None, "refusal": "the same text was already tried"})
            return proposed
        return None

    def proposal(self, parent: Entry, results: Sequence[Example], then_runs: dict[str, int], rng: Random) -> Proposal:
        """`results` are the parent's, on `learn` tasks alone."""
        assert parent.variant
        failures = [example for example in results if example.outcome.score < PERFECT]
        passes = [example for example in results if example.outcome.score >= PERFECT]
        history = [entry for entry in self.archive.entries.values() if entry.generation and entry.stage != "running"]
        return Proposal(
            generation=len(self.asked) + 1,
            parent=parent.generation,
            variant=parent.variant,
            operators=sorted(self.ground.operators, key=lambda name: rng.expovariate(_OPERATOR_WEIGHTS.get(name, 1))),
            examples=rng.sample(failures, min(len(failures), FAILURES_SHOWN))
            + rng.sample(passes, min(len(passes), PASSES_SHOWN)),
            tried=[self._account_of(entry) for entry in history[-HISTORY_SHOWN:]],
            seen=self._seen(),
            then_runs=then_runs,
            seed=rng.getrandbits(32),
        )

    def finalists(self) -> list[int]:
        """Variants that are worth a use of the sealed tasks. One under which no domain fell goes first."""
        baseline, bar = self.archive.entries[0].standing, self.ground.bar
        if not baseline:
            return []

        def fell(entry: Entry) -> bool:
            assert entry.standing
            drops = [score - entry.standing.domains[name] for name, score in baseline.domains.items()]
            return max(drops) > bar.max_domain_drop + 1e-9

        better = [e for e in self.archive.ranked if e.fitness - baseline.fitness > max(1e-9, bar.min_gain / 2 - 1e-9)]
        return [entry.generation for entry in sorted(better, key=fell)[:MAX_FINALISTS]]

    def _seen(self) -> list[str]:
        return [*(entry.variant for entry in self.archive.entries.values() if entry.variant), *self.ground.rejected]

    def _account_of(self, entry: Entry) -> str:
        parent = self.archive.entries[entry.parent or 0]
        if entry.stage == "evaluated" and parent.stage == "evaluated":
            return f"{entry.summary}: fitness changed by {entry.fitness - parent.fitness:+.2f}"
        return (
            f"{entry.summary or 'a proposal'}: {'refused' if entry.stage == 'refused' else 'dropped'}, {entry.reason}"
        )
