"""The one interface to a model: a Messages API request in, a Messages API reply out."""

from __future__ import annotations

import json
from typing import Any, Protocol

from hyperagents.process import Children

Body = dict[str, Any]
TEXT: Body = {"type": "string"}


class Model(Protocol):
    """Safe to call from many threads. It never retries: it raises `Unscored`, and its meter decides."""

    name: str

    def prepare(self, children: Children) -> None:
        """Do any slow set-up now, so that it does not count against a task's timeout."""

    def complete(self, request: Body, timeout: float) -> Body:
        """The whole reply, even if the request has `stream`. Its `betas` is the `anthropic-beta` header."""


def text_of(content: str | list[Body] | None) -> str:
    """The text of a `system` or `content` value. Thinking and tool blocks are left out."""
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return content or ""


def cached_system(text: str) -> list[Body]:
    """A system prompt that the provider is asked to cache, since many calls share it."""
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}] if text.strip() else []


def object_of(**properties: Body) -> Body:
    """A JSON schema, in the strict form that structured output needs."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def json_in(text: str) -> Any:
    """A server without structured output may think aloud, or put words around the object. Raises `ValueError`."""
    text = text.rpartition("</think>")[2] if text.lstrip().startswith("<think>") else text
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
