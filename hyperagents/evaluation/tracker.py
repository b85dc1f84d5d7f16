"""What a plan knows of its trials: which results it has, which are on their way, and what to run next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from hyperagents.spec.cells import Cell
from hyperagents.spec.events import BaseEvent, Exhausted, Failed, Finished, Started
from hyperagents.spec.jobs import Purpose, Trial
from hyperagents.spec.scores import Outcome, Scores

SEARCH: tuple[Purpose, ...] = ("learn", "staged", "full")
MIN_BLOCKS = 8  # a sign-flip test over fewer could hardly pass


@dataclass(frozen=True)
class BatchLimits:
    """How a domain's work is cut into trials."""

    batch_size: int
    max_workers: int | None = None
    ids: Mapping[str, str] | None = None  # by task key, where two tasks share an id and so cannot share a trial
    block: int | None = None  # the user's own size for blocks
    new_mix_runs: float = 0.0  # what it costs, in task runs, to start on a prompt that has not been run

    def block_size(self, tasks: int) -> int:
        """How many tasks share one score, out of this many, where the metric is not a mean over tasks."""
        return self.block or min(self.batch_size, max(2, tasks // MIN_BLOCKS))


@dataclass(frozen=True)
class TrialRequest:
    """The results that a plan wants: one variant's, on the first `count` of these tasks, or on all of them.

    In a domain scored by blocks, the last block is run whole.
    """

    variant: str
    domain: str
    tasks: Sequence[str]  # their keys
    purpose: Purpose
    repeat: int = 0  # each repeat has results of its own
    count: int | None = None
    final: bool = False  # paid from the verdict's share of the budget
    cell: Cell | None = None  # where more than a variant runs. `variant` is then its key.


_Slot = tuple[str, str, int]  # variant, domain, repeat


class TrialTracker:
    """Keeps a plan's results, and cuts those that it still lacks into trials.

    A plan passes every event to `tell`, and says what it wants as `TrialRequest`s. It asks for `next_trial` until `has`
    is true, and then reads `results` or `standing`.

    Results of the given purposes stand in for each other, so none is bought twice.
    """

    def __init__(self, batch_limits: Mapping[str, BatchLimits], purposes: Sequence[Purpose]) -> None:
        self._regroups = not {"evaluate", "gate"}.issuperset(purposes)  # those two compare no variants
        self.failures: dict[str, str] = {}  # variants that cannot be scored, though the baseline can
        self.in_blocks: set[str] = set()  # domains whose metric has turned out not to be a mean over tasks
        self._batch_limits = batch_limits
        self._purposes = purposes
        self._open: dict[int, Trial] = {}
        self._results: dict[_Slot, dict[str, Outcome]] = defaultdict(dict)

    def tell(self, event: BaseEvent) -> None:
        """Learn of an event, live or replayed: note the trials that start, and keep the results of those that end."""
        match event:
            case Started(job=Trial() as trial) if trial.purpose != "control":
                self._open[event.id] = trial
            case Failed() if event.parts:
                self._open.pop(event.id, None)
                self._open |= {number: part for number, part in event.parts.items() if isinstance(part, Trial)}
            case Exhausted():
                self._open.clear()
            case Finished(result=result) if event.id in self._open:
                trial = self._open.pop(event.id)
                if any(outcome.block for outcome in result.outcomes.values()):
                    self.in_blocks.add(trial.domain)
                    if self._regroups and not trial.as_block:  # F1 over 20 tasks cannot be compared with F1 over 5
                        return
                if trial.purpose in self._purposes:
                    self._results[_slot(trial)].update(result.outcomes)
                    if result.failure:
                        self.failures.setdefault(trial.cell.key, f"{trial.domain}: {result.failure.message}")

    def results(self, variant: str, domain: str, repeat: int = 0) -> Mapping[str, Outcome]:
        """The outcomes that are in so far, by task key."""
        return self._results.get((variant, domain, repeat), {})

    def forget(self, trial: Trial) -> None:
        """Drop a trial's results, so that its tasks are asked for again."""
        for key in trial.tasks:
            self._results[_slot(trial)].pop(key, None)

    def has(self, wants: Iterable[TrialRequest]) -> bool:
        """Whether every wanted result is in."""
        return all(
            key in self.results(want.variant, want.domain, want.repeat)
            for want in wants
            for key in want.tasks[: want.count]
        )

    @property
    def idle(self) -> bool:
        """Whether no trial of its purposes is running."""
        return not any(trial.purpose in self._purposes for trial in self._open.values())

    def next_trial(self, wants: Iterable[TrialRequest]) -> Trial | None:
        """The first batch that nobody has been asked for, in a domain with a worker to spare."""
        for want in wants:
            if batch := self._next_batch(want):
                return Trial(
                    cell=want.cell or Cell(variant=want.variant),
                    domain=want.domain,
                    tasks=batch,
                    purpose=want.purpose,
                    repeat=want.repeat,
                    as_block=want.domain in self.in_blocks and len(batch) > 1,
                    final=want.final,
                )
        return None

    def in_turn(self, rounds: Iterable[Sequence[TrialRequest]]) -> Trial | None:
        """The next trial of the first round that has one, taking the sides of that round in turn.

        Each round has the same tasks for several sides. The one that is behind goes next, so drift falls on all.
        """
        for wants in rounds:
            next_trials = [self.next_trial([want]) for want in wants]
            trials = [trial for trial in next_trials if trial]
            if not trials:
                continue
            places = [wants[0].tasks.index(trial.tasks[0]) for trial in trials]
            earliest = min(places)
            behind = [trial for trial, place in zip(trials, places, strict=True) if place == earliest]
            batch_number = earliest // len(behind[0].tasks)
            return behind[(batch_number + wants[0].repeat) % len(behind)]
        return None

    def step(self, domain: str, tasks: int) -> int:
        """How many of a list of this many tasks go into one trial."""
        limits = self._batch_limits[domain]
        return limits.block_size(tasks) if domain in self.in_blocks and self._regroups else limits.batch_size

    def standing(self, wants: Sequence[TrialRequest], split: str) -> Scores:
        """Sum up the wanted results, which must all be in. Fitness is the plain mean of the domains' scores."""
        outcomes = []  # each with its domain
        counted_tasks = set()
        for want in wants:
            results = self.results(want.variant, want.domain, want.repeat)
            for key in want.tasks[: want.count]:
                if not results[key].left_out:
                    outcomes.append((want.domain, results[key]))
                    counted_tasks.add((want.domain, key))
        means = {}
        for want in wants:
            scores = [outcome.score for domain, outcome in outcomes if domain == want.domain]
            means[want.domain] = fmean(scores or [0])  # a variant that a whole domain declines has earned nothing there
        totals = Scores(fitness=fmean(means.values()), domains=means, split=split, tasks=len(counted_tasks))
        return totals.with_details(outcomes)

    def _next_batch(self, want: TrialRequest) -> list[str]:
        """The next wanted tasks that are neither done nor running. Empty if the domain has no worker to spare."""
        limits = self._batch_limits[want.domain]
        busy = [trial for trial in self._open.values() if trial.domain == want.domain]
        if limits.max_workers and len(busy) >= limits.max_workers:
            return []
        slot = (want.variant, want.domain, want.repeat)
        running: set[str] = set()
        for trial in busy:
            if _slot(trial) == slot and trial.purpose in self._purposes:
                running.update(trial.tasks)
        size = self.step(want.domain, len(want.tasks))
        count = want.count
        if count and want.domain in self.in_blocks:
            count += -count % size  # up to the end of its block
        known = self.results(*slot)
        missing = (key for key in want.tasks[:count] if key not in known and key not in running)
        return _batch(missing, size, limits.ids)


def shuffled(keys: Sequence[str], seed: object) -> list[str]:
    """The keys in an order that the seed decides. Plans that take tasks in this order share their first results."""
    return Random(str(seed)).sample(list(keys), len(keys))


def _slot(trial: Trial) -> _Slot:
    return trial.cell.key, trial.domain, trial.repeat


def _batch(keys: Iterable[str], size: int, ids: Mapping[str, str] | None) -> list[str]:
    """The first `size` keys, passing over any whose task has the same id as one already taken."""
    batch: dict[str, str] = {}
    for key in keys:
        batch.setdefault(ids[key] if ids else key, key)
        if len(batch) == size:
            break
    return list(batch.values())
