"""A search's hunks, prompts and results, tied to the model that pools them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hyperagents.evaluation.tracker import shuffled
from hyperagents.search.pooled.costs import CostModel
from hyperagents.search.pooled.hunk_groups import HunkGroups
from hyperagents.search.pooled.posterior import MAX_HUNKS, Array, Posterior
from hyperagents.search.pooled.similarity import TaskSimilarity
from hyperagents.search.strategy import PERFECT, SearchContext
from hyperagents.spec.scores import Outcome
from hyperagents.spec.targets import is_code

MAX_TASKS = 300  # more tasks than this add little, and slow every step
MAX_PROMPTS = 900  # past this, those whose results the model has forgotten are forgotten too
SPOTLESS = 10  # passes, with no failure, after which a mix may be perfect
MEMORISED = 2.0  # in logits: what a hunk is taken to add on the failures that led to it, and on no other task
Mix = frozenset[str]  # the ids of some hunks
NOTHING: Mix = frozenset()  # the baseline
TaskId = tuple[str, str]  # domain and key


@dataclass
class Prompt:
    """A mix that the model knows as a whole, with its results by task number."""

    mix: Mix
    variant: str
    row: int  # in the model
    asked: set[int] = field(default_factory=set)  # tasks that have been run on it, or are being
    scores: dict[int, float] = field(default_factory=dict)
    left_out: set[int] = field(default_factory=set)
    shown: dict[int, Outcome] = field(default_factory=dict)  # of code, its results that the proposer may be shown

    @property
    def awaited(self) -> set[int]:
        """The tasks whose results are still to come."""
        return self.asked - self.scores.keys() - self.left_out


def _sample(tasks: Mapping[str, Sequence[str]], count: int, seed: int) -> list[TaskId]:
    """Up to `count` random tasks of each domain."""
    return [(name, key) for name, keys in tasks.items() for key in shuffled(keys, seed)[:count]]


class Pool:
    """All that a pooled search has learned. It numbers the tasks, hunks and prompts for the model."""

    def __init__(self, context: SearchContext) -> None:
        baseline = context.variants.load(context.baseline)
        self.has_code = any(map(is_code, baseline))
        self.hunk_index = HunkGroups(baseline, ties=context.hunk_ids > 1)
        share = MAX_TASKS // (2 * len(context.select))
        seed = context.options.seed
        learn = _sample(context.learn, max(share, 10), seed)
        select = _sample(context.select, max(share, 10), seed)
        self.tasks: list[TaskId] = list(dict.fromkeys(select + learn))
        self.numbers = {task: number for number, task in enumerate(self.tasks)}
        self.learn = {self.numbers[task] for task in learn}
        self.select = {self.numbers[task] for task in select}
        self._known = self.learn & self.select  # in a domain with too few tasks to keep the two apart
        self.learn |= {self.numbers[name, key] for name, key in select if key in context.spare.get(name, ())}
        self.domains = list(context.select)
        self.similarity = TaskSimilarity([context.texts[name][key] for name, key in self.tasks])
        self.model = Posterior([self.domains.index(name) for name, _ in self.tasks], self.similarity.topics())
        self.weights: Array = 1 / (np.bincount(self.model.domains) * len(self.domains))[self.model.domains]
        self.costs = CostModel()
        self.hunks: list[str] = []  # in the model's order
        self.places: dict[str, int] = {}  # where each hunk is in `hunks`
        self.origins: dict[str, int] = {}  # the generation that each hunk came from
        self.revision = 0  # goes up with each change to the model
        self.rivals: dict[str, set[str]] = {}  # for each hunk, those that may not share a mix with it
        self.prompts: dict[Mix, Prompt] = {}
        self.mixes: dict[str, Mix] = {}  # by variant. Other sets of hunks may give the same text, and are never used.
        self.latest: dict[int, Outcome] = {}  # the last result of each task that the proposer may be shown
        self.answered: set[int] = set()  # failures that the proposer has been shown since they were last run
        self.perfect: Mix | None = None  # the first to pass every `select` task
        self._prompted_by: dict[str, set[int]] = {}  # for each hunk, the failures that led to it
        self.prompt(NOTHING, context.baseline)

    def prompt(self, mix: Mix, variant: str) -> Prompt:
        """The prompt for this mix, which is added to the model if it is new."""
        if mix not in self.prompts:
            self.revision += 1
            self.mixes[variant] = mix
            self.prompts[mix] = Prompt(mix, variant, self.model.add_prompt(self.vector(mix), len(mix)))
        return self.prompts[mix]

    def admit(self, mix: Mix, generation: int, failures: Sequence[int]) -> None:
        """Give the model a proposal's new hunks."""
        self.revision += 1
        for name in sorted(mix - self.origins.keys()):
            hunk = self.hunk_index.by_id[name]
            self.model.add_hunk(self.similarity.reach(f"{hunk.context}\n{hunk.old}\n{hunk.new}", failures))
            self.rivals[name] = {other for other in self.hunks if hunk.rivals(self.hunk_index.by_id[other])}
            for other in self.rivals[name]:
                self.rivals[other].add(name)
            self.places[name] = len(self.hunks)
            self.origins[name] = generation
            self.hunks.append(name)
            inherited = (task for other in hunk.replaces for task in self._prompted_by.get(other, ()))
            self._prompted_by[name] = {*failures, *inherited} - self._known

    def observe(self, prompt: Prompt, domain: str, outcomes: Mapping[str, Outcome]) -> None:
        """Record a prompt's results, and give them to the model."""
        by_task = {
            self.numbers[domain, key]: outcome for key, outcome in outcomes.items() if (domain, key) in self.numbers
        }
        prompt.asked |= by_task.keys()
        prompt.left_out |= {task for task, outcome in by_task.items() if outcome.left_out}
        scored = {task: outcome for task, outcome in by_task.items() if not outcome.left_out}
        self.latest |= {task: outcome for task, outcome in scored.items() if task in self.learn}
        if self.has_code:
            prompt.shown |= {task: outcome for task, outcome in scored.items() if task in self.learn}
        self.answered -= scored.keys()
        for task, outcome in scored.items():
            self.costs.observe(prompt.mix, task, outcome.cost_usd)
        prompt.scores |= {task: outcome.score for task, outcome in scored.items()}
        is_perfect = all(prompt.scores.get(task, 0) >= PERFECT for task in self.select - prompt.left_out)
        if prompt.mix and prompt.scores and is_perfect and not self.perfect:
            self.perfect = prompt.mix
        if self.allows(prompt.mix):
            self._tell_model(prompt, {task: outcome.score for task, outcome in scored.items()})
        if len(self.prompts) > MAX_PROMPTS:
            self._forget_prompts()

    def vector(self, mix: Collection[str]) -> Array:
        """The mix as an indicator vector over the model's hunks.

        A hunk that grew out of another starts from that one's effect.
        """
        vector = np.zeros(len(self.hunks))
        names = (other for name in mix for other in (name, *self.hunk_index.by_id[name].replaces))
        vector[[self.places[name] for name in names if name in self.places]] = 1
        return vector

    def prompted_by(self, mix: Mix) -> set[int]:
        """The failures that led to the mix's hunks. The mix may merely have memorised them."""
        return {task for name in mix for task in self._prompted_by.get(name, ())}

    def not_run(self, mix: Mix) -> set[int]:
        return set(range(len(self.tasks))).difference(self.prompts[mix].asked if mix in self.prompts else ())

    def unspent(self, mix: Mix) -> set[int]:
        """The tasks that are still a fair test of this mix."""
        return self.not_run(mix) - self.prompted_by(mix)

    def fair_tests(self, parent: Mix, failures: Collection[int]) -> set[int]:
        """The tasks that are a fair test of a new child of `parent`, which these failures led to."""
        return set(range(len(self.tasks))) - self.prompted_by(parent) - (set(failures) - self._known)

    def left_to_prove_perfect(self, mix: Mix) -> set[int]:
        """The `select` tasks still to run on a mix that has passed every task so far, and enough of them."""
        scores = self.prompts[mix].scores.values() if mix in self.prompts else []
        spotless = len(scores) >= min(SPOTLESS, len(self.select) // 2) and min(scores, default=0) >= PERFECT
        return self.not_run(mix) & self.select if spotless else set()

    def allows(self, mix: Mix) -> bool:
        """Whether all of the mix's hunks are in the model."""
        return mix <= self.places.keys()

    @property
    def is_full(self) -> bool:
        return len(self.hunks) > MAX_HUNKS

    def trim(self, promise: Array, keep: Mix) -> None:
        """Make room in the model by retiring the hunks with the least promise."""
        order = np.argsort(promise + 1e6 * self.vector(keep), kind="stable")
        gone = order[: MAX_HUNKS // 4].tolist()
        self.model.retire(gone)
        self.hunks = [name for place, name in enumerate(self.hunks) if place not in gone]
        self.places = {name: place for place, name in enumerate(self.hunks)}
        self.revision += 1

    def _tell_model(self, prompt: Prompt, scores: Mapping[int, float]) -> None:
        """A pass on a failure that led to the prompt says little, and a second failure says much.

        A graded score there is left out, since there is no telling how much of it is memorised.
        """
        prompted_by = self.prompted_by(prompt.mix)
        usable = {task: score for task, score in scores.items() if task not in prompted_by or not 0 < score < PERFECT}
        if usable:
            self.revision += 1
            offsets = [MEMORISED if task in prompted_by else 0.0 for task in usable]
            self.model.observe(prompt.row, list(usable), list(usable.values()), offsets)

    def _forget_prompts(self) -> None:
        """Drop the prompts that are idle and have no result left in the model, and renumber the rest."""
        prompts = list(self.prompts.values())
        busy = [
            prompt.row
            for prompt in prompts
            if prompt.mix in (NOTHING, self.perfect) or not prompt.scores or prompt.awaited
        ]
        self.prompts = {prompts[row].mix: prompts[row] for row in self.model.forget_prompts(busy)}
        for row, prompt in enumerate(self.prompts.values()):
            prompt.row = row
        self.revision += 1
