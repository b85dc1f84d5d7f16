"""What tokens cost: the user's own prices first, then the `genai-prices` library."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from hyperagents.models.local import is_local
from hyperagents.models.messages import Body
from hyperagents.models.routing import goes_to_openai, routed
from hyperagents.spec.config import ModelChoice, Price

# List prices of models that the library does not know yet.
_RECENT = {
    "claude-sonnet-5-6": Price(input=2, output=10, cache_read=0.1),
    "claude-opus-5-6": Price(input=4, output=20, cache_read=0.2),
}
# Multiples of the input price.
_CACHE_READ = 0.1
_CACHE_WRITE = 1.25
_CACHE_WRITE_HOUR = 2.0

_HIDDEN_TOKENS = 1000  # what a provider may add to a request, such as its tool instructions
_FETCHED_TOKENS = 200_000  # allowed for where the provider fetches input that the request only names
_SEARCH_USD = 0.01  # for one web search
_SEARCHES = 20  # allowed for where a request has no `max_uses`
_FETCHES = re.compile(r'"type": "(url|file|web_search_\d+|web_fetch_\d+|code_execution_\d+)"')
_OPENAI_FETCHES = re.compile(
    r'"(url|image_url|file_url)": "http|"(previous_response_id|conversation|file_id)": "|"prompt": \{'
    r'|"web_search_options"|"type": "(web_search\w*|file_search|code_interpreter|mcp|item_reference)"'
)


class Pricing:
    """One model's prices. If they are not `known`, everything comes to 0, and must be reported as unknown."""

    def __init__(self, choice: ModelChoice, overrides: Mapping[str, Price]) -> None:
        self._model = routed(choice).model or ""
        self._override = overrides.get(choice.model or "") or overrides.get(self._model)
        if is_local(self._model):
            self._override = Price(input=0, output=0)
        self._provider: dict[str, Any] = {"provider_id": "openai" if goes_to_openai(choice) else "anthropic"}
        if choice.api == "openai":  # an open model's name says nothing of its price: that depends on whose server it is
            self._provider = {"provider_api_url": choice.base_url}

    @cached_property
    def known(self) -> bool:
        return self._priced({}) is not None

    @property
    def free(self) -> bool:
        return self.known and not self.of({"input_tokens": 1000, "output_tokens": 1000})

    def of(self, usage: Body) -> float:
        """Dollars for a reply's `usage`."""
        searches = (usage.get("server_tool_use") or {}).get("web_search_requests") or 0
        return (self._priced(usage) or 0.0) + _SEARCH_USD * searches

    def bound(self, request: Body) -> float:
        """The most that a call can cost. No token is shorter than a byte, and no input is dearer than a cache write."""
        body = request["original"].body if "original" in request else request
        text = json.dumps(body, ensure_ascii=False)
        tokens = len(text.encode("utf-8", "replace")) + _HIDDEN_TOKENS
        if (_FETCHES if body is request else _OPENAI_FETCHES).search(text):
            tokens += _FETCHED_TOKENS
        cache_write: Body = {"cache_creation_input_tokens": tokens}
        if '"1h"' in text:
            cache_write["cache_creation"] = {"ephemeral_1h_input_tokens": tokens}
        search_tools = [tool for tool in body.get("tools") or [] if str(tool.get("type")).startswith("web_search")]
        searches = sum(tool.get("max_uses") or _SEARCHES for tool in search_tools)
        copies = body["n"] if type(body.get("n")) is int and body["n"] > 1 else 1
        output = {"output_tokens": request["max_tokens"] * copies, "server_tool_use": {"web_search_requests": searches}}
        return max(self.of({**cache_write, **output}), self.of({"input_tokens": tokens, **output}))

    def _priced(self, usage: Body) -> float | None:
        """Dollars for the tokens in `usage`, or none if the model's price is unknown."""
        fresh = usage.get("input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        read = usage.get("cache_read_input_tokens") or 0
        output = usage.get("output_tokens") or 0
        for_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        written += for_hour * (_CACHE_WRITE_HOUR / _CACHE_WRITE - 1)
        if not self._override:
            listed = self._from_library(fresh, round(written), read, output)
            if listed is not None:
                return listed
        price = self._override or _RECENT.get(self._model)
        if not price:
            return None
        read_price = price.input * _CACHE_READ if price.cache_read is None else price.cache_read
        write_price = price.input * _CACHE_WRITE if price.cache_write is None else price.cache_write
        return (fresh * price.input + written * write_price + read * read_price + output * price.output) / 1e6

    def _from_library(self, fresh: int, written: int, read: int, output: int) -> float | None:
        from genai_prices import Usage, calc_price

        # Unlike the API's, the library's input count includes cached tokens.
        usage = Usage(
            input_tokens=fresh + written + read,
            cache_write_tokens=written,
            cache_read_tokens=read,
            output_tokens=output,
        )
        try:
            return float(calc_price(usage, model_ref=self._model, **self._provider).total_price)
        except LookupError:
            return None
