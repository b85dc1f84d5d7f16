"""What a run has spent, and what its open jobs may be spending, folded from its events."""

from __future__ import annotations

from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Checkpoint, Ended, Failed, Finished, Held, Resumed, Started


class Spending:
    """The cost of finished and lost jobs, and the reservations of open ones."""

    def __init__(self) -> None:
        self.spent = Cost()
        self.open: dict[int, Cost] = {}  # by job, what it is charged if it is lost

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Started():
                self.open[event.id] = event.reserved
            case Held() if event.id in self.open:
                self.open[event.id] = self.open[event.id].model_copy(
                    update={"usd": max(event.usd, self.open[event.id].usd), "unpriced": 0}
                )
            case Failed() | Finished():
                self.open.pop(event.id, None)
                self.spent += event.cost if isinstance(event, Failed) else event.result.cost
            case Ended() | Resumed():  # nobody knows what a lost job spent
                for lost in self.open.values():
                    self.spent += lost.model_copy(update={"assumed_usd": lost.usd})
                self.open = {}
            case Checkpoint():
                self.spent = event.spent
                self.open = dict(event.open)

    def committed(self, what: str) -> float:
        """One field of the cost: what is spent, and what is reserved."""
        return float(getattr(self.spent, what) + sum(getattr(cost, what) for cost in self.open.values()))
