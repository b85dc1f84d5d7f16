"""The Messages API's event streams: from events to a whole reply, and back."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

import httpx2

from hyperagents.models.messages import Body


def parse(data: bytes) -> Iterator[Body]:
    """The whole events in a stream that `Exchange` has read, within its limits on size and time."""
    # `EventSource` reads only a response, which must have a request. This one is never sent.
    response = httpx2.Response(
        200, headers={"content-type": "text/event-stream"}, content=data, request=httpx2.Request("POST", "/")
    )
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data:
            yield json.loads(event.data)


def encode(events: Iterable[Body]) -> bytes:
    """The events as a stream's bytes."""
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def assemble(events: Iterable[Body]) -> Body:
    """The reply, as far as the events go. It has a `stop_reason` only if they reached their end."""
    reply: Body = {}
    blocks: dict[int, Body] = {}
    tool_inputs: dict[int, str] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                reply = dict(message)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                blocks[index] = dict(block)
            case {"index": int(index), "delta": {"partial_json": str(part)}}:
                tool_inputs[index] = tool_inputs.get(index, "") + part
            case {"index": int(index), "delta": {"citation": citation}}:
                blocks[index]["citations"] = [*(blocks[index].get("citations") or []), citation]
            case {"index": int(index), "delta": dict(delta)}:
                for key in delta.keys() - {"type"}:
                    if isinstance(delta[key], str) and key != "signature":
                        blocks[index][key] = (blocks[index].get(key) or "") + delta[key]
                    else:
                        blocks[index][key] = delta[key]
            case {"type": "message_delta", "delta": dict(delta)}:
                usage = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
                reply |= delta | {"usage": (reply.get("usage") or {}) | usage}
            case {"type": "message_stop"}:
                for index, text in tool_inputs.items():
                    blocks[index]["input"] = tool_input(text)
                return reply | {"content": list(blocks.values())}
    return reply | {"content": list(blocks.values()), "stop_reason": None}


def tool_input(text: str) -> Body:
    """A tool call's input, from its JSON. It is empty if it was cut off by the token limit."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def events_of(reply: Body) -> Iterator[Body]:
    """The events in which a server would stream a whole reply."""
    ending = {"stop_reason": reply.get("stop_reason"), "stop_sequence": reply.get("stop_sequence")}
    if "stop_details" in reply:
        ending["stop_details"] = reply["stop_details"]
    yield {"type": "message_start", "message": {**reply, "content": [], **dict.fromkeys(ending)}}
    for index, block in enumerate(reply["content"]):
        texts = {key: block[key] for key in ("text", "thinking", "signature") if isinstance(block.get(key), str)}
        deltas = [{"type": f"{key}_delta", key: text} for key, text in texts.items()]
        empty: Body = dict.fromkeys(texts, "")
        if "input" in block:
            empty["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": reply.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}
