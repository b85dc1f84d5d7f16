"""The APIs that the gateway serves: how each one's requests are read, and its replies and errors written."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass

from hyperagents.models import openai_replies, openai_requests, streams
from hyperagents.models.messages import Body, text_of


@dataclass(frozen=True)
class Dialect:
    """One API. `whole` and `stream` are given the request's body too."""

    read: Callable[[Body], Body]  # to a Messages request. It raises `ValueError` for a bad one.
    whole: Callable[[Body, Body], Body]  # from a Messages reply
    stream: Callable[[Body, Body], bytes]  # from what `whole` gives
    is_openai: bool = True

    @property
    def ping(self) -> bytes:
        return b": ping\n\n" if self.is_openai else streams.encode([{"type": "ping"}])


def _read_messages(request: Body) -> Body:
    """Raises `ValueError` if the request lacks what the meter and the models read."""
    if type(request.get("max_tokens")) is not int or request["max_tokens"] < 1:
        raise ValueError('"max_tokens" must be a positive whole number')
    try:
        text_of(request.get("system"))
        turns = [(message["role"], text_of(message["content"])) for message in request["messages"]]
        if not turns:
            raise ValueError('"messages" is empty')
    except (KeyError, TypeError, AttributeError):
        raise ValueError('"messages" must be a list of {"role", "content"}') from None
    return {name: value for name, value in request.items() if name not in ("original", "openai_fields")}


def _completion_stream(completion: Body, asked: Body) -> bytes:
    chunks = [*map(json.dumps, openai_replies.completion_chunks(completion, asked)), "[DONE]"]
    return "".join(f"data: {chunk}\n\n" for chunk in chunks).encode()


def _response_stream(response: Body, asked: Body) -> bytes:
    return streams.encode(openai_replies.response_events(response, asked))


MESSAGES = Dialect(
    _read_messages,
    whole=lambda reply, asked: reply,
    stream=lambda reply, asked: streams.encode(streams.events_of(reply)),
    is_openai=False,
)
EMBEDDINGS = Dialect(openai_requests.read_embeddings, whole=lambda reply, asked: reply, stream=lambda reply, asked: b"")
MESSAGES_PATH = "/v1/messages"
COUNT_TOKENS_PATH = "/v1/messages/count_tokens"
BY_PATH = {
    MESSAGES_PATH: MESSAGES,
    COUNT_TOKENS_PATH: MESSAGES,
    "/v1/chat/completions": Dialect(openai_requests.read_chat, openai_replies.as_completion, _completion_stream),
    "/v1/responses": Dialect(openai_requests.read_responses, openai_replies.as_response, _response_stream),
    "/v1/embeddings": EMBEDDINGS,
}
