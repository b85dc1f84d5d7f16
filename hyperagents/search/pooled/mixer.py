"""From what the pooled model believes to variants that can be run."""

from __future__ import annotations

import math

import numpy as np

from hyperagents.search.pooled.pool import NOTHING, Mix, Pool
from hyperagents.search.pooled.posterior import Array, chance
from hyperagents.search.pooled.summary import PosteriorSummary
from hyperagents.search.strategy import VariantStore

HUNK_PRICE = 0.001  # the fitness that a hunk must add to be worth its place
HARM_PRICE = 4.0  # a fall in one domain counts this many times over, since the verdict would veto it
MAX_REFUSALS = 3


class Mixer:
    """Picks the mixes worth running, within what the guard allows, and gives each its variant."""

    def __init__(self, pool: Pool, variants: VariantStore, saving_price: float, max_drop: float) -> None:
        """`saving_price` is the fitness that saving all of a task's cost would be worth."""
        self._max_drop = max_drop
        self.pool = pool
        self._variants = variants
        self._saving_price = saving_price
        self._chars = max(1, variants.load(pool.prompts[NOTHING].variant).chars)
        self.around = NOTHING  # the mix that was last thought best
        self.barred: set[Mix] = set()  # those that could not be scored
        self._offered: dict[Mix, str | None] = {}
        self._summary: tuple[object, PosteriorSummary] | None = None

    @property
    def view(self) -> PosteriorSummary:
        """What the model believes now. It is worked out again only when something has changed."""
        pool = self.pool
        moment = pool.revision, self.around, len(self.barred)
        if not self._summary or self._summary[0] != moment:
            prices = np.array([self.price_of(name) for name in pool.hunks])
            self._summary = (
                moment,
                PosteriorSummary(pool, self.around, prices + HARM_PRICE * self._harms(), self.barred),
            )
        return self._summary[1]

    def price_of(self, name: str) -> float:
        """The fitness that a hunk must add, apart from any harm that it is feared to do to a domain."""
        return self._saving_price * self.growth_by(name) or HUNK_PRICE

    def growth_by(self, name: str) -> float:
        """The share by which a hunk raises a task's cost: as measured if that is clear, or else by its length."""
        if factor := self._cost_factors.get(name):
            return factor - 1
        hunk = self.pool.hunk_index.by_id[name]
        return (len(hunk.new) - len(hunk.old)) / self._chars

    def is_cheaper(self, mix: Mix) -> bool:
        """Than the baseline: in measured dollars if any of its hunks clearly changes those, or else in length."""
        if factors := [self._cost_factors[name] for name in mix if name in self._cost_factors]:
            return math.prod(factors) < 1
        return self._variants.load(self.variant(mix) or self.pool.prompts[NOTHING].variant).chars < self._chars

    @property
    def _cost_factors(self) -> dict[str, float]:
        return self.pool.costs.factors(self.pool.hunks) if self._saving_price else {}

    def contenders(self, caution: float = 0.0) -> list[Mix]:
        """The prompts that might be the best, the leader first. One is the best hunks together, run or not."""
        return self.view.contenders([self.allowed(self.view.best_mix(caution=caution))])

    def variant(self, mix: Mix) -> str | None:
        """The digest of the mix's variant. None if the guard refuses it, or its text is known as another mix."""
        if mix in self.pool.prompts:
            return None if mix in self.barred else self.pool.prompts[mix].variant
        if mix not in self._offered:
            self._offered[mix] = self._variants.offer(self.pool.hunk_index.render(mix))
        return None if self._offered[mix] in self.pool.mixes else self._offered[mix]

    def allowed(self, hunks: list[str]) -> Mix:
        """As many of these, the best first, as the guard lets through."""
        for share in (1.0, 0.9, 0.75):  # most often it is only too long
            mix = frozenset(hunks[: math.ceil(share * len(hunks))])
            if self.variant(mix):
                return mix
        mix = NOTHING
        refusals = 0
        for name in hunks:
            if self.variant(mix | {name}):
                mix |= {name}
            else:
                refusals += 1
                if refusals == MAX_REFUSALS:
                    break
        return mix

    def _harms(self) -> Array:
        """By how much each hunk is thought to lower some domain, beyond half of what the bar allows."""
        model = self.pool.model
        if len(self.pool.domains) == 1:
            return np.zeros(len(self.pool.hunks))
        before = model.logits(self.pool.vector(NOTHING), 0, self.pool.prompts[NOTHING].row)
        drops = (
            (chance(before, 1.0) - chance(before + model.effects(), 1.0)) * self.pool.weights * len(self.pool.domains)
        )
        result: Array = np.maximum(
            (drops @ np.eye(len(self.pool.domains))[model.domains]).max(axis=1) - self._max_drop / 2, 0
        )
        return result
