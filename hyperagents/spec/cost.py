"""What work has cost."""

from __future__ import annotations

from hyperagents.spec.records import Record


class _Counts(Record):
    """The fields that `Cost` and `Spent` share."""

    task_runs: int = 0
    proposals: int = 0
    unpriced: int = 0  # task runs and proposals whose cost nobody reported, and which `usd` leaves out
    assumed_usd: float = 0.0  # the part of `usd` that was not measured: bounds, for calls lost or not reported
    cached: int = 0  # results from the cache, which are not in `task_runs`
    saved_usd: float = 0.0  # what those cost when they were bought
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: int = 0  # replies that ended at their token limit
    refused: int = 0  # replies in which the model refused


class Cost(_Counts):
    """The dollars, task runs and tokens of some work. Costs can be added."""

    usd: float = 0.0

    def __add__(self, other: Cost) -> Cost:
        return Cost(**{name: getattr(self, name) + getattr(other, name) for name in _COST_FIELDS})

    @property
    def usual_usd(self) -> float:
        """What the same work would cost if no call were lost."""
        measured = self.usd - self.assumed_usd
        return measured if measured > 1e-12 else self.usd

    @property
    def usd_a_run(self) -> float:
        """The usual price of one task run, for the costs of trials alone. It is 0 until one is known."""
        return self.usual_usd / self.task_runs if self.task_runs else self.saved_usd / max(1, self.cached)


_COST_FIELDS = tuple(Cost.model_fields)


class Spent(_Counts):
    """A cost as it is shown."""

    usd: float | None  # none where nothing that was spent had a known price

    @classmethod
    def of(cls, cost: Cost) -> Spent:
        usd = round(cost.usd, 8) if cost.usd or not cost.unpriced else None
        return cls.model_validate(cost.model_dump() | {"usd": usd, "assumed_usd": round(cost.assumed_usd, 8)})
