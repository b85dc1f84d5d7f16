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

    def __init__(self, pool: Pool, variants: VariantStore, char_price: float, max_drop: float) -> None:
        self._max_drop = max_drop
        self.pool = pool
        self._variants = variants
        self._char_price = char_price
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
            hunks = (pool.hunk_index.by_id[name] for name in pool.hunks)
            prices = np.array([self._char_price * (len(hunk.new) - len(hunk.old)) or HUNK_PRICE for hunk in hunks])
            self._summary = (
                moment,
                PosteriorSummary(pool, self.around, prices + HARM_PRICE * self._harms(), self.barred),
            )
        return self._summary[1]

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
        before = model.logits(self.pool.vector(NOTHING), 0)
        drops = (
            (chance(before, 1.0) - chance(before + model.effects(), 1.0)) * self.pool.weights * len(self.pool.domains)
        )
        result: Array = np.maximum(
            (drops @ np.eye(len(self.pool.domains))[model.domains]).max(axis=1) - self._max_drop / 2, 0
        )
        return result
