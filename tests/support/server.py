"""A loopback server that speaks the Messages API, for the real SDK to call."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def message(text, stop_reason="end_turn", input_tokens=100, output_tokens=10):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "test",
        "content": [{"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }


def edits(*changes, path="prompt.md"):
    return json.dumps({"summary": "a change", "edits": [{"path": path, "old": a, "new": b} for a, b in changes]})


class Server(ThreadingHTTPServer):
    """`answer(request)` gives a text, a whole reply, or an error's status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests, self.headers = [], []
        self.answer = lambda request: "hello"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def answers(self, *replies):
        """Give these in turn, and then the last one for ever."""
        queue = list(replies)
        self.answer = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.headers.append(str(self.headers))
        reply, status = self.server.answer(request), 200
        if isinstance(reply, int):
            reply, status = {"type": "error", "error": {"type": "api_error", "message": "no"}}, reply
        body = json.dumps(message(reply) if isinstance(reply, str) else reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
