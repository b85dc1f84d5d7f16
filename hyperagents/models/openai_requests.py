"""Requests that were written for OpenAI's APIs, as the Messages requests that the rest of the code speaks."""

from __future__ import annotations

import re
from dataclasses import replace

from hyperagents.models.messages import Body, Original, blocks_of, text_of
from hyperagents.models.streams import tool_input

OPEN_ENDED_TOKENS = 4096  # the first limit for a request that has none. A reply that needs more is asked for again.
LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_SAME_NAMES = ("temperature", "top_p", "top_k")
_TRANSLATED = {"model", "messages", "stream", "stream_options", "stop", *_SAME_NAMES, *LIMIT_NAMES}
_BOOKKEEPING = {"user", "store", "metadata", "service_tier", "safety_identifier", "prompt_cache_key"}
_TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}
_KEPT_BY_OPENAI = ("previous_response_id", "conversation", "prompt")
_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)


class _NoTranslationError(Exception):
    """The request has something that only OpenAI's own API understands."""


def read_chat(body: Body) -> Body:
    """Translate a Chat Completions request. Raises `ValueError` if it is not one."""
    return _translated(Original("chat", body))


def read_responses(body: Body) -> Body:
    """Translate a Responses request. Raises `ValueError` if it is not one."""
    if body.get("background"):
        raise ValueError('a response in the "background" is billed after its call has ended, so it cannot be counted')
    return _translated(Original("responses", body))


def read_embeddings(body: Body) -> Body:
    original = Original("embeddings", body, obstacle="embeddings", is_limited=False)
    return {"max_tokens": 0, "messages": [], "original": original}


def untranslated(original: Original) -> list[str]:
    """The names of its fields that change a reply, and that a Messages server is not sent."""
    fields = dict(original.fields)
    if (fields.get("response_format") or {}).get("type") != "json_object":
        fields.pop("response_format", None)
    return sorted(fields.keys() - {"tools", "tool_choice", "parallel_tool_calls"})


def _translated(original: Original) -> Body:
    limit = next((original.body[name] for name in LIMIT_NAMES if original.body.get(name) is not None), None)
    if limit is not None and (type(limit) is not int or limit < 1):
        raise ValueError("the limit on tokens must be a positive whole number")
    original = replace(original, is_open_ended=limit is None)
    try:
        chat = original.body if original.api == "chat" else _as_chat(original.body)
        chat = {name: value for name, value in chat.items() if value is not None}
        request = _request(chat)
        original = replace(original, fields={name: chat[name] for name in chat.keys() - _TRANSLATED - _BOOKKEEPING})
    except _NoTranslationError as obstacle:
        request = {"messages": []}
        original = replace(original, obstacle=str(obstacle))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not a valid request: {error!r}") from None
    return request | {"max_tokens": limit or OPEN_ENDED_TOKENS, "original": original}


