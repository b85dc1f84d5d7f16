"""Reading a provider's reply off the wire, and telling a lost connection from a slow model."""

from __future__ import annotations

import json
import time

import httpx2

from hyperagents.errors import Unscored
from hyperagents.models.faults import Outage
from hyperagents.util import limits

_AT_ONCE = 5.0  # seconds. A connection that drops sooner, with nothing sent back, is taken to have cost nothing.


class Exchange:
    """One request and its reply."""

    def __init__(self, model: str, url: object, timeout: float) -> None:
        self.received = bytearray()
        self.timeouts = httpx2.Timeout(timeout, connect=min(timeout, 10.0))
        self._model = model
        self._url = url
        self._timeout = timeout
        self._began = time.monotonic()
        self._answered = False

    def read(self, response: httpx2.Response) -> None:
        """Read the reply into `received`, within the limits on its size and its time."""
        self._answered = response.is_success
        for chunk in response.iter_bytes():
            self.received += chunk
            if len(self.received) > limits.MESSAGE_BYTES:
                raise self.garbled()
            if time.monotonic() - self._began > self._timeout:
                raise httpx2.ReadTimeout("it is still writing")

    def body(self) -> object:
        """What was received: JSON if it is JSON, and else text."""
        try:
            return json.loads(self.received)
        except (ValueError, RecursionError):
            return self.received.decode("utf-8", "replace")

    def broken(self, cause: BaseException | None) -> Unscored:
        """The failure to raise for an error of the connection."""
        if isinstance(cause, httpx2.ReadTimeout):
            return Unscored("timeout", f"{self._model} did not answer within {self._timeout:g} s")
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Outage(f"could not reach {self._url}: {cause}")
        may_have_worked = self._answered or time.monotonic() - self._began > _AT_ONCE
        return Outage(f"the connection to {self._url} broke: {cause}", billed=may_have_worked)

    def garbled(self) -> Outage:
        """The failure to raise for a reply that cannot be read."""
        return Outage(f'{self._url} did not send a whole reply in the form that "api" names', billed=True)
