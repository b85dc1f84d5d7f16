"""The end of a pooled search: the best mix is evaluated as a whole, and then without hunks that may do nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hyperagents.search.pooled.mixer import Mixer
from hyperagents.search.pooled.pool import Mix
from hyperagents.search.strategy import MAX_FINALISTS
from hyperagents.spec.archive import Entry

CAUTION = 0.15  # standard errors by which a hunk must be worth its place
MAX_EVALUATIONS = 16
TELLING_TASKS = 50  # a tie on fewer `select` tasks says little
CLEAR_GAIN = 0.03  # in fitness: with few tasks, the model's belief in this much outweighs a tie
SPECIFIC = 0.5  # a hunk's likeness to some task, from which it is about tasks of that kind


@dataclass(frozen=True)
class FinalSelection:
    """Chooses the mixes to evaluate in full, and ranks them. It prunes hunks by backward elimination."""

    mixer: Mixer
    tried: Mapping[Mix, Entry]  # the mixes that have been put forward for a full evaluation
    minimal: bool  # whether a hunk that does nothing should go, as it should unless it saves something
    is_full: bool  # whether they are evaluated on all of `select`. A sample is too small to rank or prune them by.
    falls: Callable[[Entry], bool]

    @property
    def _has_few_tasks(self) -> bool:
        return len(self.mixer.pool.select) < TELLING_TASKS

    def wanted(self) -> Iterator[Mix]:
        """The mixes that are worth a full evaluation, the most worthy first."""
        mixer = self.mixer
        mixes = []
        if len(self.tried) < MAX_FINALISTS:
            mixes.append(mixer.pool.perfect or max(mixer.contenders(CAUTION), key=mixer.view.net_gain))
        if not self.tried and not any(mixes) and len(mixer.pool.domains) > 1:
            # Hunks that came together share the blame for a domain's fall. Taking them out one by one clears the rest.
            mixes = [max(filter(mixer.pool.allows, mixer.pool.prompts), key=mixer.view.gain)]
        ranked = self.ranked()
        if ranked and self.is_full and len(self.tried) < MAX_EVALUATIONS:
            mixes += self._neighbours(ranked[0])
        return (mix for mix in mixes if mix and mix not in self.tried and mixer.variant(mix))

    def _neighbours(self, best: Mix) -> list[Mix]:
        """The mixes to try after the best: with fewer hunks or, where the goal is a cheaper prompt, one cut more."""
        fell = self.falls(self.tried[best])
        if self.minimal or fell:
            return self._with_fewer_hunks(best, fell=fell)
        return self._with_one_more_cut(best)

    def _with_fewer_hunks(self, best: Mix, *, fell: bool) -> list[Mix]:
        """The mix without each hunk that may do nothing, the most doubtful first. If a domain fell, all are suspect."""
        pool = self.mixer.pool
        view = self.mixer.view
        lower_bounds = dict(zip(pool.hunks, view.means - 2 * view.errors, strict=True))
        lower_bounds |= {name: -math.inf for name in best if pool.rivals[name] & best}
        doubtful = sorted(sorted(best), key=lower_bounds.__getitem__)
        if not fell:
            needed = self._needed() | self._too_specific_to_test(best)
            doubtful = [name for name in doubtful if lower_bounds[name] < 0 and name not in needed]
        mixes = [best - {name} for name in doubtful]
        # Many at once is the quicker way, until that has failed.
        missed = min((len(best - mix) for mix in self.tried if mix < best), default=len(best))
        half = min(len(doubtful), missed) // 2
        if half > 1:
            mixes.insert(0, best - set(doubtful[:half]))
        return mixes

    def _with_one_more_cut(self, best: Mix) -> list[Mix]:
        """The mix with each further hunk that lowers the cost and may be worth it, the most promising first."""
        pool = self.mixer.pool
        view = self.mixer.view
        upper_bounds = dict(zip(pool.hunks, view.means + 2 * view.errors, strict=True))
        cuts = [name for name in pool.hunks if self.mixer.growth_by(name) < 0]
        cuts = [name for name in cuts if upper_bounds[name] > 0 and pool.rivals[name].isdisjoint(best)]
        return [best | {name} for name in sorted(cuts, key=lambda name: -view.means[pool.places[name]])]

    def _needed(self) -> set[str]:
        """The hunks that, taken out alone, have lowered a full score."""
        scores = {mix: entry.fitness for mix, entry in self.tried.items() if entry.standing}
        return {name for mix in scores for name in mix if scores.get(mix - {name}, math.inf) < scores[mix] - 1e-9}

    def _too_specific_to_test(self, best: Mix) -> set[str]:
        """The hunks that seem to help one kind of task, as a worked example does. A few tasks may have none of it."""
        pool = self.mixer.pool
        if not self._has_few_tasks:
            return set()
        helpful = (
            name for name in best if self.mixer.view.means[pool.places[name]] > 0 and not pool.rivals[name] & best
        )
        return {name for name in helpful if pool.similarity.nearest(pool.hunk_index.by_id[name].new) >= SPECIFIC}

    def ranked(self) -> list[Mix]:
        """The mixes that were tried, the best first.

        They are ranked as the model has them, except that a leaner prompt goes first if it did as well when both ran in
        full.
        """
        left = {mix: entry for mix, entry in self.tried.items() if entry.stage != "invalid"}
        if not self.is_full:
            return sorted(left, key=self.mixer.view.net_gain, reverse=True)
        order = []
        while left:
            best = max(left, key=lambda mix: (not self.falls(left[mix]), self._is_perfect(mix), self._worth(mix)))
            for mix in sorted(left, key=len, reverse=self.minimal):
                leaner = (mix < best if self.minimal else mix > best) and left[mix].standing and left[best].standing
                if leaner and left[mix].fitness >= left[best].fitness - 1e-9 and not self.falls(left[mix]):
                    best = mix
            order.append(best)
            del left[best]
        return order

    def _worth(self, mix: Mix) -> float:
        """Its net gain. Once it has run in full, whether a domain fell is known, so the fear of that has no price."""
        if not self.tried[mix].standing:
            return self.mixer.view.net_gain(mix)
        return self.mixer.view.gain(mix) - sum(map(self.mixer.price_of, sorted(mix)))

    def _is_perfect(self, mix: Mix) -> bool:
        """Whether it passed all of `select`. The model's doubts about its hunks do not outweigh that."""
        return self.minimal and mix == self.mixer.pool.perfect

    def gain(self, mix: Mix, baseline: Entry) -> float:
        """The estimated gain of a mix that was tried, over the baseline.

        The plain estimate is flattered by selection and the model's is shrunk, so a gain is judged by both.

        That cuts do no harm is judged by the plain one: the model doubts every edit to a prompt that never fails.
        """
        believed = self.mixer.view.gain(mix)
        entry = self.tried[mix]
        if not (entry.standing and self.is_full):
            return believed
        seen = entry.fitness - baseline.fitness
        if self.minimal and (seen > 0 or (self._has_few_tasks and believed > CLEAR_GAIN)):
            return (believed + max(seen, 0.0)) / 2
        return seen