def _request(chat: Body) -> Body:
    """The Messages request that is nearest to a Chat Completions request."""
    if chat.get("n", 1) != 1:
        raise _NoTranslationError('several replies ("n")')
    if "functions" in chat:
        raise _NoTranslationError('"functions"')
    request = {name: chat[name] for name in _SAME_NAMES if name in chat}
    system_turns = [turn for turn in chat["messages"] if turn["role"] in ("system", "developer")]
    if system_turns:
        request["system"] = "\n\n".join(text_of(turn["content"]) for turn in system_turns)
    request["messages"] = _messages([turn for turn in chat["messages"] if turn not in system_turns])
    if not request["messages"]:  # Messages needs a user's turn
        request["messages"] = [{"role": "user", "content": request.pop("system")}]
    if stop := chat.get("stop"):
        request["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if schema := chat.get("response_format", {}).get("json_schema"):
        request["output_config"] = {"format": {"type": "json_schema", "schema": schema["schema"]}}
    if chat.get("tools"):
        request["tools"] = [_tool(tool) for tool in chat["tools"]]
        request |= _tool_choice(chat)
    return request


def _tool(tool: Body) -> Body:
    if tool["type"] != "function":
        raise _NoTranslationError(f"a tool of the type {tool['type']}")
    function = tool["function"]
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    return {"name": function["name"], "description": function.get("description") or "", "input_schema": schema}


def _tool_choice(chat: Body) -> Body:
    given = chat.get("tool_choice", "auto")
    if isinstance(given, str):
        choice: Body = {"type": _TOOL_CHOICES[given]}
    elif given["type"] == "function":
        choice = {"type": "tool", "name": given["function"]["name"]}
    else:
        raise _NoTranslationError(f'a "tool_choice" of the type {given["type"]}')
    if chat.get("parallel_tool_calls") is False and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = True
    return {} if choice == {"type": "auto"} else {"tool_choice": choice}


def _messages(turns: list[Body]) -> list[Body]:
    """The turns as messages. The results of calls that were made together share one."""
    messages: list[Body] = []
    previous_role = None
    for turn in turns:
        if turn["role"] == "tool":
            result = {"type": "tool_result", "tool_use_id": turn["tool_call_id"], "content": text_of(turn["content"])}
            if previous_role != "tool":
                messages.append({"role": "user", "content": []})
            messages[-1]["content"].append(result)
        elif isinstance(turn.get("content"), str) and not turn.get("tool_calls"):
            messages.append({"role": turn["role"], "content": turn["content"]})
        else:
            blocks = [_block(part) for part in blocks_of(turn.get("content") or None)]
            messages.append({"role": turn["role"], "content": blocks + list(map(_call, turn.get("tool_calls") or []))})
        previous_role = turn["role"]
    return messages


def _block(part: Body) -> Body:
    if part["type"] in ("text", "image"):
        return part
    if part["type"] != "image_url":
        raise _NoTranslationError(f"content of the type {part['type']}")
    url = part["image_url"] if isinstance(part["image_url"], str) else part["image_url"]["url"]
    if inline := _DATA_URL.fullmatch(url):
        return {"type": "image", "source": {"type": "base64", "media_type": inline[1], "data": inline[2]}}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _call(call: Body) -> Body:
    function = call["function"]
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": tool_input(function["arguments"])}


def _as_chat(body: Body) -> Body:
    """A Responses request as a Chat Completions request."""
    if kept := [name for name in _KEPT_BY_OPENAI if body.get(name)]:
        raise _NoTranslationError(f'"{kept[0]}"')
    chat = {name: body.get(name) for name in ("temperature", "top_p", "parallel_tool_calls", "tool_choice")}
    turns = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]:
        _add_item(turns, item)
    if isinstance(choice := body.get("tool_choice"), dict):
        chat["tool_choice"] = {"type": choice["type"], "function": {"name": choice.get("name")}}
    output_format = (body.get("text") or {}).get("format") or {"type": "text"}
    if output_format["type"] == "json_schema":
        chat["response_format"] = _nested(output_format)
    elif output_format["type"] == "json_object":
        chat["response_format"] = output_format
    chat["tools"] = list(map(_nested, body.get("tools") or [])) or None
    return chat | {"messages": turns, "reasoning_effort": (body.get("reasoning") or {}).get("effort")}


def _nested(flat: Body) -> Body:
    """Responses lays a tool or a format flat. Chat Completions puts its fields under the name of its type."""
    return {"type": flat["type"], flat["type"]: {name: value for name, value in flat.items() if name != "type"}}


def _add_item(turns: list[Body], item: Body) -> None:
    match item.get("type", "message"):
        case "message":
            content = item["content"] if isinstance(item["content"], str) else list(map(_part, item["content"]))
            turns.append({"role": item["role"], "content": content})
        case "function_call":
            if not turns or turns[-1]["role"] != "assistant":
                turns.append({"role": "assistant", "content": None})
            function = {"name": item["name"], "arguments": item["arguments"]}
            turns[-1].setdefault("tool_calls", []).append({"id": item["call_id"], "function": function})
        case "function_call_output":
            output = item["output"] if isinstance(item["output"], str) else list(map(_part, item["output"]))
            turns.append({"role": "tool", "tool_call_id": item["call_id"], "content": output})
        case "reasoning":
            pass
        case other:
            raise _NoTranslationError(f"an item of the type {other}")


def _part(part: Body) -> Body:
    if part["type"] in ("input_text", "output_text"):
        return {"type": "text", "text": part["text"]}
    if part["type"] == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    raise _NoTranslationError(f"content of the type {part['type']}")
