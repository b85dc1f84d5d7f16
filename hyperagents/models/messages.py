"""The one interface to a model: a Messages API request in, a Messages API reply out."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from hyperagents.system.process import ProcessManager

Body = dict[str, Any]
TEXT: Body = {"type": "string"}
# A text that begins as JSON, and ends inside one of its strings.
_OPEN_STRING = re.compile(r'\s*(?:```\w*\s*)?[{\[](?:[^"]|"(?:[^"\\]|\\.)*+")*+"(?:[^"\\]|\\.)*+\Z', re.DOTALL)


OpenAiApi = Literal["chat", "responses", "embeddings"]


@dataclass(frozen=True)
class Original:
    """A request as it was written for one of OpenAI's APIs. Its translation carries it, under the key `original`.

    A server that has that API is sent this, and not the translation.
    """

    api: OpenAiApi
    body: Body
    fields: Body = field(default_factory=dict)  # what Chat Completions can say of it, and Messages cannot
    obstacle: str | None = None  # what in it has no translation at all
    is_open_ended: bool = False  # it sets no limit on the reply, so the translation's `max_tokens` is ours
    is_limited: bool = True  # whether to send that limit


class Model(Protocol):
    """Something that answers Messages requests.

    It is safe to call from many threads. It never retries: it raises `Unscored`, and its meter decides.
    """

    name: str

    def prepare(self, processes: ProcessManager) -> None:
        """Do any slow set-up now, so that it does not count against a task's timeout."""

    def complete(self, request: Body, timeout: float) -> Body:
        """The whole reply, even if the request has `stream`.

        The request's `headers` are those of a gateway's client. The reply may have a `warning` for the user, and what
        was `sent` if that is not the request. The reply to an `original` has an `original` too.
        """


def text_of(content: str | list[Body] | None) -> str:
    """The text of a `system` or `content` value. Thinking and tool blocks are left out."""
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return content or ""


def blocks_of(content: str | list[Body] | None) -> list[Body]:
    """A `system` or `content` value as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


def tool_calls_of(reply: Body) -> list[Body]:
    return [block for block in blocks_of(reply["content"]) if block.get("type") == "tool_use"]


def plain_calls(reply: Body) -> list[Body]:
    """The name and the arguments of each tool that a reply calls."""
    return [{"name": call["name"], "arguments": call["input"]} for call in tool_calls_of(reply)]


def tokens_read(usage: Body) -> int:
    """All the input tokens of a call, from the cache or not."""
    return sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))


def cached_system(text: str) -> list[Body]:
    """A system prompt that the provider is asked to cache, since many calls share it."""
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}] if text.strip() else []


def object_of(**properties: Body) -> Body:
    """The JSON schema of an object with these properties, in the strict form that structured output needs."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def without_thinking(text: str) -> str:
    """What follows a model's inline thinking. Where its template opened the thinking, only the closing tag is there."""
    thinking, closing, answer = text.partition("</think>")
    if text.lstrip().startswith("<think>"):
        return answer.lstrip()
    is_in_a_sentence = thinking.endswith("`") or (re.search(r"\w \Z", thinking) and not answer.startswith("\n"))
    is_only_mentioned = "<think>" in thinking or is_in_a_sentence or _OPEN_STRING.match(thinking)
    return answer.lstrip() if closing and not is_only_mentioned else text


def answer_of(reply: Body) -> str:
    """A reply's text, without its thinking."""
    return without_thinking(text_of(reply["content"]))


def ending_of(reply: Body) -> Literal["cut off", "refused"] | None:
    """Why the model did not finish the reply, if it did not."""
    if reply.get("stop_reason") == "max_tokens":
        return "cut off"
    return "refused" if reply.get("stop_reason") == "refusal" else None


def json_in(text: str) -> Any:
    """The first JSON object in a reply. Raises `ValueError` if there is none.

    A server without structured output may put words around the object.
    """
    text = without_thinking(text)
    opening = re.search(r'\{\s*["}]', text)
    if not opening:
        raise ValueError("it has no JSON object")
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
