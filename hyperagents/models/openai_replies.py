"""Messages replies in the forms of OpenAI's APIs, whole or streamed, and those APIs' replies as Messages replies."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator

from hyperagents.models.chat_format import tool_call
from hyperagents.models.messages import Body, text_of, tokens_read, tool_calls_of
from hyperagents.models.streams import tool_input

_FINISH_REASONS: dict[object, str] = {"max_tokens": "length", "refusal": "content_filter", "tool_use": "tool_calls"}
_INCOMPLETE: dict[object, str] = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}


def _tokens(reply: Body) -> tuple[int, int, int]:
    """How many tokens were read, how many of those came from the cache, and how many were written."""
    usage = reply.get("usage") or {}
    return tokens_read(usage), usage.get("cache_read_input_tokens") or 0, usage.get("output_tokens") or 0


def as_completion(reply: Body, asked: Body) -> Body:
    """The reply to a Chat Completions request."""
    calls = list(map(tool_call, tool_calls_of(reply)))
    message: Body = {"role": "assistant", "content": text_of(reply["content"])}
    if calls:
        message |= {"content": message["content"] or None, "tool_calls": calls}
    read, cached, written = _tokens(reply)
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.get("model"),
        "choices": [
            {"index": 0, "message": message, "finish_reason": _FINISH_REASONS.get(reply.get("stop_reason"), "stop")}
        ],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": cached},
        },
    }


def completion_chunks(completion: Body, asked: Body) -> Iterator[Body]:
    """The chunks in which a server would stream a whole completion."""
    head = {name: completion.get(name) for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    for index, choice in enumerate(completion["choices"]):
        delta = dict(choice["message"])
        if delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": place} for place, call in enumerate(delta["tool_calls"])]
        written = {"index": index, "delta": delta, "finish_reason": None, "logprobs": choice.get("logprobs")}
        yield head | {"choices": [written]}
        yield head | {"choices": [{"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}]}
    if (asked.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": completion.get("usage")}


def as_response(reply: Body, asked: Body) -> Body:
    """The reply to a Responses request."""
    output: list[Body] = []
    if text := text_of(reply["content"]):
        part = {"type": "output_text", "text": text, "annotations": []}
        output.append({"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": [part]})
    for call in tool_calls_of(reply):
        function = {"call_id": call["id"], **tool_call(call)["function"]}
        output.append({"type": "function_call", "id": f"fc_{uuid.uuid4().hex}", **function})
    reason = _INCOMPLETE.get(reply.get("stop_reason"))
    read, cached, written = _tokens(reply)
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.get("model"),
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": asked.get("parallel_tool_calls", True),
        "tool_choice": asked.get("tool_choice", "auto"),
        "tools": asked.get("tools", []),
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def response_events(response: Body, asked: Body) -> Iterator[Body]:
    """The events in which a server would stream a whole response."""
    begun: Body = response | {"status": "in_progress", "output": [], "usage": None}
    events: list[Body] = [{"type": "created", "response": begun}, {"type": "in_progress", "response": begun}]
    for index, item in enumerate(response["output"]):
        events += [event | {"output_index": index} for event in _item_events(item)]
    events.append({"type": response.get("status", "completed"), "response": response})
    for number, event in enumerate(events):
        yield event | {"type": f"response.{event['type']}", "sequence_number": number}


def _item_events(item: Body) -> Iterator[Body]:
    place = {"item_id": item.get("id")}
    empty: dict[str, Body] = {"message": {"content": []}, "function_call": {"arguments": ""}}
    yield {"type": "output_item.added", "item": item | empty.get(item["type"], {})}
    if item["type"] == "function_call":
        yield place | {"type": "function_call_arguments.delta", "delta": item["arguments"]}
        yield place | {"type": "function_call_arguments.done", "arguments": item["arguments"], "name": item["name"]}
    for index, part in enumerate(item["content"] if item["type"] == "message" else []):
        part_place = place | {"content_index": index}
        key = "text" if part["type"] == "output_text" else "refusal"
        yield part_place | {"type": "content_part.added", "part": part | {key: ""}}
        yield part_place | {"type": f"{part['type']}.delta", "delta": part[key], "logprobs": []}
        yield part_place | {"type": f"{part['type']}.done", key: part[key], "logprobs": []}
        yield part_place | {"type": "content_part.done", "part": part}
    yield {"type": "output_item.done", "item": item}


def from_response(response: Body) -> Body:
    """A Responses reply as a Messages reply. Raises `LookupError` or `TypeError` if it is not one."""
    content: list[Body] = []
    for item in response["output"]:
        if item["type"] == "message":
            content += [{"type": "text", "text": part.get("text") or ""} for part in item["content"]]
        elif item["type"] == "function_call":
            arguments = tool_input(item["arguments"])
            content.append({"type": "tool_use", "id": item["call_id"], "name": item["name"], "input": arguments})
    reason = (response.get("incomplete_details") or {}).get("reason")
    stop_reason = next((ours for ours, theirs in _INCOMPLETE.items() if theirs == reason), "end_turn")
    reply: Body = {"content": content, "stop_reason": stop_reason}
    if usage := response.get("usage"):
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
        searches = sum(item["type"] == "web_search_call" for item in response["output"])
        reply["usage"] = {
            "input_tokens": usage["input_tokens"] - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": usage["output_tokens"],
            "server_tool_use": {"web_search_requests": searches},
        }
    return reply


def from_embeddings(embeddings: Body) -> Body:
    """As much of a reply with embeddings as a meter reads."""
    tokens = (embeddings.get("usage") or {}).get("prompt_tokens")
    return {"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": tokens} if tokens else {}}
