"""What tokens cost: the user's own prices first, then the `genai-prices` library."""

from __future__ import annotations

from collections.abc import Mapping

from hyperagents.config import Price
from hyperagents.models.local import is_local
from hyperagents.models.messages import Body

# List prices of models that the library does not know yet.
_RECENT = {"claude-sonnet-5-6": Price(input=2, output=10), "claude-opus-5-6": Price(input=4, output=20)}
_CACHE_READ, _CACHE_WRITE, _CACHE_WRITE_HOUR = 0.1, 1.25, 2.0  # times the input price


class Prices:
    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = overrides

    def of(self, model: str, usage: Body) -> float | None:
        """Dollars for a reply's `usage`, or none if the model's price is unknown."""
        if is_local(model):
            return 0.0
        fresh, written, read, output = (
            usage.get(f"{kind}_tokens") or 0 for kind in ("input", "cache_creation_input", "cache_read_input", "output")
        )
        for_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        written += for_hour * (_CACHE_WRITE_HOUR / _CACHE_WRITE - 1)
        price = self._overrides.get(model)
        if not price and (listed := _from_library(model, fresh, round(written), read, output)) is not None:
            return listed
        if not (price := price or _RECENT.get(model)):
            return None
        read_price = price.input * _CACHE_READ if price.cache_read is None else price.cache_read
        write_price = price.input * _CACHE_WRITE if price.cache_write is None else price.cache_write
        return (fresh * price.input + written * write_price + read * read_price + output * price.output) / 1e6

    def is_free(self, model: str) -> bool:
        return self.of(model, {"input_tokens": 1000, "output_tokens": 1000}) == 0


def _from_library(model: str, fresh: int, written: int, read: int, output: int) -> float | None:
    from genai_prices import Usage, calc_price

    # Unlike the API's, the library's input count includes cached tokens.
    usage = Usage(
        input_tokens=fresh + written + read, cache_write_tokens=written, cache_read_tokens=read, output_tokens=output
    )
    try:
        return float(calc_price(usage, model_ref=model, provider_id="anthropic").total_price)
    except LookupError:
        return None
