"""A loopback endpoint for one job, in front of that job's models and meters."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import select
import socket
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, TypeVar

from hyperagents.errors import Unscored
from hyperagents.models import dialects, streams
from hyperagents.models.dialects import Dialect
from hyperagents.models.faults import Rejected
from hyperagents.models.messages import Body
from hyperagents.models.meter import Meter
from hyperagents.models.names import OPENAI_PREFIX
from hyperagents.util import limits
from hyperagents.util.masking import Secrets

PING_SECONDS = 10.0
_STREAM = "text/event-stream"
_FORWARDED = ("anthropic-beta", "anthropic-version")
_REPLIES = {
    "outage": (529, "overloaded_error"),
    "timeout": (504, "timeout_error"),
    "blocked": (403, "permission_error"),
    "budget": (402, "billing_error"),
}


class Gateway(ThreadingTCPServer):
    """The server that a job's program calls in place of a provider. It keeps each failure that the program is sent.

    This one speaks Messages alone, which is all that an agent needs.
    """

    request_queue_size = 128
    paths: Collection[str] = (dialects.MESSAGES_PATH,)

    def __init__(self, meters: Sequence[Meter], user_secrets: Secrets) -> None:
        """A request that names the model of none of the meters goes to the first."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.meters = list(meters)
        self.secrets = user_secrets
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.key = f"hyperagents-{secrets.token_urlsafe(24)}"
        self.failures: list[Unscored] = []
        self.handlers: list[threading.Thread] = []
        self._accepting = threading.Lock()

    def process_request(self, request: Any, client_address: Any) -> None:
        """Handle a request in a daemon thread, so that an interrupt need not wait for the model."""
        handler = threading.Thread(target=self.process_request_thread, args=(request, client_address), daemon=True)
        with self._accepting:
            self.handlers = [*filter(threading.Thread.is_alive, self.handlers), handler]
            handler.start()

    def meter_for(self, model: str, dialect: Dialect) -> Meter:
        others = {meter.model.name: meter for meter in self.meters[1:]}
        return others.get(model) or others.get(model.removeprefix(OPENAI_PREFIX)) or self.meters[0]

    def answer(self, path: str, asked: Body, headers: Body, given_up: Callable[[], bool]) -> Body:
        """The whole reply to a request, in the form of its API."""
        dialect = dialects.BY_PATH[path]
        try:
            request = dialect.read(asked) | {"headers": headers}
        except ValueError as error:
            raise Unscored("crash", f"the harness sent a bad request: {error}") from None
        reply = self.complete(self.meter_for(str(asked.get("model")), dialect), request, given_up)
        return reply.get("original") or dialect.whole(reply, asked)

    def complete(self, meter: Meter, request: Body, given_up: Callable[[], bool]) -> Body:
        return meter.complete(request, given_up)

    def is_waiting(self) -> bool:
        """Whether a call is being held up, by a provider or by the cap."""
        return any(meter.is_waiting() for meter in self.meters)

    def note_unserved(self, call: str, status: int) -> None:
        """Hear of a call that had the wrong key or path."""

    def forgive_rejections(self) -> None:
        """Forget the rejected requests, for a client that has asked again in another way, and been answered."""
        self.failures = [failure for failure in self.failures if not isinstance(failure, Rejected)]

    @property
    def variables(self) -> dict[str, str | None]:
        """The script's environment: this endpoint and its key, in place of the user's own."""
        unproxied = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
        return dict.fromkeys(self.secrets.key_holders) | {
            "no_proxy": unproxied,
            "NO_PROXY": unproxied,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.key,
            "ANTHROPIC_CUSTOM_HEADERS": None,
            "HYPERAGENTS_MODEL": self.meters[0].model.name if self.meters else None,
        }


Served = TypeVar("Served", bound=Gateway)


@contextlib.contextmanager
def serve(gateway: Served) -> Iterator[Served]:
    """Run a gateway for the length of a `with` block.

    On the way out, it waits for calls in flight, so that each is counted. Then it raises any failure that reached the
    script: one that swallows an error would otherwise turn an outage into wrong answers.
    """
    closing = threading.Event()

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
    for handler in gateway.handlers:
        handler.join()
    if gateway.failures:
        raise min(gateway.failures, key=lambda failure: failure.kind in ("crash", "timeout", "declined"))


