"""The `pooled` strategy: every result informs every hunk, and the run learns whether hunks or whole prompts matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from random import Random

import numpy as np
from threadpoolctl import ThreadpoolController

from hyperagents.evaluation.tracker import SEARCH, TrialRequest, TrialTracker
from hyperagents.search.pooled.briefing import Briefing
from hyperagents.search.pooled.final_selection import FinalSelection
from hyperagents.search.pooled.mixer import Mixer
from hyperagents.search.pooled.pool import NOTHING, Mix, Pool
from hyperagents.search.pooled.progress import SearchProgress
from hyperagents.search.pooled.report import hunk_effects
from hyperagents.search.pooled.sample import EvaluationSample
from hyperagents.search.pooled.staging import Staging
from hyperagents.search.strategy import MAX_FINALISTS, PERFECT, SearchContext, Strategy
from hyperagents.spec.archive import Entry
from hyperagents.spec.events import (
    BaseEvent,
    Cause,
    Chosen,
    Dropped,
    Evaluated,
    Failed,
    Finished,
    Proposed,
    SearchEnded,
    Started,
)
from hyperagents.spec.jobs import COMBINE, JobResult, ProposalJob, Trial
from hyperagents.spec.plan import Signal, Step
from hyperagents.util.text import count

BLOCK = 5  # tasks, where a new mix costs nothing extra
RACING = 0.75  # after this share of the search, only whole prompts are compared
SETTLED = 1e-4  # in fitness: a race with less than this at stake is over
MOSTLY_HARMFUL = 0.4  # where a smaller share of the hunks help, a doubtful gain is more often a loss
LEAST_ERRORS = 0.75  # standard errors of gain that a finalist then needs
FRESH_TRIES = 6


class Pooled(Strategy):
    """A search for the best mix of hunks, as a combinatorial bandit over one Bayesian model of all results.

    Each proposal is first staged, to catch one that wrecks the prompt. Its hunks then join the pool, and mixes of them
    are run on small blocks of tasks. At the end, the best mixes are evaluated as wholes.
    """

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._pool = Pool(context)
        self._progress = SearchProgress(context)
        self._tracker = TrialTracker(context.batch_limits, SEARCH)
        self._mixer = Mixer(self._pool, context.variants, self.saving_price, context.bar.max_domain_drop)
        self._briefing = Briefing(self._mixer)
        self._sample = EvaluationSample(context, self._tracker)
        self._new_mix_runs = max(limits.new_mix_runs for limits in context.batch_limits.values())
        self._block = BLOCK + round(self._new_mix_runs)
        self._mixes = self._pool.mixes
        self._staging: dict[str, Staging] = {}  # by variant
        self._steps_taken: dict[int, tuple[Mix, Mix]] = {}  # by generation: from what, to what
        self._blocks: list[TrialRequest] = []  # those whose results are not all in
        self._trials: dict[int, Trial] = {}
        self._steps = 0  # blocks and proposals so far, which seed the next random choice
        self._barren = 0  # proposals in a row that brought no new hunk
        self._threads = ThreadpoolController()  # on matrices this small, more threads only get in the workers' way

    def tell(self, event: BaseEvent) -> None:
        if self.ended:
            return
        is_retry = isinstance(event, Started) and event.id in self.asked
        super().tell(event)
        self._tracker.tell(event)
        self._progress.tell(event)
        match event:
            case Started(job=Trial() as trial) if trial.purpose in SEARCH and not trial.repeat:
                self._trials[event.id] = trial
            case Started(job=ProposalJob() as proposal) if not is_retry:
                self._steps += 1
                self._briefing.record_shown(self._failures_in(proposal))
            case Failed() if event.id in self._trials:
                self._trials |= {number: part for number, part in event.parts.items() if isinstance(part, Trial)}
            case Finished() if event.id in self._trials:
                with self._threads.limit(limits=1):
                    self._take_result(self._trials.pop(event.id), event.result)
            case Proposed():
                self._take_proposal(event)
            case Chosen():
                self._take_block(event)
            case Evaluated(generation=0):
                self._sample.fix()
                self._progress.evaluation_runs = self._sample.size
            case Dropped():
                with self._threads.limit(limits=1):
                    self._end_staging(event)

    def ask(self, rng: Random) -> Step:
        if self.ended:
            return Signal.DONE
        with self._threads.limit(limits=1):
            return self.arrival() or self._head_start() or self._unfinished() or self._next()

    def has_tried(self, variant: str) -> bool:
        return variant in self._mixes or super().has_tried(variant)

    def is_cheaper(self, entry: Entry) -> bool:
        return self._mixer.is_cheaper(self._mixes[entry.variant or ""])

    def change_by(self, entry: Entry) -> float | None:
        if entry.stage != "pooled":
            return None
        parent, child = map(self._mixer.view.gain, self._steps_taken[entry.generation])
        return child - parent

    def _take_result(self, trial: Trial, result: JobResult) -> None:
        """Give a trial's outcomes to its proposal's staged check or, after that check, to the pool."""
        pool = self._pool
        variant = trial.cell.variant
        if staging := self._staging.get(variant):
            expected = self._mixer.view.scores(staging.parent)
            for key, outcome in result.outcomes.items():
                if not outcome.left_out:
                    staging.weigh(outcome.score, expected[pool.numbers[trial.domain, key]])
            staging.results.append((trial.domain, result.outcomes))
        elif self._mixes.get(variant) in pool.prompts:
            pool.observe(pool.prompts[self._mixes[variant]], trial.domain, result.outcomes)
            if result.failure:
                self._mixer.barred.add(self._mixes[variant])
        self._blocks = [
            request
            for request in self._blocks
            if not self._tracker.has([request]) and request.variant not in self._tracker.failures
        ]

    def _take_proposal(self, event: Proposed) -> None:
        """Cut a new proposal into hunks, and begin its staged check."""
        if not event.variant:
            self._barren += 1
        elif event.operator == COMBINE:
            self._pool.prompt(frozenset(event.hunks), event.variant)
        else:
            proposal = next(job for job in self.asked.values() if job.generation == event.generation)
            mix = self._pool.hunk_index.absorb(proposal.hunks, self.context.variants.load(event.variant))
            self._barren = self._barren + 1 if mix <= self._pool.origins.keys() else 0
            self._steps_taken[event.generation] = frozenset(proposal.hunks), mix
            self._mixes[event.variant] = mix
            self._staging[event.variant] = Staging(mix, frozenset(proposal.hunks), self._failures_in(proposal))

    def _take_block(self, event: Chosen) -> None:
        """Queue the runs of a block that was chosen."""
        pool = self._pool
        staging = self._staging.get(event.variant)
        self._steps += 1
        self._mixer.around = frozenset(event.leader)
        requests = [
            TrialRequest(event.variant, name, keys, "staged" if staging else "learn")
            for name, keys in event.tasks.items()
        ]
        self._blocks += [request for request in requests if not self._tracker.has([request])]
        if staging:
            staging.requests += requests
            staging.blocks += 1
            return
        prompt = pool.prompt(frozenset(event.hunks), event.variant)
        prompt.asked |= {pool.numbers[request.domain, key] for request in requests for key in request.tasks}

    def _end_staging(self, event: Dropped) -> None:
        """If the proposal passed its staged check, add its hunks and its results to the pool."""
        pool = self._pool
        variant = self.archive.entries[event.generation].variant or ""
        staging = self._staging.pop(variant, None)
        if staging and event.stage == "pooled":
            if pool.is_full:
                pool.trim(self._mixer.view.means + self._mixer.view.errors, self._mixer.around | staging.mix)
            pool.admit(staging.mix, event.generation, staging.prompted_by)
            for domain, outcomes in staging.results:
                pool.observe(pool.prompt(staging.mix, variant), domain, outcomes)

    def _head_start(self) -> Step | None:
        """With workers and money to spare, the first proposal is made while the baseline is still being scored."""
        pool = self._pool
        options = self.context.options
        if self.asked or self.exhausted or options.workers == 1 or self.archive.entries[0].stage != "running":
            return None
        scores = pool.prompts[NOTHING].scores
        imperfect = any(score < PERFECT and task in pool.select for task, score in scores.items())
        scored = {pool.tasks[task][0] for task in scores} == set(pool.domains)
        if not (imperfect and scored and self._progress.generations and self._progress.can_afford_haste):
            return None
        return self._tracker.next_trial(self._blocks) or self._propose(Random(f"{options.seed} {self._steps}"))

    def _unfinished(self) -> Step | None:
        """The next step of whatever has been begun: a full evaluation, a proposal's staged check, or a block."""
        for entry in self.archive.at("running"):
            assert entry.variant
            if failure := self._tracker.failures.get(entry.variant):
                return Dropped(generation=entry.generation, stage="invalid", reason=f"no score in {failure}")
            staging = self._staging.get(entry.variant)
            requests = staging.requests if staging else self._evaluation(entry.variant)
            if self._tracker.has(requests):
                if staging:
                    return self._stage(entry, staging)
                return Evaluated(generation=entry.generation, standing=self._tracker.standing(requests, "select"))
            if self.exhausted:
                return Dropped(generation=entry.generation, stage="budget", reason="the budget ran out")
            if trial := self._tracker.next_trial(requests):
                return trial
        return None if self.exhausted else self._tracker.next_trial(self._blocks)

    def _stage(self, entry: Entry, staging: Staging) -> Step:
        """The next block of a proposal's staged check, or its result.

        A proposal is first run as it was written, in every domain.
        """
        assert entry.variant
        pool = self._pool
        sampler = np.random.default_rng([entry.generation, staging.blocks])
        checks = not self.context.options.skip_staged
        if staging.undecided and not self.exhausted and (checks or not staging.blocks):
            tasks = []
            for name in pool.domains:
                done = self._tracker.results(entry.variant, name)
                left = {task for task, (domain, key) in enumerate(pool.tasks) if domain == name and key not in done}
                left &= pool.fair_tests(staging.parent, staging.prompted_by)
                tasks += self._mixer.view.telling_tasks(staging.parent, left, self.context.staged[name], sampler)
            if tasks:
                return self._block_of(staging.mix, self._mixer.around, tasks, entry.variant)
        standing = self._tracker.standing(staging.requests, "staged") if staging.requests else None
        if checks and staging.wrecked:
            reason = "far below its parent on the staged sample"
            return Dropped(generation=entry.generation, stage="staged", reason=reason, standing=standing)
        return Dropped(generation=entry.generation, stage="pooled", reason="", standing=standing)

    def _next(self) -> Step:
        """What to begin when nothing is unfinished: more search, a full evaluation, or the end."""
        baseline = self.archive.entries[0]
        better = self.context.options.goal == "better"
        if baseline.stage == "running":
            return Signal.WAIT
        if not baseline.standing:
            return self.end("budget")
        if better and baseline.fitness >= PERFECT:
            return self.end("perfect")
        tried = {
            self._mixes[entry.variant or ""]: entry
            for entry in self.archive.entries.values()
            if entry.operator == COMBINE
        }
        perfect = better and self._pool.perfect
        is_searching = not (self.exhausted or tried or perfect)
        if is_searching and (step := self._search()):
            return step
        if self.awaited or self.archive.at("running") or not self._tracker.idle:
            return Signal.WAIT
        if not tried and (step := self._rest_of_baseline()):
            return step
        selection = FinalSelection(self._mixer, tried, minimal=better, is_full=self._sample.is_full, falls=self.falls)
        return self._combination(selection) or self._ending(selection, perfect=bool(perfect))

    def _search(self) -> Step | None:
        """A proposal if one is due, or else a block. None once the search has nothing left to do."""
        rng = Random(f"{self.context.options.seed} {self._steps}")
        progress = self._progress
        leader = self._mixer.around
        if self.context.options.goal == "better" and (tasks := self._pool.left_to_prove_perfect(leader)):
            return self._block_of(leader, leader, rng.sample(sorted(tasks), min(len(tasks), self._block)))
        may_propose = len(self.asked) < progress.generations and self._barren < self.context.options.stall
        has_place = len(self.awaited) + len(self._staging) < progress.at_once
        view = self._mixer.view
        due = may_propose and has_place and progress.proposal_due(len(self.asked), view.wholeness, view.helpful_share)
        if due and (step := self._propose(rng)):
            return step
        if self._pool.hunks and progress.runs_left >= self._block and (block := self._next_block(rng)):
            return block
        if may_propose and progress.has_room_to_propose:  # there is nothing else to learn
            step = self._propose(rng) if has_place else None
            return step or Signal.WAIT
        return Signal.WAIT if due else None

    def _next_block(self, rng: Random) -> Chosen | None:
        """A block for a new mix, by Thompson sampling, or for the contender that is most worth running again."""
        pool = self._pool
        mixer = self._mixer
        view = self._mixer.view
        sampler = np.random.default_rng(rng.getrandbits(64))
        contenders = mixer.contenders()
        leader = contenders[0]
        sampled = (mixer.allowed(view.best_mix(sampler, 1 + tries / 2)) for tries in range(FRESH_TRIES))
        mix = next((mix for mix in sampled if mix not in pool.prompts), None)
        if mix is None or self._progress.progress >= RACING or rng.random() < view.wholeness:
            field = list(dict.fromkeys([*contenders, mix or leader]))
            choice = view.race(field, self._block, self._new_mix_runs)
            if not choice or (choice[1] < SETTLED and mix is None):
                return None
            mix = choice[0]
        return self._block_of(mix, leader, view.telling_tasks(mix, pool.unspent(mix), self._block, sampler))

    def _block_of(self, mix: Mix, leader: Mix, tasks: Collection[int], variant: str | None = None) -> Chosen:
        """The decision to run this mix on these tasks."""
        by_domain = defaultdict(list)
        for name, key in (self._pool.tasks[task] for task in tasks):
            by_domain[name].append(key)
        variant = variant or self._mixer.variant(mix)
        assert variant
        return Chosen(
            variant=variant,
            hunks=sorted(mix),
            tasks=by_domain,
            leader=sorted(leader),
            believed=round(self._mixer.view.gain(leader), 3),
        )

    def _propose(self, rng: Random) -> Step | None:
        """Ask for a proposal, or for the failures to show it. None while it waits for those."""
        pool = self._pool
        parent = self._briefing.parent(self._barren, Random(f"{self.context.options.seed} {len(self.asked)}"))
        if self._briefing.lacks_failures(parent):  # a proposal is dear, so look for real failures first
            if parent in pool.prompts and pool.learn & pool.prompts[parent].awaited:
                return None
            if tasks := self._briefing.tasks_to_try(parent, self._new_mix_runs, rng):
                return self._block_of(parent, parent, tasks)
        results = self._briefing.examples(parent, rng)
        variant = self._mixer.variant(parent)
        generation = next((entry.generation for entry in self.archive.entries.values() if entry.variant == variant), 0)
        proposal = self.proposal(Entry(generation, variant), results, dict(self.context.staged), rng)
        return proposal.model_copy(update={"hunks": sorted(parent)})

    def _rest_of_baseline(self) -> Step | None:
        """Where a search on a sample has ended with money to spare, its finalists are evaluated in full after all."""
        requests = self._sample.of_baseline(share=1.0)
        spare_runs = self._progress.closing_runs - self._sample.runs_missing(requests)
        two_evaluations = 2 * sum(len(request.tasks) for request in requests)
        if self._sample.is_full or self.exhausted or spare_runs < two_evaluations:
            return None
        if not self._tracker.has(requests):
            return self._tracker.next_trial(requests)
        return Evaluated(generation=0, standing=self._tracker.standing(requests, "select"))

    def _combination(self, selection: FinalSelection) -> Proposed | None:
        """The next mix to put forward for an evaluation, if one is wanted.

        On a sample, the model alone ranks them, so its leader is put forward even if it cannot be run.
        """
        for mix in selection.wanted():
            variant = self._mixer.variant(mix) or ""
            missing = self._sample.runs_missing(self._sample.of_variant(variant))
            is_affordable = not self.exhausted and missing <= self._progress.closing_runs
            if is_affordable or not selection.tried or not selection.is_full:
                origins = ", ".join(map(str, sorted({self._pool.origins[name] for name in mix})))
                summary = f"combine {count(len(mix), 'hunk')} from gen {origins}"
                number = max(len(self.asked), *self.archive.entries) + 1
                return Proposed(
                    generation=number, parent=0, variant=variant, operator=COMBINE, summary=summary, hunks=sorted(mix)
                )
        return None

    def _ending(self, selection: FinalSelection, *, perfect: bool) -> SearchEnded:
        """End the search, with its finalists and what each of their hunks is thought to do."""
        entries = selection.tried
        baseline = self.archive.entries[0]
        gains = {mix: selection.gain(mix, baseline) for mix in selection.ranked()}
        worthy = [mix for mix, gain in gains.items() if self.may_be_finalist(entries[mix], gain)][:MAX_FINALISTS]
        if selection.minimal and not selection.is_full and self._mixer.view.helpful_share < MOSTLY_HARMFUL:
            worthy = [mix for mix in worthy if gains[mix] >= LEAST_ERRORS * self._mixer.view.gain_error(mix)]
        cause: Cause
        if perfect:
            cause = "perfect"
        elif self._barren >= self.context.options.stall:
            cause = "stall"
        elif len(self.asked) >= self._progress.generations:
            cause = "generations"
        else:
            cause = "budget"
        effects = {entries[mix].generation: hunk_effects(self._pool, mix) for mix in worthy}
        finalists = {entries[mix].generation: gains[mix] for mix in worthy}
        return self.end(cause, finalists).model_copy(update={"effects": effects})

    def _evaluation(self, variant: str) -> list[TrialRequest]:
        if variant == self.context.baseline:
            return self._sample.of_baseline(self._progress.sample_share)
        return self._sample.of_variant(variant)

    def _failures_in(self, proposal: ProposalJob) -> list[int]:
        """The numbers of the failed tasks that a proposal is shown."""
        return [
            self._pool.numbers[example.domain, example.task]
            for example in proposal.examples
            if example.outcome.score < PERFECT
        ]
