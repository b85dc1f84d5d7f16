"""Tools of ours for Claude Code: MCP servers, and a hook, on loopback and behind a random path."""

from __future__ import annotations

import contextlib
import json
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from hyperagents.errors import Unscored


class McpServer(ThreadingTCPServer, ABC):
    """Serves each MCP server at `url/NAME`, and the hook at `url/`."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.key = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.key}"

    @abstractmethod
    def offer(self, server: str) -> dict[str, Any]:
        """A server's "tools" and "instructions"."""

    @abstractmethod
    def call_tool(self, server: str, name: Any, arguments: Any) -> object:
        """The result of a call, in MCP's form. It may raise `Unscored`."""

    def hook_reply(self, event: Mapping[str, Any]) -> object:
        return {}

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()

    def mcp_reply(self, server: str, request: Mapping[str, Any]) -> dict[str, Any]:
        """The JSON-RPC result or error for one request."""
        parameters = request.get("params") or {}
        match request.get("method"):
            case "initialize":
                about: dict[str, Any] = {
                    "protocolVersion": parameters.get("protocolVersion"),
                    "capabilities": {"tools": {}},
                }
                about["serverInfo"] = {"name": server, "version": "1"}
                return {"result": about | {"instructions": self.offer(server)["instructions"]}}
            case "tools/list":
                return {"result": {"tools": self.offer(server)["tools"]}}
            case "tools/call":
                return {"result": self.call_tool(server, parameters.get("name"), parameters.get("arguments") or {})}
            case "ping":
                return {"result": {}}
        return {"error": {"code": -32601, "message": "Method not found"}}


class _Handler(BaseHTTPRequestHandler):
    server: McpServer

    def do_POST(self) -> None:
        key, _, name = self.path.removeprefix("/").partition("/")
        if not secrets.compare_digest(key.encode(), self.server.key.encode()):
            return self.send_error(404)
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not name:
            return self._send(200, self.server.hook_reply(request))
        if "id" not in request:  # a notification
            return self._send(202, None)
        try:
            reply = self.server.mcp_reply(name, request)
        except Unscored as error:
            reply = {"error": {"code": -32603, "message": str(error)}}
        return self._send(200, {"jsonrpc": "2.0", "id": request["id"], **reply})

    def do_GET(self) -> None:
        self._send(405, None)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send(self, status: int, value: object) -> None:
        body = b"" if value is None else json.dumps(value).encode()
        with contextlib.suppress(OSError):  # Claude Code may be gone
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
