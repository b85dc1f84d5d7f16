"""What the pooled model believes at one moment, and which runs would most change the final choice."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from hyperagents.search.pooled.pool import Mix, Pool
from hyperagents.search.pooled.posterior import Array, chance

CONTENDERS = 12
LOOK_AHEAD = 3  # blocks
RACE_SCALE = 0.5
EXPLORE_FLOOR = 0.02


class PosteriorSummary:
    """The model's estimates of hunks and mixes at one moment.

    Values are logits, averaged over tasks by how much each task's score would move. `slope` makes them fitness.
    """

    def __init__(self, pool: Pool, around: Mix, prices: Array, barred: Collection[Mix]) -> None:
        """`around` is the mix that was last thought best. `prices` is what each hunk must add, in fitness."""
        self._pool = pool
        self._model = pool.model
        self._barred = barred
        self._scores: dict[Mix, Array] = {}
        now = self.scores(around)
        then = self.scores(frozenset())
        weights = pool.weights * (0.75 * now * (1 - now) + 0.25 * then * (1 - then) + 1e-3)
        self.slope = float(weights.sum())
        self._loadings = self._model.hunk_loadings(weights / self.slope)
        self._hunk_values = self._loadings @ self._model.mean
        self._prices = prices / self.slope
        grown = [place for place, name in enumerate(pool.hunks) if pool.hunk_index.by_id[name].replaces]
        full = self._loadings.copy()
        for place in grown:
            full[place] = pool.vector([pool.hunks[place]]) @ self._loadings
        self.means = full @ self._model.mean - self._prices  # of each hunk's value, less its price
        self.errors = np.sqrt(self._model.variances(full))

    def scores(self, mix: Mix) -> Array:
        """The expected score on each task."""
        if mix not in self._scores:
            vector = self._pool.vector(mix)
            prompt = self._pool.prompts.get(mix)
            logits = self._model.logits(vector, len(mix), prompt.row if prompt else None)
            self._scores[mix] = chance(logits, np.add(*self._model.doubts(vector)))
        return self._scores[mix]

    def gain(self, mix: Mix) -> float:
        """The mix's expected fitness, less the baseline's."""
        return float(self._pool.weights @ (self.scores(mix) - self.scores(frozenset())))

    def gain_error(self, mix: Mix) -> float:
        """The standard error of `gain`."""
        pool = self._pool
        mixes = [frozenset(), mix]
        rows = [pool.prompts[each].row if each in pool.prompts else None for each in mixes]
        vectors = np.array([pool.vector(each) for each in mixes])
        of_hunks = self._model.contrasts(self._loadings, vectors, np.array([0, len(mix)]), rows)[1]
        return self.slope * float(np.sqrt(of_hunks + sum(self.value(each)[1] for each in mixes)))

    def net_gain(self, mix: Mix) -> float:
        """The mix's gain, less its hunks' prices. It is slower than `value`, but holds far from `around` too."""
        return self.gain(mix) - self.slope * self._price(mix)

    @property
    def wholeness(self) -> float:
        """From 0, where hunks explain the scores, to 1, where only whole prompts do."""
        whole = self._model.spread.whole
        return whole**2 / (whole**2 + RACE_SCALE**2)

    @cached_property
    def helpful_share(self) -> float:
        """The expected share of the hunks so far that help."""
        count = len(self.means)
        if not count:
            return 0.5
        crowding = self._model.crowding()[0] * (count - 1) / 2
        return float(np.mean(ndtr((self.means + crowding) / self.errors)))

    def best_mix(
        self, rng: np.random.Generator | None = None, boldness: float = 1.0, caution: float = 0.0
    ) -> list[str]:
        """The hunks worth having, the best first.

        With `rng`, it is Thompson sampling: the choice is made as one draw from the posterior would have it. `caution`
        is the standard errors by which a hunk must be worth its place. Below 0, it gives the benefit of the doubt.
        """
        pool = self._pool
        crowding, doubt = self._model.crowding()
        values = self.means - caution * self.errors
        if rng:
            values = values + boldness * self.errors * rng.standard_normal(len(values))
            crowding = crowding + doubt * rng.standard_normal()
        chosen: list[str] = []
        for place in np.argsort(-values, kind="stable"):
            name = pool.hunks[place]
            if values[place] + min(crowding, 0.0) * len(chosen) <= 0:
                break
            if pool.rivals[name].isdisjoint(chosen):
                chosen.append(name)
        return chosen

    def value(self, mix: Mix) -> tuple[float, float]:
        """The mix's expected value, less its hunks' prices, and the variance of its effect as a whole."""
        price = self._price(mix)
        if prompt := self._pool.prompts.get(mix):
            return self._prompt_values[0][prompt.row] - price, self._prompt_values[1][prompt.row]
        crowding = self._model.crowding()[0] * len(mix) * (len(mix) - 1) / 2
        return float(self._pool.vector(mix) @ self._hunk_values) + crowding - price, self._model.spread.whole

    def contenders(self, fresh: Sequence[Mix]) -> list[Mix]:
        """The prompts that might be the best, the leader first."""
        values, doubts = self._prompt_values
        prompts = list(self._pool.prompts.values())
        upper = values - self._model.mixes @ self._prices + 1.5 * np.sqrt(doubts)
        order = [*np.argsort(-values, kind="stable")[:CONTENDERS], *np.argsort(-upper, kind="stable")[:CONTENDERS]]
        mixes = dict.fromkeys([frozenset(), *(prompts[row].mix for row in order), *fresh])
        usable = [mix for mix in mixes if mix not in self._barred and self._pool.allows(mix)]
        return sorted(usable, key=lambda mix: -self.value(mix)[0])

    def race(self, mixes: Sequence[Mix], block: int, new_mix_runs: float) -> tuple[Mix, float] | None:
        """The contender whose next block is likeliest to change the leader, and what that is worth in fitness.

        This is the knowledge gradient: the expected value of the information from a few more blocks, for their cost.
        """
        pool = self._pool
        values, whole_variances = np.array([self.value(mix) for mix in mixes]).T
        for place, mix in enumerate(mixes):  # runs that are on their way will tell some of it
            if prompt := pool.prompts.get(mix):
                whole_variances[place] = 1 / (
                    1 / whole_variances[place] + (len(prompt.asked) - len(prompt.scores)) * self.slope
                )
        rows = [pool.prompts[mix].row if mix in pool.prompts else None for mix in mixes]
        shared = self._model.contrasts(
            self._loadings, np.array([pool.vector(mix) for mix in mixes]), np.array(list(map(len, mixes))), rows
        )
        noise = 1 / (LOOK_AHEAD * block * max(self.slope, 0.1))
        gaps = values[0] - values
        gaps[0] = gaps[1:].min() if len(mixes) > 1 else 0.0
        doubts = whole_variances + shared / 2
        if len(mixes) > 1:
            doubts[0] = whole_variances[0] + shared[1] / 2
        moves = doubts / np.sqrt(doubts + noise)
        z = -gaps / moves
        worth = self.slope * moves * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
        worth /= [1 + new_mix_runs / block if row is None else 1.0 for row in rows]
        for place in np.argsort(-worth, kind="stable"):
            if pool.unspent(mixes[place]):
                return mixes[place], float(worth[place])
        return None

    def telling_tasks(self, mix: Mix, among: Collection[int], count: int, rng: np.random.Generator) -> list[int]:
        """A random sample that favours tasks that could go either way, and those that doubtful hunks bear on."""
        tasks = np.array(sorted(among), dtype=int)
        scores = self.scores(mix)
        _, local = self._model.doubts(self._pool.vector(mix))
        interest = (
            self._pool.weights
            * ((4 * scores * (1 - scores)) ** 2 + EXPLORE_FLOOR)
            * (0.3 + self._model.spread.whole + local)
        )
        keys = rng.exponential(size=len(tasks)) / interest[tasks]
        return [int(task) for task in tasks[np.argsort(keys)[:count]]]

    def _price(self, mix: Mix) -> float:
        return float(sum(self._prices[self._pool.places[name]] for name in sorted(mix)))

    @cached_property
    def _prompt_values(self) -> tuple[Array, Array]:
        return self._model.prompt_values(self._hunk_values)
