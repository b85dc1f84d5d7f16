"""A strategy whose proposers compete by their measured gain, and whose mutator may rewrite itself from that record."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean
from typing import Literal, Protocol, runtime_checkable

from hyperagents.search.arms import Arm, Bandit, Pull
from hyperagents.search.strategy import Strategy
from hyperagents.spec.archive import Entry
from hyperagents.spec.events import (
    ArmsRanked,
    ArmStanding,
    BaseEvent,
    Exhausted,
    Finished,
    MutatorProposed,
    SearchEnded,
    Started,
)
from hyperagents.spec.jobs import COMBINE, Credit, ProposalJob, RewriteJob
from hyperagents.spec.mutator import MutatorLineage
from hyperagents.spec.plan import Plan, Step

FIRST_REWRITE = 5  # proposals whose fate must be known
LONGER_WAIT = 2  # proposals more before each later rewrite, since each has less that is new to learn from
CREDITS_SHOWN = 40


@dataclass(frozen=True)
class Proposers:
    """What there is to choose among, beside the strategy's operators."""

    with_model: Collection[str]  # the operators that ask a model, and so read the mutator's instructions
    models: Sequence[str | None]
    mutator: str | None  # its first version
    rewrites: bool


@runtime_checkable
class Delegating(Plan, Protocol):
    """A plan that leaves its work to a strategy, and may change to another."""

    strategy: Strategy


class Adaptive:
    """Wraps a strategy: it says who makes each proposal, and now and then asks for a rewrite in place of one."""

    def __init__(self, search: Strategy | Delegating, proposers: Proposers) -> None:
        self._search = search
        self._proposers = proposers
        self._lineage = MutatorLineage(proposers.mutator)
        self._usd: dict[int, float] = {}  # by generation
        self._testing_usd = 0.0
        self._rewrites: dict[int, RewriteJob] = {}  # by job
        self._is_rewriting = False
        self._rewritten: MutatorProposed | None = None  # until it is in the lineage
        self._next_rewrite = FIRST_REWRITE
        self._is_ranked = False

    @property
    def _strategy(self) -> Strategy:
        return self._search if isinstance(self._search, Strategy) else self._search.strategy

    def tell(self, event: BaseEvent) -> None:
        self._search.tell(event)
        self._lineage.tell(event)
        match event:
            case Started(job=RewriteJob() as job):
                if event.id not in self._rewrites:
                    self._next_rewrite = len(self._children()) + FIRST_REWRITE + LONGER_WAIT * len(self._rewrites)
                self._rewrites[event.id] = job
                self._is_rewriting = True
            case Finished(result=result) if event.id in self._rewrites:
                self._rewritten = MutatorProposed(
                    version=self._rewrites[event.id].version,
                    parent=self._rewrites[event.id].parent,
                    variant=result.variant,
                    summary=result.summary,
                    refusal=result.refusal,
                    transcript=result.transcript,
                )
            case Finished(result=result) if event.id in self._strategy.asked:
                self._usd[self._strategy.asked[event.id].generation] = result.cost.usual_usd
            case Finished(result=result) if self._strategy.asked:
                self._testing_usd += result.cost.usual_usd + result.cost.saved_usd
            case MutatorProposed():
                self._rewritten = None
                self._is_rewriting = False
            case Exhausted():
                self._is_rewriting = False
            case ArmsRanked():
                self._is_ranked = True

    def ask(self, rng: Random) -> Step:
        if self._rewritten:
            return self._rewritten
        step = self._search.ask(rng)
        if isinstance(step, SearchEnded) and not self._is_ranked:
            return self._ranking()
        if not isinstance(step, ProposalJob):
            return step
        is_due = self._proposers.rewrites and not self._is_rewriting and len(self._children()) >= self._next_rewrite
        return self._rewrite(step.seed) if is_due else self._assigned(step)

    def _assigned(self, job: ProposalJob) -> ProposalJob:
        arm = self._bandit().choose(job.seed)
        operators = sorted(job.operators, key=lambda name: name != arm.operator)
        mutator = self._lineage.versions[arm.line[0]].variant if arm.line else self._proposers.mutator
        return job.model_copy(update={"operators": operators, "mutator": mutator, "model": arm.model})

    def _rewrite(self, seed: int) -> RewriteJob:
        parent = self._lineage.versions[self._bandit().version_to_rewrite(seed)]
        assert parent.variant
        children = [entry for entry in self._children() if entry.operator in self._proposers.with_model]
        return RewriteJob(
            version=len(self._rewrites) + 1,
            parent=parent.version,
            variant=parent.variant,
            credits=list(map(self._credit, children[-CREDITS_SHOWN:])),
            seen=[version.variant for version in self._lineage.versions.values() if version.variant],
            seed=seed,
        )

    def _credit(self, entry: Entry) -> Credit:
        proposal = next(job for job in self._strategy.asked.values() if job.generation == entry.generation)
        return Credit(
            version=self._lineage.number_of(entry.mutator) or 0,
            summary=entry.summary,
            before=proposal.variant,
            after=entry.variant,
            gain=self._strategy.change_by(entry),
            reason=entry.reason,
        )

    def _children(self) -> list[Entry]:
        """The proposals whose fate is known."""
        entries = self._strategy.archive.entries.values()
        return [
            entry
            for entry in entries
            if entry.operator not in ("", COMBINE) and entry.stage not in ("running", "budget")
        ]

    def _pulls(self) -> list[Pull]:
        """A search keeps no edit that does harm, so such an edit is worth as much as one that was refused: nothing."""
        pulls = []
        for entry in self._children():
            arm = self._arm(entry.operator, entry.model, self._lineage.number_of(entry.mutator))
            pulls.append(Pull(arm, max(0.0, self._strategy.change_by(entry) or 0.0), self._usd[entry.generation]))
        return pulls

    def _arm(self, operator: str, model: str | None, version: int | None) -> Arm:
        if operator not in self._proposers.with_model:
            return Arm(operator)
        return Arm(
            operator,
            model or self._proposers.models[0],
            () if version is None else tuple(self._lineage.line_of(version)),
        )

    def _bandit(self) -> Bandit:
        versions: list[int | None] = [number for number, version in self._lineage.versions.items() if version.variant]
        arms = [
            self._arm(operator, model, version)
            for operator in self._strategy.context.operators
            for model in self._proposers.models
            for version in versions or [None]
        ]
        return Bandit(list(dict.fromkeys(arms)), self._pulls(), self._testing_usd / max(1, len(self._usd)))

    def _ranking(self) -> ArmsRanked:
        pulls = self._pulls()
        names: dict[Literal["mutator", "operator", "model"], Callable[[Arm], object]] = {
            "mutator": lambda arm: arm.line[0] if arm.line else None,
            "operator": lambda arm: arm.operator,
            "model": lambda arm: arm.model,
        }
        standings = []
        for kind, name_of in names.items():
            for name in dict.fromkeys(name_of(pull.arm) for pull in pulls):
                if name is not None:
                    made = [pull for pull in pulls if name_of(pull.arm) == name]
                    gain = fmean(pull.gain for pull in made)
                    usd = fmean(pull.usd for pull in made)
                    standings.append(
                        ArmStanding(kind=kind, name=str(name), proposals=len(made), gain=gain, usd=usd or None)
                    )
        return ArmsRanked(standings=standings, best=self._bandit().best_version())
