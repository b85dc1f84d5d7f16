"""A loopback Messages endpoint for one job, in front of that job's model and meter."""

from __future__ import annotations

import contextlib
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.models.messages import Body, text_of
from hyperagents.models.meter import Meter
from hyperagents.variant import digest_of

MAX_REQUEST_BYTES = 32 * 1024 * 1024
_REPLIES = {
    "outage": (529, "overloaded_error"),
    "timeout": (504, "timeout_error"),
    "blocked": (403, "permission_error"),
    "budget": (402, "billing_error"),
}


class Gateway(ThreadingTCPServer):
    request_queue_size = 128

    def __init__(self, meter: Meter) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.meter = meter
        self.key = f"hyperagents-{secrets.token_urlsafe(24)}"
        self.failures: dict[str, Unscored] = {}  # by request, until the script repeats it with success

    @property
    def variables(self) -> dict[str, str | None]:
        """The script's environment: this endpoint and its key, in place of the user's own."""
        return {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.server_address[1]}",
            "ANTHROPIC_API_KEY": self.key,
            "ANTHROPIC_AUTH_TOKEN": None,
            "HYPERAGENTS_MODEL": self.meter.model.name,
        }


@contextlib.contextmanager
def serve(meter: Meter) -> Iterator[Gateway]:
    """On the way out, waits for calls in flight, so that each is counted.

    Then raises any failure that the script did not recover from: a script that swallows an error would otherwise
    turn an outage into wrong answers.
    """
    gateway, closing = Gateway(meter), threading.Event()

    def listen() -> None:
        while not closing.is_set():
            gateway.handle_request()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield gateway
    finally:
        closing.set()
        with contextlib.suppress(OSError):  # a last connection wakes the listener, which need not poll
            socket.create_connection(("127.0.0.1", gateway.server_address[1])).close()
        listener.join()
        gateway.server_close()
    if gateway.failures:
        raise min(gateway.failures.values(), key=lambda failure: failure.kind in ("crash", "timeout"))


class _Handler(BaseHTTPRequestHandler):
    server: Gateway
    timeout = 30

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self._error(413, "request_too_large", f"send a Content-Length of at most {MAX_REQUEST_BYTES}")
        data = self.rfile.read(int(length))
        offered = self.headers.get("x-api-key", ""), self.headers.get("authorization", "").removeprefix("Bearer ")
        if not any(secrets.compare_digest(key.encode(), self.server.key.encode()) for key in offered):
            return self._error(401, "authentication_error", "use the key in ANTHROPIC_API_KEY")
        if self.path.partition("?")[0] != "/v1/messages":
            return self._error(404, "not_found_error", "the gateway serves only POST /v1/messages")
        try:
            request = _parsed(data)
        except ValueError as error:
            self.server.failures["unreadable"] = Unscored("crash", f"the harness sent a bad request: {error}")
            return self._error(400, "invalid_request_error", str(error))
        streamed, name = request.pop("stream", False), digest_of(request)
        try:
            reply = self.server.meter.complete(request)
        except Unscored as error:
            self.server.failures[name] = error
            return self._error(*_REPLIES.get(error.kind, (400, "invalid_request_error")), str(error))
        except Exception as error:  # a fault of ours must not pass for a wrong answer either
            self.server.failures[name] = Unscored("blocked", f"the gateway failed: {error!r}")
            return self._error(500, "api_error", repr(error))
        self.server.failures.pop(name, None)
        if not streamed:
            return self._send(200, "application/json", json.dumps(reply))
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _stream_of(reply))
        return self._send(200, "text/event-stream", "".join(events))

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _error(self, status: int, kind: str, message: str) -> None:
        self._send(
            status, "application/json", json.dumps({"type": "error", "error": {"type": kind, "message": message}})
        )

    def _send(self, status: int, content_type: str, text: str) -> None:
        with contextlib.suppress(OSError):  # the script may be gone
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())


def _parsed(data: bytes) -> Body:
    request = json.loads(data)
    if not isinstance(request, dict) or type(request.get("max_tokens")) is not int or request["max_tokens"] < 1:
        raise ValueError('"max_tokens" must be a positive whole number')
    try:
        text_of(request.get("system"))
        if not [(message["role"], text_of(message["content"])) for message in request["messages"]]:
            raise ValueError('"messages" is empty')
    except (KeyError, TypeError, AttributeError):
        raise ValueError('"messages" must be a list of {"role", "content"}') from None
    return request


def _stream_of(reply: Body) -> Iterator[Body]:
    """A finished reply as the events of a stream."""
    yield {"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        empty: Body = {}
        delta = None
        if block["type"] in ("text", "thinking"):
            kind = block["type"]
            empty, delta = {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        elif "input" in block:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        if delta:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": reply.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}