class _Handler(BaseHTTPRequestHandler):
    """Answers one request to the gateway."""

    server: Gateway
    timeout = 30
    _streaming = False  # whether the headers of a stream have gone

    def do_GET(self) -> None:
        self._unserved(404 if self._is_ours() else 401)

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > limits.MESSAGE_BYTES:
            self.close_connection = True
            return self._refuse(
                Unscored("crash", f"a request needs a Content-Length of at most {limits.MESSAGE_BYTES}")
            )
        data = self.rfile.read(int(length))
        path = self.path.partition("?")[0]
        if not self._is_ours():
            return self._unserved(401)
        if path not in self.server.paths:
            return self._unserved(404)
        fatal = [failure for failure in self.server.failures if failure.kind not in ("crash", "declined")]
        if fatal:
            return self._refuse(fatal[0])  # the evaluation will be made again, so nothing more is bought for this one
        forwarded = {name: self.headers[name] for name in _FORWARDED if self.headers[name]}
        try:
            asked = json.loads(data)
        except ValueError as error:
            return self._refuse(Unscored("crash", f"the harness sent a bad request: {error}"))
        if not isinstance(asked, dict):
            return self._refuse(Unscored("crash", "the harness sent a bad request: it is not a JSON object"))
        dialect = dialects.BY_PATH[path]
        try:
            with self._pinging(dialect) if asked.get("stream") else contextlib.nullcontext():
                reply = self.server.answer(path, asked, forwarded, self._has_hung_up)
            if asked.get("stream"):
                return self._send(200, _STREAM, dialect.stream(reply, asked))
            return self._send(200, "application/json", json.dumps(reply).encode())
        except Unscored as error:
            return self._refuse(error)
        except Exception as error:  # a fault of ours must not pass for a wrong answer either
            return self._refuse(Unscored("blocked", f"the gateway failed: {error!r}"))

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _unserved(self, status: int) -> None:
        self.server.note_unserved(f"{self.command} {self.path.partition('?')[0]}", status)
        if status == 401:
            return self._error(status, "authentication_error", "use the key in ANTHROPIC_API_KEY or OPENAI_API_KEY")
        return self._error(status, "not_found_error", f"the gateway serves only POST {', '.join(self.server.paths)}")

    def _is_ours(self) -> bool:
        """Whether the request has this gateway's key."""
        offered = self.headers.get("x-api-key", ""), self.headers.get("authorization", "").removeprefix("Bearer ")
        return any(secrets.compare_digest(key.encode(), self.server.key.encode()) for key in offered)

    def _has_hung_up(self) -> bool:
        poll = select.poll()
        poll.register(self.connection, select.POLLIN)
        try:
            return bool(poll.poll(0)) and not self.connection.recv(1, socket.MSG_PEEK)
        except OSError:
            return True

    @contextlib.contextmanager
    def _pinging(self, dialect: Dialect) -> Iterator[None]:
        """Keep a stream alive with pings while the model writes.

        A reply is passed on only when it is whole, so that a broken one can be asked for again unseen.
        """
        done = threading.Event()

        def ping() -> None:
            while not done.wait(PING_SECONDS):
                self._send(200, _STREAM, dialect.ping)

        pinger = threading.Thread(target=ping, daemon=True)
        pinger.start()
        try:
            yield
        finally:
            done.set()
            pinger.join()

    def _refuse(self, failure: Unscored) -> None:
        """Send the failure to the script, and keep it for `serve` to raise."""
        if self._is_ours():
            self.server.failures.append(failure)
        if isinstance(failure, Rejected) and isinstance(failure.body, dict) and not self._streaming:
            # Unchanged, since Claude Code reads its wording to learn what to leave out.
            body = self.server.secrets.mask(json.dumps(failure.body))
            return self._send(failure.status, "application/json", body.encode())
        status, kind = _REPLIES.get(failure.kind, (400, "invalid_request_error"))
        return self._error(status, kind, self.server.secrets.mask(str(failure)))

    def _error(self, status: int, kind: str, message: str) -> None:
        error = {"type": "error", "error": {"type": kind, "message": message}}
        body = streams.encode([error]) if self._streaming else json.dumps(error).encode()
        self._send(status, "application/json", body)

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        with contextlib.suppress(OSError):  # the script may be gone
            if not self._streaming:
                self._streaming = content_type == _STREAM
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("x-should-retry", "false")
                if not self._streaming:
                    self.send_header("Content-Length", str(len(body)))
                self.end_headers()
            self.wfile.write(body)
