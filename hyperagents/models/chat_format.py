"""Translation between the Messages API, which the rest of the code speaks, and OpenAI's Chat Completions."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterator

from hyperagents.errors import Unscored
from hyperagents.models.messages import Body, blocks_of, text_of, without_thinking
from hyperagents.models.streams import tool_input

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_SAME_NAMES = ("max_tokens", "temperature", "top_p", "top_k")
_ATTRIBUTION = "x-anthropic-billing-header:"  # Claude Code sends this as the first block of its system prompt


def to_chat(request: Body) -> Body:
    """Translate a Messages request. Raises `Unscored` if it is not valid, or has no translation."""
    try:
        return _request(request)
    except (KeyError, TypeError, AttributeError) as error:
        raise Unscored("crash", f"the request is not a valid Messages request: {error!r}") from None


def _request(request: Body) -> Body:
    body = {name: request[name] for name in _SAME_NAMES if name in request}
    body["messages"] = []
    for message in _with_system_turns_folded(request["messages"]):
        body["messages"].extend(_turns(message))
    instructions = [block for block in blocks_of(request.get("system")) if not block["text"].startswith(_ATTRIBUTION)]
    if system := _joined(instructions):
        body["messages"].insert(0, {"role": "system", "content": system})
    output = request.get("output_config") or {}
    if request.get("stop_sequences"):
        body["stop"] = request["stop_sequences"]
    if effort := output.get("effort"):
        body["reasoning_effort"] = effort
    if output_format := output.get("format"):
        schema = {"name": "reply", "schema": output_format["schema"], "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.get("tools"):
        body["tools"] = [{"type": "function", "function": _function(tool)} for tool in request["tools"]]
    if choice := request.get("tool_choice"):
        body["tool_choice"] = _TOOL_CHOICES.get(choice["type"]) or {
            "type": "function",
            "function": {"name": choice["name"]},
        }
    return body | (request.get("openai_fields") or {})


def _joined(blocks: list[Body]) -> str:
    """The text blocks as one text."""
    return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")


def _with_system_turns_folded(messages: list[Body]) -> list[Body]:
    """The messages with system turns made user turns, and user turns in a row joined.

    Many chat templates refuse a system turn after the first, or two user turns in a row.
    """
    folded: list[Body] = []
    for message in messages:
        role = "user" if message["role"] == "system" else message["role"]
        if folded and folded[-1]["role"] == role == "user":
            folded[-1]["content"] += blocks_of(message["content"])
        else:
            folded.append({"role": role, "content": blocks_of(message["content"])})
    return folded


def _function(tool: Body) -> Body:
    """Translate a tool's definition."""
    if "input_schema" not in tool:
        raise Unscored("crash", f"an OpenAI-compatible server has no tool of the type {tool.get('type')}")
    return {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}


def _turns(message: Body) -> Iterator[Body]:
    """Translate one message, which may become several turns.

    Each tool result is a turn of its own, and comes first. Such a turn holds only text, so its images follow it.
    """
    parts = []
    calls = []
    for block in message["content"]:
        match block:
            case {"type": "text", "text": text}:
                parts.append({"type": "text", "text": text})
            case {"type": "image"}:
                parts.append(image_part(block))
            case {"type": "tool_use"}:
                calls.append(tool_call(block))
            case {"type": "tool_result"}:
                result = blocks_of(block.get("content"))
                parts += [image_part(part) for part in result if part["type"] == "image"]
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _joined(result)}
            case {"type": "thinking" | "redacted_thinking"}:
                pass
            case _:
                raise Unscored("crash", f"an OpenAI-compatible server cannot be sent a {block['type']} block")
    if parts or calls:
        is_text = all(part["type"] == "text" for part in parts)
        turn = {"role": message["role"], "content": _joined(parts) if is_text else parts}
        if calls:
            turn["tool_calls"] = calls
        yield turn


def tool_call(block: Body) -> Body:
    function = {"name": block["name"], "arguments": json.dumps(block["input"])}
    return {"id": block["id"], "type": "function", "function": function}


def image_part(block: Body) -> Body:
    source = block["source"]
    url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def from_chat(completion: Body) -> Body:
    """Translate a completion into a Messages reply.

    Raises `LookupError`, `TypeError` or `AttributeError` if it is not a completion.
    """
    choice = completion["choices"][0]
    message = choice["message"]
    content = [_tool_use(call) for call in message.get("tool_calls") or []]
    stop_reason = _STOP_REASONS.get(choice.get("finish_reason"), "tool_use" if content else "end_turn")
    text = message.get("refusal") or without_thinking(text_of(message.get("content")))
    if text or not content:
        content.insert(0, {"type": "text", "text": text})
    reply: Body = {
        "id": completion.get("id") or f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "refusal" if message.get("refusal") else stop_reason,
        "stop_sequence": None,
    }
    if usage := usage_of(completion):
        reply["usage"] = usage
    return reply


def _tool_use(call: Body) -> Body:
    arguments = call["function"]["arguments"]
    return {
        "type": "tool_use",
        "id": call.get("id") or f"toolu_{uuid.uuid4().hex}",
        "name": call["function"]["name"],
        "input": arguments if isinstance(arguments, dict) else tool_input(arguments),
    }


def usage_of(completion: Body) -> Body | None:
    """A completion's token counts, as the Messages API would put them.

    OpenAI counts reasoning within `completion_tokens`. xAI and Gemini count it only in the total, and bill it.
    """
    usage = completion.get("usage") or {}
    if "prompt_tokens" not in usage:
        return None
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    beyond_prompt = (usage.get("total_tokens") or 0) - usage["prompt_tokens"]
    return {
        "input_tokens": usage["prompt_tokens"] - cached,
        "cache_read_input_tokens": cached,
        "output_tokens": max(usage.get("completion_tokens") or 0, beyond_prompt),
    }
