"""A plan decides what to do next from the events so far. It does no I/O and reads no clock."""

from __future__ import annotations

import enum
from random import Random
from typing import Protocol

from hyperagents.spec.events import BaseEvent, Decision
from hyperagents.spec.jobs import Job


class Signal(enum.Enum):
    """What a plan answers when it has no step: wait for a job in flight, or stop."""

    WAIT = "wait"
    DONE = "done"


Step = Job | Decision | Signal


class Plan(Protocol):
    """What the runner drives: it asks for steps, and tells of the events that follow."""

    def ask(self, rng: Random) -> Step:
        """The next step. Asking changes nothing: the runner may be unable to take the step, and ask again."""

    def tell(self, event: BaseEvent) -> None:
        """Learn of an event, live or replayed. A plan hears other plans' events too, and ignores them."""


class ConcurrentPlans:
    """Several plans at once, so that none leaves workers idle at its end. The earlier ones are served first."""

    def __init__(self, *plans: Plan) -> None:
        self._plans = plans

    def ask(self, rng: Random) -> Step:
        signal = Signal.DONE
        for plan in self._plans:
            step = plan.ask(rng)
            if not isinstance(step, Signal):
                return step
            if step is Signal.WAIT:
                signal = Signal.WAIT
        return signal

    def tell(self, event: BaseEvent) -> None:
        for plan in self._plans:
            plan.tell(event)
