"""Claude, or any server that speaks the Messages API, through the Anthropic SDK."""

from __future__ import annotations

import json
from typing import Any

import anthropic
import httpx2

from hyperagents.errors import Unscored
from hyperagents.models import streams
from hyperagents.models.faults import Fault, Outage, fault_of
from hyperagents.models.messages import Body
from hyperagents.models.wire import Exchange
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import custom_headers

_LONGEST_UNSTREAMED = 21_333  # tokens. A longer reply may outlast an idle connection.
_NOT_IN_BODY = ("model", "max_tokens", "messages", "headers")


class HostedModel:
    """A Messages server as a `Model`. A long reply is streamed, and put together here."""

    def __init__(self, name: str, base_url: str | None, api_key: str | None) -> None:
        self.name = name
        # The SDK adds the user's custom headers, which may hold a proxy's key, to calls to any server.
        omitted: dict[str, Any] = dict.fromkeys(custom_headers() if base_url else (), anthropic.omit)
        # The SDK's own retries obey any `retry-after`, even one of hours.
        self._client = anthropic.Anthropic(base_url=base_url, api_key=api_key, max_retries=0, default_headers=omitted)

    def prepare(self, processes: ProcessManager) -> None:
        pass

    def complete(self, request: Body, timeout: float) -> Body:
        extra = {key: value for key, value in request.items() if key not in _NOT_IN_BODY}
        if request["max_tokens"] > _LONGEST_UNSTREAMED:
            extra["stream"] = True
        exchange = Exchange(self.name, self._client.base_url, timeout)
        broken = None
        streamed = False
        try:
            with self._client.messages.with_streaming_response.create(
                model=self.name,
                max_tokens=request["max_tokens"],
                messages=request["messages"],
                extra_body=extra,
                extra_headers=request.get("headers"),
                timeout=exchange.timeouts,
            ) as response:
                streamed = "event-stream" in response.headers.get("content-type", "")
                exchange.read(response.http_response)
        except anthropic.APIStatusError as error:
            raise fault_of(self.name, error.status_code, error.body or error.message, error.response.headers) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
            broken = exchange.broken(error if isinstance(error, httpx2.HTTPError) else error.__cause__)
        if broken and not streamed:
            raise broken
        reply = self._from_stream(exchange, broken) if streamed else exchange.body()
        if not isinstance(reply, dict) or not isinstance(reply.get("content"), list):
            raise exchange.garbled()
        return reply

    def count_tokens(self, request: Body) -> Body:
        """The server's own count of a request's tokens, which is free. Raises `anthropic.APIError`."""
        extra = {key: value for key, value in request.items() if key not in _NOT_IN_BODY}
        counted = self._client.messages.count_tokens(
            model=self.name, messages=request["messages"], extra_body=extra, extra_headers=request.get("headers")
        )
        return counted.model_dump(exclude_unset=True)

    def _from_stream(self, exchange: Exchange, broken: Unscored | None) -> Body:
        """The reply in a stream. If it is not whole, raises a failure that says what was billed all the same."""
        try:
            events = list(streams.parse(bytes(exchange.received)))
            reply = streams.assemble(events)
            errors = [event for event in events if event["type"] == "error"]
        except (ValueError, KeyError, TypeError):
            raise exchange.garbled() from None
        if reply["stop_reason"] and not errors:
            return reply
        failure = fault_of(self.name, 200, errors[0], {}) if errors else (broken or exchange.garbled())
        if isinstance(failure, Fault) and reply.get("usage"):  # no token is shorter than a byte
            written = len(json.dumps(reply["content"], ensure_ascii=False).encode("utf-8", "replace"))
            failure.usage = reply["usage"] | {"output_tokens": written}
        elif isinstance(failure, Outage):
            failure.billed = False
        raise failure
