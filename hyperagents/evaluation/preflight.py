"""The plan that tries each role once, so that a run does not pay for a baseline and then find one broken."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from hyperagents.spec.events import BaseEvent, Exhausted, Finished, Started
from hyperagents.spec.jobs import Probe
from hyperagents.spec.plan import Signal, Step


class PreflightPlan:
    """Probes the roles one at a time, in order."""

    def __init__(self, roles: Sequence[str]) -> None:
        self._left = list(roles)
        self._open: dict[int, str] = {}

    def ask(self, rng: Random) -> Step:
        if self._open:
            return Signal.WAIT
        return Probe(role=self._left[0]) if self._left else Signal.DONE

    def tell(self, event: BaseEvent) -> None:
        match event:
            case Started(job=Probe(role=role)):
                self._open[event.id] = role
            case Finished() if event.id in self._open:
                self._left.remove(self._open.pop(event.id))
            case Exhausted():
                self._left = []
                self._open = {}
