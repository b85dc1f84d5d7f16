"""How hard one model may be pressed. All jobs that call it share this, so all of them slow down together."""

from __future__ import annotations

import math
import threading
import time

FIRST_WAIT = 0.25  # seconds
LONGEST_WAIT = 30.0  # seconds. It is also the ceiling on a provider's `retry-after`.
_EASING = 0.6  # the share of the calls at a time that is left after a "too many"


def backoff(failures: int) -> float:
    """Seconds to wait after so many failures in a row. It doubles with each, up to `LONGEST_WAIT`."""
    return min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** min(failures - 1, 30))


class Throttle:
    """A limit on the calls to one model at a time.

    Each "too many" from the provider lowers the calls allowed at a time. Each round of answers adds one back.
    """

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self._changed = threading.Condition()
        self._allowed = math.inf
        self._calls = 0
        self._eased_at = -math.inf
        self._not_before = -math.inf

    def enter(self, seconds: float) -> float | None:
        """Wait for room, and return the time at which the call begins, or none if there is no room after `seconds`."""
        with self._changed:
            if not self._changed.wait_for(self._has_room, seconds):
                return None
            self._calls += 1
            return time.monotonic()

    def leave(self, answered: bool) -> None:
        """End a call that `enter` let in."""
        with self._changed:
            self._calls -= 1
            if answered:
                self._allowed += 1 / self._allowed
            self._changed.notify_all()

    def ease(self, began: float, retry_after: float) -> None:
        """Allow fewer calls, after a "too many". It is called before `leave`.

        Calls that were in flight together count as one complaint.
        """
        with self._changed:
            now = time.monotonic()
            self._not_before = max(self._not_before, now + min(retry_after, LONGEST_WAIT))
            if began > self._eased_at:
                self._allowed = max(1.0, _EASING * min(self._allowed, self._calls))
                self._eased_at = now

    def _has_room(self) -> bool:
        return self._calls + 1 <= min(self._allowed, self._most) and time.monotonic() >= self._not_before
