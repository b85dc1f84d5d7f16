"""The `pooled` strategy: every result informs every hunk, and the run learns whether hunks or whole prompts matter."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from random import Random

import numpy as np
from threadpoolctl import ThreadpoolController

from hyperagents.evaluation.tracker import SEARCH, TrialRequest, TrialTracker, shuffled
from hyperagents.search.pooled.final_selection import FinalSelection
from hyperagents.search.pooled.mixer import Mixer
from hyperagents.search.pooled.pool import NOTHING, Mix, Pool
from hyperagents.search.pooled.progress import SearchProgress
from hyperagents.search.pooled.report import hunk_effects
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
from hyperagents.spec.jobs import COMBINE, ExampleRef, JobResult, ProposalJob, Trial
from hyperagents.spec.plan import Signal, Step

BLOCK = 5  # tasks, where a new mix costs nothing extra
FAILURES_SHOWN = 4
LEARN_STEP = 10
RACING = 0.9  # after this share of the search, only whole prompts are compared
SETTLED = 1e-4  # in fitness: a race with less than this at stake is over
FRESH_TRIES = 6
UNCOVERED = 0.3
LIKELY_FIXED = 0.7  # the expected score at which an earlier failure is no longer taken for one of the parent's


class Pooled(Strategy):
    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._pool = Pool(context)
        self._pace = SearchProgress(context)
        self._evidence = TrialTracker(context.batch_limits, SEARCH)
        self._mixer = Mixer(self._pool, context.variants, self.char_price, context.bar.max_domain_drop)
        self._select = {name: shuffled(keys, context.options.seed) for name, keys in context.select.items()}
        self._new_mix_runs = max(shape.new_mix_runs for shape in context.batch_limits.values())
        self._block = BLOCK + round(self._new_mix_runs)
        self._mixes = self._pool.mixes
        self._staging: dict[str, Staging] = {}  # by variant
        self._steps_taken: dict[int, tuple[Mix, Mix]] = {}  # by generation: from what, to what
        self._blocks: list[TrialRequest] = []  # those whose results are not all in
        self._trials: dict[int, Trial] = {}
        self._shown = Counter[int]()
        self._covered = np.zeros(len(self._pool.tasks))  # for each task, its likeness to all the failures shown
        self._steps = self._barren = 0
        self._threads = ThreadpoolController()  # on matrices this small, more threads only get in the workers' way

    def tell(self, event: BaseEvent) -> None:
        if self.ended:
            return
        again = isinstance(event, Started) and event.id in self.asked
        super().tell(event)
        self._evidence.tell(event)
        self._pace.tell(event)
        match event:
            case Started(job=Trial() as trial) if trial.purpose in SEARCH and not trial.repeat:
                self._trials[event.id] = trial
            case Started(job=ProposalJob() as proposal) if not again:
                self._steps += 1
                self._shown.update(failures := self._failures_in(proposal))
                self._covered += sum(map(self._pool.likeness.to_task, failures))
            case Failed():
                self._trials |= {
                    n: part for n, part in event.parts.items() if isinstance(part, Trial) and event.id in self._trials
                }
            case Finished() if event.id in self._trials:
                with self._threads.limit(limits=1):
                    self._take_result(self._trials.pop(event.id), event.result)
            case Proposed():
                self._take_proposal(event)
            case Chosen():
                self._take_block(event)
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

    def change_by(self, entry: Entry) -> float | None:
        if entry.stage != "pooled":
            return None
        parent, child = map(self._mixer.view.gain, self._steps_taken[entry.generation])
        return child - parent

    def _take_result(self, trial: Trial, result: JobResult) -> None:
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
            self._mixer.barred |= {self._mixes[variant]} if result.failure else set()
        self._blocks = [
            w for w in self._blocks if not self._evidence.has([w]) and w.variant not in self._evidence.failures
        ]

    def _take_proposal(self, event: Proposed) -> None:
        if not event.variant:
            self._barren += 1
        elif event.operator == COMBINE:
            self._pool.prompt(frozenset(event.hunks), event.variant)
        else:
            proposal = next(asked for asked in self.asked.values() if asked.generation == event.generation)
            mix = self._pool.hunk_index.absorb(proposal.hunks, self.context.variants.load(event.variant))
            self._barren = self._barren + 1 if mix <= self._pool.origins.keys() else 0
            self._steps_taken[event.generation] = frozenset(proposal.hunks), mix
            self._mixes[event.variant] = mix
            self._staging[event.variant] = Staging(mix, frozenset(proposal.hunks), self._failures_in(proposal))

    def _take_block(self, event: Chosen) -> None:
        pool = self._pool
        staging = self._staging.get(event.variant)
        self._steps = self._steps + 1
        self._mixer.around = frozenset(event.leader)
        wants = [
            TrialRequest(event.variant, name, keys, "staged" if staging else "learn")
            for name, keys in event.tasks.items()
        ]
        self._blocks += [want for want in wants if not self._evidence.has([want])]
        if staging:
            staging.wants = staging.wants + wants
            staging.blocks = staging.blocks + 1
            return
        prompt = pool.prompt(frozenset(event.hunks), event.variant)
        prompt.asked |= {pool.numbers[want.domain, key] for want in wants for key in want.tasks}

    def _end_staging(self, event: Dropped) -> None:
        pool = self._pool
        variant = self.archive.entries[event.generation].variant or ""
        if (staging := self._staging.pop(variant, None)) and event.stage == "pooled":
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
        if not (imperfect and scored and self._pace.generations and self._pace.can_afford_haste):
            return None
        return self._evidence.next_trial(self._blocks) or self._propose(Random(f"{options.seed} {self._steps}"))

    def _unfinished(self) -> Step | None:
        """The next step of whatever has been begun: a full evaluation, a proposal's staged check, or a block."""
        for entry in self.archive.at("running"):
            assert entry.variant
            if failure := self._evidence.failures.get(entry.variant):
                return Dropped(generation=entry.generation, stage="invalid", reason=f"no score in {failure}")
            staging = self._staging.get(entry.variant)
            wants = staging.wants if staging else self._full(entry.variant)
            if self._evidence.has(wants):
                if staging:
                    return self._stage(entry, staging)
                return Evaluated(generation=entry.generation, standing=self._evidence.standing(wants, "select"))
            if self.exhausted:
                return Dropped(generation=entry.generation, stage="budget", reason="the budget ran out")
            if trial := self._evidence.next_trial(wants):
                return trial
        return None if self.exhausted else self._evidence.next_trial(self._blocks)

    def _stage(self, entry: Entry, staging: Staging) -> Step:
        """A proposal is first run as it was written, in every domain."""
        assert entry.variant
        pool = self._pool
        draws = np.random.default_rng([entry.generation, staging.blocks])
        checks = not self.context.options.skip_staged
        if staging.undecided and not self.exhausted and (checks or not staging.blocks):
            tasks = []
            for name in pool.domains:
                done = self._evidence.results(entry.variant, name)
                left = {n for n, (domain, key) in enumerate(pool.tasks) if domain == name and key not in done}
                left -= set(staging.prompted_by) - pool.select
                tasks += self._mixer.view.telling_tasks(staging.parent, left, self.context.staged[name], draws)
            if tasks:
                return self._block_of(staging.mix, self._mixer.around, tasks, entry.variant)
        standing = self._evidence.standing(staging.wants, "staged") if staging.wants else None
        if checks and staging.wrecked:
            reason = "far below its parent on the staged sample"
            return Dropped(generation=entry.generation, stage="staged", reason=reason, standing=standing)
        return Dropped(generation=entry.generation, stage="pooled", reason="", standing=standing)

    def _next(self) -> Step:
        baseline = self.archive.entries[0]
        better = self.context.options.goal == "better"
        if baseline.stage == "running":
            return Signal.WAIT
        if not baseline.standing:
            return self.end("budget")
        if better and baseline.fitness >= PERFECT:
            return self.end("perfect")
        tried = {self._mixes[e.variant or ""]: e for e in self.archive.entries.values() if e.operator == COMBINE}
        perfect = better and self._pool.perfect
        if not (self.exhausted or tried or perfect) and (step := self._search()):
            return step
        if self.awaited or self.archive.at("running") or not self._evidence.idle:
            return Signal.WAIT
        closing = FinalSelection(self._mixer, tried, better, self.falls)
        return self._combination(closing) or self._ending(closing, bool(perfect))

    def _search(self) -> Step | None:
        rng = Random(f"{self.context.options.seed} {self._steps}")
        pace = self._pace
        leader = self._mixer.around
        if self.context.options.goal == "better" and (tasks := self._pool.left_to_prove_perfect(leader)):
            return self._block_of(leader, leader, rng.sample(sorted(tasks), min(len(tasks), self._block)))
        may_propose = len(self.asked) < pace.generations and self._barren < self.context.options.stall
        has_place = len(self.awaited) + len(self._staging) < pace.at_once
        due = may_propose and has_place and pace.proposal_due(len(self.asked), 1 + self._mixer.view.wholeness)
        if due and (step := self._propose(rng)):
            return step
        if self._pool.hunks and pace.runs_left >= self._block and (block := self._next_block(rng)):
            return block
        if may_propose and pace.has_room_to_propose:  # there is nothing else to learn
            return (has_place and self._propose(rng)) or Signal.WAIT
        return Signal.WAIT if due else None

    def _next_block(self, rng: Random) -> Chosen | None:
        pool = self._pool
        mixer = self._mixer
        view = self._mixer.view
        draws = np.random.default_rng(rng.getrandbits(64))
        contenders = mixer.contenders()
        leader = contenders[0]
        sampled = (mixer.allowed(view.best_mix(draws, 1 + tries / 2)) for tries in range(FRESH_TRIES))
        mix = next((mix for mix in sampled if mix not in pool.prompts), None)
        if mix is None or self._pace.progress >= RACING or rng.random() < view.wholeness:
            field = list(dict.fromkeys([*contenders, mix or leader]))
            choice = view.race(field, self._block, self._new_mix_runs)
            if not choice or (choice[1] < SETTLED and mix is None):
                return None
            mix = choice[0]
        return self._block_of(mix, leader, view.telling_tasks(mix, pool.unspent(mix), self._block, draws))

    def _block_of(self, mix: Mix, leader: Mix, tasks: Collection[int], variant: str | None = None) -> Chosen:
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
        """From the leader, with each `learn` task's latest result. None while it waits for results."""
        pool = self._pool
        parent = self._mixer.contenders()[0]
        failures = [task for task, outcome in pool.latest.items() if outcome.score < PERFECT]
        passes = [task for task in pool.latest if task not in failures]
        expected = self._mixer.view.scores(parent)
        own = pool.prompts[parent].scores if parent in pool.prompts else {}
        stale = {task for task in failures if own.get(task, expected[task] / LIKELY_FIXED) >= PERFECT}
        if len(failures) - len(stale) < FAILURES_SHOWN:  # a proposal is dear, so look for real failures first
            if (own_runs := pool.prompts.get(parent)) and pool.learn & own_runs.awaited:
                return None
            if unseen := sorted((pool.learn - pool.latest.keys() | stale) & pool.unspent(parent)):
                return self._block_of(parent, parent, rng.sample(unseen, min(len(unseen), LEARN_STEP)))
            failures = [task for task in failures if task not in stale]
        shown = self._alike(failures, parent, rng) + passes
        results = [ExampleRef(domain=pool.tasks[n][0], task=pool.tasks[n][1], outcome=pool.latest[n]) for n in shown]
        variant = self._mixer.variant(parent)
        generation = next((e.generation for e in self.archive.entries.values() if e.variant == variant), 0)
        proposal = self.proposal(Entry(generation, variant), results, dict(self.context.staged), rng)
        return proposal.model_copy(update={"hunks": sorted(parent)})

    def _alike(self, failures: Sequence[int], parent: Mix, rng: Random) -> list[int]:
        """A few failures that the parent is likely to share and that are alike, so an edit has one cause to fix.

        Those unlike any shown before are favoured: a second edit for one cause seldom adds to the first.
        """
        if not failures:
            return []
        pool = self._pool
        misses = 1 - self._mixer.view.scores(parent)
        appeal = misses * pool.weights / (UNCOVERED + self._covered)
        odds = {task: appeal[task] / (1 + self._shown[task]) + 1e-12 for task in failures}
        (first,) = rng.choices(failures, list(odds.values()))
        likeness = self._pool.likeness.to_task(first)
        others = sorted(set(failures) - {first}, key=lambda n: (-(likeness[n] + 0.01) * odds[n] ** 0.25, n))
        return [first, *others[: FAILURES_SHOWN - 1]]

    def _combination(self, closing: FinalSelection) -> Proposed | None:
        for mix in closing.wanted():
            variant = self._mixer.variant(mix) or ""
            missing = sum(
                key not in self._evidence.results(variant, w.domain) for w in self._full(variant) for key in w.tasks
            )
            if not closing.tried or (not self.exhausted and missing <= self._pace.closing_runs):
                origins = ", ".join(map(str, sorted({self._pool.origins[name] for name in mix})))
                summary = f"combine {len(mix)} hunk{'s' * (len(mix) > 1)} from gen {origins}"
                number = max(len(self.asked), *self.archive.entries) + 1
                return Proposed(
                    generation=number, parent=0, variant=variant, operator=COMBINE, summary=summary, hunks=sorted(mix)
                )
        return None

    def _ending(self, closing: FinalSelection, perfect: bool) -> SearchEnded:
        entries = closing.tried
        baseline = self.archive.entries[0]
        worthy = [mix for mix in closing.ranked() if self.worth_a_verdict(entries[mix], closing.gain(mix, baseline))]
        cause: Cause = "generations" if len(self.asked) >= self._pace.generations else "budget"
        cause = "perfect" if perfect else "stall" if self._barren >= self.context.options.stall else cause
        effects = {entries[mix].generation: hunk_effects(self._pool, mix) for mix in worthy[:MAX_FINALISTS]}
        return self.end(cause, list(effects)).model_copy(update={"effects": effects})

    def _full(self, variant: str) -> list[TrialRequest]:
        return [TrialRequest(variant, name, keys, "full") for name, keys in self._select.items()]

    def _failures_in(self, proposal: ProposalJob) -> list[int]:
        return [self._pool.numbers[e.domain, e.task] for e in proposal.examples if e.outcome.score < PERFECT]
