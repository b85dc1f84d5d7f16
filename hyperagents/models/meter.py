"""One job's use of a model: each call is held against the cap first, and counted after."""

from __future__ import annotations

import json
import threading
from typing import Protocol

from hyperagents.config import Effort
from hyperagents.errors import Unscored
from hyperagents.models.messages import Body, Model
from hyperagents.models.prices import Prices
from hyperagents.records import Cost

_HIDDEN_TOKENS = 1000  # what a provider may add to a request, such as its tool instructions


class Account(Protocol):
    def hold(self, usd: float) -> None:
        """Set aside the most that a call can cost, or raise `Unscored`."""

    def settle(self, held: float, usd: float) -> None: ...


class Meter:
    def __init__(self, model: Model, effort: Effort | None, prices: Prices, account: Account, timeout: float) -> None:
        self.model = model
        self.cost = Cost()
        self.priced = prices.of(model.name, {}) is not None
        self._effort, self._prices, self._account, self._timeout = effort, prices, account, timeout
        self._lock = threading.Lock()

    def complete(self, request: Body) -> Body:
        if self._effort:
            request = {**request, "output_config": {**(request.get("output_config") or {}), "effort": self._effort}}
        held = usd = self._bound(request)
        usage: Body = {}
        self._account.hold(held)
        try:
            reply = self.model.complete(request, self._timeout)
            if usage := reply.get("usage") or {}:
                usd = self._prices.of(self.model.name, usage) or 0.0
            return reply
        except Unscored as error:
            if error.kind != "timeout":  # a call that we gave up on may still be billed in full
                usd = 0.0
            raise
        finally:
            self._account.settle(held, usd)
            read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))
            with self._lock:
                self.cost += Cost(usd=usd, input_tokens=read, output_tokens=usage.get("output_tokens") or 0)

    def _bound(self, request: Body) -> float:
        """No token is shorter than a byte, and no input costs more than a cache write."""
        text = json.dumps(request, ensure_ascii=False)
        tokens = len(text.encode("utf-8", "replace")) + _HIDDEN_TOKENS
        usage = {
            "cache_creation_input_tokens": tokens,
            "cache_creation": {"ephemeral_1h_input_tokens": tokens * ('"1h"' in text)},
            "output_tokens": request["max_tokens"],
        }
        return self._prices.of(self.model.name, usage) or 0.0
