"""An operator's `Lab`: the journal's `learn` results, and trials that are charged to its proposal."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hyperagents.engine.budget import JobAccount
from hyperagents.engine.context import RunContext
from hyperagents.engine.roles import cost_bounds
from hyperagents.errors import Refused, Unscored
from hyperagents.evaluation.splits import spare_tasks
from hyperagents.evaluation.tracker import SEARCH, TrialRequest, TrialTracker, shuffled
from hyperagents.proposing.lab import PastVariant
from hyperagents.proposing.request import ScoredExample
from hyperagents.spec.archive import Archive, Entry
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent
from hyperagents.spec.jobs import JobResult, ProposalJob, Trial
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant, unified_diff

if TYPE_CHECKING:
    from hyperagents.engine.worker import Worker

_NOT_THE_VARIANTS_FAULT = ("blocked", "changed", "cancelled")


class RunLab:
    def __init__(
        self,
        context: RunContext,
        worker: Worker,
        job: ProposalJob,
        account: JobAccount,
        events: Callable[[], list[BaseEvent]],
    ) -> None:
        self.cost = Cost()
        self.runs_left = context.proposal_runs
        self._context = context
        self._worker = worker
        self._job = job
        self._account = account
        self._events = events

    def entries(self) -> list[Entry]:
        return list(self._replayed()[0].entries.values())

    def past(self, generation: int) -> PastVariant:
        archive, tracker = self._replayed()
        entry = archive.entries.get(generation)
        if not entry or not entry.variant:
            raise Refused(f"generation {generation} does not exist, or was refused")
        outcomes = {name: tracker.results(entry.variant, name) for name in self._context.splits}
        results = [
            ScoredExample(name, task, self._worker.whole(outcomes[name][task.key]))
            for name in outcomes
            for task in self._open_tasks(name)
            if task.key in outcomes[name]
        ]
        return PastVariant(
            entry, unified_diff(self._context.snapshot.baseline, self._worker.variant(entry.variant)), results
        )

    def run(self, variant: Variant, ids: Sequence[str], count: int) -> list[ScoredExample]:
        tasks = {name: splits.by_key for name, splits in self._context.splits.items()}
        known = self._learn_tasks()
        chosen = [(name, key) for name, key in known if tasks[name][key].id in ids] if ids else known[:count]
        if unknown := set(ids) - {tasks[name][key].id for name, key in chosen}:
            raise Refused(f"there is no learn task {min(unknown)!r}")
        return self._run(variant, chosen)

    def rerun(self, variant: Variant, examples: Sequence[ScoredExample]) -> list[ScoredExample]:
        known = self._learn_tasks()
        return self._run(variant, [task for each in examples if (task := (each.domain, each.task.key)) in known])

    def _run(self, variant: Variant, chosen: Sequence[tuple[str, str]]) -> list[ScoredExample]:
        tasks = {name: splits.by_key for name, splits in self._context.splits.items()}
        if len(chosen) > self.runs_left:
            raise Refused(f"that is {len(chosen)} task runs, and this proposal has {self.runs_left} left")
        self._worker.keep(variant)
        examples = []
        for name in dict.fromkeys(name for name, _ in chosen):
            keys = [key for domain, key in chosen if domain == name]
            while keys:
                trial = TrialTracker(self._context.batch_limits, SEARCH).next_trial(
                    [TrialRequest(variant.digest, name, keys, "learn")]
                )
                assert trial
                outcomes = self._paid(trial).outcomes
                examples += [
                    ScoredExample(name, tasks[name][key], self._worker.whole(run)) for key, run in outcomes.items()
                ]
                keys = [key for key in keys if key not in trial.tasks]
        return examples

    def _open_tasks(self, domain: str) -> list[Task]:
        """The `learn` tasks, with the `select` tasks that any proposer may be shown."""
        splits = self._context.splits[domain]
        tasks = (*splits.learn, *spare_tasks(self._context.config.domains[domain], splits))
        return list({task.key: task for task in tasks}.values())

    def _learn_tasks(self) -> list[tuple[str, str]]:
        """By domain and key: those that the proposer was shown, and then the others, from each domain in turn."""
        orders = [
            [(name, key) for key in shuffled([task.key for task in self._open_tasks(name)], self._job.seed)]
            for name in self._context.splits
        ]
        others = [task for round in itertools.zip_longest(*orders) for task in round if task]
        return list(dict.fromkeys([*((example.domain, example.task) for example in self._job.examples), *others]))

    def _paid(self, trial: Trial) -> JobResult:
        """Run a trial. Where no meter holds its calls against the cap, its declared bound is held."""
        traits = self._context.traits[trial.domain]
        is_metered = traits.uses_model or traits.picks_models
        bound = cost_bounds(self._context).get(trial.domain)
        held = 0.0 if is_metered else (bound or 0.0) * len(trial.tasks)
        try:
            self._account.hold(held)
        except Unscored as error:
            raise Refused(str(error)) from None
        result = self._worker.execute(trial, self._account)
        cost = result.cost
        assumed = 0.0 if bound is None else bound * cost.unpriced
        if bound is not None:
            cost += Cost(usd=assumed, assumed_usd=assumed, unpriced=-cost.unpriced)
        self._account.settle(held, assumed if is_metered else cost.usd)
        self.cost += cost
        self.runs_left -= len(trial.tasks)
        if failure := result.failure:
            if failure.kind in _NOT_THE_VARIANTS_FAULT:
                raise Unscored(failure.kind, failure.message)
            raise Refused(f"there was no score in {trial.domain}: {failure.message}")
        return result

    def _replayed(self) -> tuple[Archive, TrialTracker]:
        archive = Archive(self._context.snapshot.baseline.digest)
        tracker = TrialTracker(self._context.batch_limits, SEARCH)
        for event in self._events():
            archive.tell(event)
            tracker.tell(event)
        return archive, tracker
