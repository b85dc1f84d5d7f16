"""How hard one model may be pressed. All jobs that call it share this, so all of them slow down together."""

from __future__ import annotations

import math
import threading
import time

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds. The second is also the ceiling on a provider's `retry-after`.
_EASING = 0.6


def backoff(failures: int) -> float:
    return min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** min(failures - 1, 30))


class Throttle:
    """Each "too many" from the provider lowers the calls allowed at a time. Each round of answers adds one back."""

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self._changed = threading.Condition()
        self._allowed = math.inf
        self._calls = 0
        self._eased_at = self._not_before = -math.inf

    def enter(self, seconds: float) -> float | None:
        """The time at which a call may begin, or none if it still may not after `seconds`."""
        with self._changed:
            if not self._changed.wait_for(self._has_room, seconds):
                return None
            self._calls += 1
            return time.monotonic()

    def leave(self, answered: bool) -> None:
        with self._changed:
            self._calls -= 1
            self._allowed += answered / self._allowed
            self._changed.notify_all()

    def ease(self, began: float, retry_after: float) -> None:
        """Called before `leave`. Calls that were in flight together count as one complaint."""
        with self._changed:
            now = time.monotonic()
            self._not_before = max(self._not_before, now + min(retry_after, LONGEST_WAIT))
            if began > self._eased_at:
                self._allowed = max(1.0, _EASING * min(self._allowed, self._calls))
                self._eased_at = now

    def _has_room(self) -> bool:
        return self._calls + 1 <= min(self._allowed, self._most) and time.monotonic() >= self._not_before
