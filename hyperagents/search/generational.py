"""The `generational` strategy: choose a parent, propose, try the child on a sample, then on all of `select`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from statistics import fmean, variance

from hyperagents.evaluation.tracker import SEARCH, TrialRequest, TrialTracker, shuffled
from hyperagents.search.kind import LEARN_SAMPLE, StrategyKind
from hyperagents.search.parents import Parent, weights
from hyperagents.search.strategy import MAX_FINALISTS, PERFECT, SearchContext, Strategy
from hyperagents.spec.archive import Entry
from hyperagents.spec.events import BaseEvent, Dropped, Evaluated, SearchEnded
from hyperagents.spec.jobs import ExampleRef
from hyperagents.spec.options import DEFAULT_GENERATIONS
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.scores import all_scored

MIN_FAILURES = 3
STAGED_ERRORS = 0.5  # how many standard errors below its parent a child may be on the sample
WORKERS_PER_CHILD = 4


class Generational(Strategy):
    """An evolutionary search over an archive of whole variants, in which each child has one parent."""

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._tracker = TrialTracker(context.batch_limits, SEARCH)
        self._select = {name: shuffled(keys, context.options.seed) for name, keys in context.select.items()}

    def tell(self, event: BaseEvent) -> None:
        super().tell(event)
        self._tracker.tell(event)

    def ask(self, rng: Random) -> Step:
        if self.ended:
            return Signal.DONE
        if proposed := self.arrival():
            return proposed
        for entry in self.archive.at("running") + self.archive.at("evaluated"):
            if failure := self._tracker.failures.get(entry.variant or ""):
                return Dropped(generation=entry.generation, stage="invalid", reason=f"no score in {failure}")
        running = self.archive.at("running")
        for entry in running:
            if step := self._advance(entry):
                return step
        if ending := self._ending():
            is_idle = not running and not self.awaited and self._tracker.idle
            return ending if is_idle else Signal.WAIT
        room = max(1, self.context.options.workers // WORKERS_PER_CHILD) - len(running) - len(self.awaited)
        return self._propose(rng) if room > 0 and self.archive.ranked else Signal.WAIT

    def _advance(self, entry: Entry) -> Step | None:
        """The next step in a variant's evaluation, or none while it waits for results."""
        requests = self._requests(entry)
        if entry.generation and not self.context.options.skip_staged:
            staged = self._requests(entry, staged=True)
            if not self._tracker.has(staged):
                requests = staged
            elif staged != requests and (dropped := self._staged_drop(entry, staged)):
                return dropped
        if self._tracker.has(requests):
            return Evaluated(generation=entry.generation, standing=self._tracker.standing(requests, "select"))
        if self.exhausted:
            return Dropped(generation=entry.generation, stage="budget", reason="the budget ran out")
        return self._tracker.next_trial(requests)

    def _requests(self, entry: Entry, *, staged: bool = False) -> list[TrialRequest]:
        """The runs of a full evaluation or, with `staged`, of the staged sample.

        The staged sample is the start of `select`, so that a survivor pays for no task twice.
        """
        assert entry.variant
        if staged and any(self.context.staged[name] < len(keys) for name, keys in self._select.items()):
            return [
                TrialRequest(entry.variant, name, keys, "staged", count=self.context.staged[name])
                for name, keys in self._select.items()
            ]
        return [TrialRequest(entry.variant, name, keys, "full") for name, keys in self._select.items()]

    def _staged_drop(self, entry: Entry, staged: list[TrialRequest]) -> Dropped | None:
        """Drop a child whose mean paired difference from its parent is too many standard errors below 0."""
        parent = self.archive.entries[entry.parent or 0].variant
        assert parent
        gains = []
        for request in staged:
            new = self._tracker.results(request.variant, request.domain)
            old = self._tracker.results(parent, request.domain)
            pairs = [(old[key], new[key]) for key in request.tasks[: request.count]]
            gains.append([after.score - before.score for before, after in pairs if all_scored(before, after)] or [0.0])
        gain = fmean(map(fmean, gains))
        error = math.sqrt(sum(variance(in_domain) / len(in_domain) for in_domain in gains if len(in_domain) > 1)) / len(
            gains
        )
        if gain >= -STAGED_ERRORS * error - 1e-9:
            return None
        return Dropped(
            generation=entry.generation,
            stage="staged",
            reason=f"{-gain:.2f} below its parent on the staged sample",
            standing=self._tracker.standing(staged, "staged"),
        )

    def _ending(self) -> SearchEnded | None:
        """The end of the search, if any reason to stop holds."""
        options = self.context.options
        ranked = self.archive.ranked
        if ranked and ranked[0].fitness >= PERFECT:
            return self.end("perfect", self._finalists())
        if self.exhausted:
            return self.end("budget", self._finalists())
        if len(self.asked) >= (DEFAULT_GENERATIONS if options.generations is None else options.generations):
            return self.end("generations", self._finalists())
        if ranked and len(self.asked) - ranked[0].generation >= options.stall:
            return self.end("stall", self._finalists())
        return None

    def _finalists(self) -> dict[int, float]:
        """Each finalist's gain: the best first, except that one under which a domain fell goes last."""
        baseline = self.archive.entries[0]
        gains = {entry.generation: entry.fitness - baseline.fitness for entry in self.archive.ranked}
        worthy = [entry for entry in self.archive.ranked if self.may_be_finalist(entry, gains[entry.generation])]
        return {entry.generation: gains[entry.generation] for entry in sorted(worthy, key=self.falls)[:MAX_FINALISTS]}

    def _propose(self, rng: Random) -> Step:
        """Choose a parent, run it on `learn` tasks until it has enough failures to show, then ask for a child."""
        entries = self.archive.at("evaluated")
        children = Counter(proposal.parent for proposal in self.asked.values())
        parents = [Parent(entry.fitness, children[entry.generation], self._scores(entry)) for entry in entries]
        (parent,) = rng.choices(entries, weights(self.context.options.parent_selection, parents))
        assert parent.variant
        seed = self.context.options.seed, parent.generation
        orders = {name: shuffled(keys, seed) for name, keys in self.context.learn.items()}
        step = math.ceil(LEARN_SAMPLE / len(orders))
        count = step * (children[parent.generation] + 1)
        while True:
            requests = [TrialRequest(parent.variant, name, keys, "learn", count=count) for name, keys in orders.items()]
            if not self._tracker.has(requests):
                return self._tracker.next_trial(requests) or Signal.WAIT
            results = self._examples(parent.variant, orders)
            enough = sum(example.outcome.score < PERFECT for example in results) >= MIN_FAILURES
            if enough or count >= max(map(len, orders.values())):
                return self.proposal(parent, results, {name: len(keys) for name, keys in self._select.items()}, rng)
            count += step

    def _examples(self, variant: str, tasks: Mapping[str, Sequence[str]]) -> list[ExampleRef]:
        """The variant's results on those of these tasks that it has a score for."""
        examples = []
        for name, keys in tasks.items():
            outcomes = self._tracker.results(variant, name)
            for key in keys:
                if key in outcomes and not outcomes[key].left_out:
                    examples.append(ExampleRef(domain=name, task=key, outcome=outcomes[key]))
        return examples

    def _scores(self, entry: Entry) -> list[float]:
        """The variant's score on each `select` task."""
        results = {name: self._tracker.results(entry.variant or "", name) for name in self._select}
        return [results[name][key].score for name, keys in self._select.items() for key in keys]


class GenerationalKind(StrategyKind):
    """The `generational` strategy, as the registry offers it."""

    def build(self, context: SearchContext) -> Generational:
        return Generational(context)
