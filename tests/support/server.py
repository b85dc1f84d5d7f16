"""A loopback server that speaks the Messages API, for the real SDK to call."""

import json
import socket
import struct
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# What the embedded model really wrote, good and bad, each with how it must be read.
REAL_REPLIES = json.loads(Path(__file__).with_name("real_replies.json").read_bytes())


def message(text, stop_reason="end_turn", input_tokens=100, output_tokens=10):
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": "test",
        "content": [{"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }


def completion(text, finish="stop", **fields):
    """A reply in the form of Chat Completions."""
    choice = {"message": {"role": "assistant", "content": text, **fields}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}


def calls(*tools):
    """A reply that calls tools, each given as a name and its input."""
    blocks = [{"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": n, "input": given} for n, given in tools]
    return message("", "tool_use") | {"content": blocks}


def edits(*changes, path="prompt.md"):
    return json.dumps({"summary": "a change", "edits": [{"path": path, "old": a, "new": b} for a, b in changes]})


@dataclass
class Fault:
    """`how` is an error's status, "reset" or "midway"."""

    how: int | str
    headers: dict = field(default_factory=dict)
    message: str = "no"
    kind: str = "api_error"


class Server(ThreadingHTTPServer):
    """`answer(request)` gives a text, a whole reply, an error's status or a `Fault`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests, self.headers, self.paths = [], [], []
        self.answer = lambda request: "hello"
        self.answers_probes = True  # the short calls that see whether a model is up never reach `answer`

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        """Callers hang up, and so do we."""

    def answers(self, *replies):
        """Give these in turn, and then the last one for ever."""
        queue = list(replies)
        self.answer = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if request.get("messages") == [{"role": "user", "content": "Hello"}] and self.server.answers_probes:
            either = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
            return self._send(200, json.dumps(message("Hi", input_tokens=0, output_tokens=0) | either))
        self.server.requests.append(request)
        self.server.headers.append(str(self.headers))
        self.server.paths.append(self.path)
        reply = self.server.answer(request)
        reply = Fault(reply) if isinstance(reply, int) else message(reply) if isinstance(reply, str) else reply
        if not isinstance(reply, Fault):
            return self._stream(reply) if request.get("stream") else self._send(200, json.dumps(reply))
        if reply.how == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if reply.how != "midway":
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return self._send(reply.how, json.dumps(error), reply.headers)
        if request.get("stream"):
            return self._stream(message("a wrong beginning"), breaks=True)
        return self._send(200, '{"content": [', {"content-length": "1000"})

    def _stream(self, reply, breaks=False):
        usage = reply["usage"]
        start = reply | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": start}]
        for index, block in enumerate(reply["content"]):
            if block["type"] == "tool_use":
                empty, deltas = (
                    {"input": {}},
                    [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
                )
            else:
                empty, deltas = {"text": ""}, [{"type": "text_delta", "text": c} for c in block["text"]]
            events += [{"type": "content_block_start", "index": index, "content_block": block | empty}]
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events += [{"type": "content_block_stop", "index": index}] * (not breaks)
        ending = [
            {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage},
            {"type": "message_stop"},
        ]
        events += [{"type": "error", "error": {"type": "overloaded_error", "message": "no"}}] if breaks else ending
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events)
        self._send(200, body, {"content-type": "text/event-stream"})

    def _send(self, status, body, headers=None):
        usual = {"content-type": "application/json", "content-length": str(len(body.encode()))}
        self.send_response(status)
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass
