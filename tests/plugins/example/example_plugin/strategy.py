"""Hill climbing: propose from the best variant so far, and score each child on all of `select`."""

from random import Random

from pydantic import BaseModel

from hyperagents.api.plugins import (
    SEARCH,
    BaseEvent,
    Dropped,
    Entry,
    Evaluated,
    ExampleRef,
    SearchContext,
    Signal,
    Step,
    Strategy,
    StrategyKind,
    StrategyNote,
    TrialRequest,
    TrialTracker,
)


class Settings(BaseModel, extra="forbid"):
    tasks_shown: int = 5


class Climb(Strategy):
    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._tracker = TrialTracker(context.batch_limits, SEARCH)
        self._shown: dict[str, list[str]] | None = None  # by domain, the `learn` tasks that the proposer sees

    def tell(self, event: BaseEvent) -> None:
        super().tell(event)
        self._tracker.tell(event)
        if isinstance(event, StrategyNote):
            self._shown = event.data

    def ask(self, rng: Random) -> Step:
        if self.ended:
            return Signal.DONE
        if self._shown is None:
            return self._choose_tasks(rng)
        if proposed := self.arrival():
            return proposed
        if running := self.archive.at("running"):
            return self._evaluate(running[0])
        if self.awaited:
            return Signal.WAIT
        best = self.archive.ranked[0]
        gain = best.fitness - self.archive.entries[0].fitness
        finalists = {best.generation: gain} if self.may_be_finalist(best, gain) else {}
        if self.exhausted:
            return self.end("budget", finalists)
        if best.fitness == 1:
            return self.end("perfect", finalists)
        if len(self.asked) >= (self.context.options.generations or 10):
            return self.end("generations", finalists)
        return self._propose(best, self._shown, rng)

    def _choose_tasks(self, rng: Random) -> StrategyNote:
        """`ask` may change nothing, so the choice goes into the journal, and comes back through `tell`."""
        size = self.context.settings.tasks_shown
        shown = {name: rng.sample(keys, min(size, len(keys))) for name, keys in self.context.learn.items()}
        return StrategyNote(strategy="climb", data=shown)

    def _evaluate(self, entry: Entry) -> Step:
        assert entry.variant
        if failure := self._tracker.failures.get(entry.variant):
            return Dropped(generation=entry.generation, stage="invalid", reason=failure)
        requests = [TrialRequest(entry.variant, name, keys, "full") for name, keys in self.context.select.items()]
        if self._tracker.has(requests):
            return Evaluated(generation=entry.generation, standing=self._tracker.standing(requests, "select"))
        if self.exhausted:
            return Dropped(generation=entry.generation, stage="budget", reason="the budget ran out")
        return self._tracker.next_trial(requests) or Signal.WAIT

    def _propose(self, parent: Entry, shown: dict[str, list[str]], rng: Random) -> Step:
        assert parent.variant
        requests = [TrialRequest(parent.variant, name, keys, "learn") for name, keys in shown.items()]
        if not self._tracker.has(requests):
            return self._tracker.next_trial(requests) or Signal.WAIT
        examples = [
            ExampleRef(domain=name, task=key, outcome=self._tracker.results(parent.variant, name)[key])
            for name, keys in shown.items()
            for key in keys
        ]
        then_runs = {name: len(keys) for name, keys in self.context.select.items()}
        return self.proposal(parent, examples, then_runs, rng)


class ClimbKind(StrategyKind):
    settings = Settings

    def build(self, context: SearchContext) -> Climb:
        return Climb(context)
