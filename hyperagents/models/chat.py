"""A server that speaks OpenAI's Chat Completions API, such as Ollama, vLLM or llama.cpp, as a Messages model."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterator

import httpx2

from hyperagents.errors import Unscored
from hyperagents.models.faults import refusal
from hyperagents.models.messages import Body, text_of
from hyperagents.models.streams import tool_input
from hyperagents.models.wire import Exchange
from hyperagents.process import Children

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_SAME_NAMES = ("max_tokens", "temperature", "top_p", "top_k")


class ChatModel:
    def __init__(self, name: str, base_url: str, api_key: str | None) -> None:
        self.name = name
        root = base_url.rstrip("/").removesuffix("/chat/completions")
        self._url = httpx2.URL(f"{root}{'/v1' * (root.count('/') == 2)}/chat/completions")
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {api_key}"} if api_key else {})
        self._client = httpx2.Client(headers=headers, limits=httpx2.Limits(max_connections=None))

    def prepare(self, children: Children) -> None:
        pass

    def complete(self, request: Body, timeout: float) -> Body:
        try:
            body = {"model": self.name, **_request(request)}
        except (KeyError, TypeError, AttributeError) as error:
            raise Unscored("crash", f"the request is not a valid Messages request: {error!r}") from None
        if self._url.host == "api.openai.com":  # its newer models refuse the name that every other server uses
            body["max_completion_tokens"] = body.pop("max_tokens")
        exchange = Exchange(self.name, self._url, timeout)
        try:
            with self._client.stream("POST", self._url, content=json.dumps(body), timeout=exchange.timeouts) as answer:
                exchange.read(answer)
        except httpx2.HTTPError as error:
            raise exchange.broken(error) from None
        reply = exchange.body()
        if not answer.is_success or (isinstance(reply, dict) and reply.get("error")):
            raise refusal(self.name, answer.status_code, reply, answer.headers)
        try:
            assert isinstance(reply, dict)
            return _reply(reply) | {"model": self.name}
        except (AssertionError, LookupError, TypeError, AttributeError):
            raise exchange.garbled() from None


def _request(request: Body) -> Body:
    system = [{"role": "system", "content": text}] if (text := text_of(request.get("system"))) else []
    body = {name: request[name] for name in _SAME_NAMES if name in request}
    body["messages"] = system + [turn for message in request["messages"] for turn in _turns(message)]
    output = request.get("output_config") or {}
    if request.get("stop_sequences"):
        body["stop"] = request["stop_sequences"]
    if effort := output.get("effort"):
        body["reasoning_effort"] = effort if effort in ("low", "medium") else "high"
    if form := output.get("format"):
        schema = {"name": "reply", "schema": form["schema"], "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.get("tools"):
        body["tools"] = [{"type": "function", "function": _function(tool)} for tool in request["tools"]]
    if choice := request.get("tool_choice"):
        body["tool_choice"] = _TOOL_CHOICES.get(choice["type"]) or {
            "type": "function",
            "function": {"name": choice["name"]},
        }
    return body


def _function(tool: Body) -> Body:
    if "input_schema" not in tool:
        raise Unscored("crash", f"an OpenAI-compatible server has no tool of the type {tool.get('type')}")
    return {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}


def _turns(message: Body) -> Iterator[Body]:
    """Each tool result is a turn of its own, and comes first."""
    content = message["content"]
    parts, calls = [], []
    blocks: list[Body] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        match block:
            case {"type": "text", "text": text}:
                parts.append({"type": "text", "text": text})
            case {"type": "image", "source": source}:
                url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
                parts.append({"type": "image_url", "image_url": {"url": url}})
            case {"type": "tool_use"}:
                function = {"name": block["name"], "arguments": json.dumps(block["input"])}
                calls.append({"id": block["id"], "type": "function", "function": function})
            case {"type": "tool_result"}:
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": text_of(block.get("content"))}
            case {"type": "thinking" | "redacted_thinking"}:
                pass
            case _:
                raise Unscored("crash", f"an OpenAI-compatible server cannot be sent a {block['type']} block")
    if parts or calls:
        plain = all(part["type"] == "text" for part in parts)
        turn = {"role": message["role"], "content": "\n".join(part["text"] for part in parts) if plain else parts}
        yield turn | ({"tool_calls": calls} if calls else {})


def _reply(completion: Body) -> Body:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message = choice["message"]
    calls = [
        {
            "type": "tool_use",
            "id": call.get("id") or f"toolu_{uuid.uuid4().hex}",
            "name": call["function"]["name"],
            "input": given if isinstance(given := call["function"]["arguments"], dict) else tool_input(given),
        }
        for call in message.get("tool_calls") or []
    ]
    text = text_of(message.get("content"))
    reply: Body = {
        "id": completion.get("id") or f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": text}] * bool(text or not calls) + calls,
        "stop_reason": _STOP_REASONS.get(choice.get("finish_reason"), "tool_use" if calls else "end_turn"),
        "stop_sequence": None,
    }
    if "prompt_tokens" in usage:
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        reply["usage"] = {
            "input_tokens": usage["prompt_tokens"] - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": usage["completion_tokens"],
        }
    return reply
