"""A connection to one of the user's MCP servers, which runs with their rights, in their repository."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, REQUEST_TIMEOUT

from hyperagents.formats.mcp_servers import McpServer

_AS_JSON: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_none": True}


class McpConnection:
    """Each method gives what the server said, as JSON. It raises only if the server said nothing."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self._portal = portal
        self._client = client

    def offer(self) -> dict[str, Any]:
        """The server's instructions and all its tools."""
        pages = [self._portal.call(self._client.list_tools)]
        while pages[-1].next_cursor:
            pages.append(self._portal.call(lambda: self._client.list_tools(cursor=pages[-1].next_cursor)))
        tools = [tool.model_dump(**_AS_JSON) for page in pages for tool in page.tools]
        return {"instructions": self._client.instructions or "", "tools": tools}

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._portal.call(self._client.call_tool, tool, arguments).model_dump(**_AS_JSON))
        except MCPError as error:
            if error.code in (CONNECTION_CLOSED, REQUEST_TIMEOUT):
                raise
            return {"content": [{"type": "text", "text": error.message}], "isError": True}


@contextlib.contextmanager
def connect(server: McpServer, root: Path, timeout: float) -> Iterator[McpConnection]:
    with Path(os.devnull).open("w") as log, start_blocking_portal() as portal:
        if server.command:
            environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **server.env}
            program = StdioServerParameters(command=server.command, args=server.args, env=environment, cwd=root)
            transport = stdio_client(program, log)
        elif server.type == "sse":
            transport = sse_client(server.url, server.headers)
        else:
            http = httpx2.AsyncClient(headers=server.headers, timeout=timeout)
            transport = streamable_http_client(server.url, http_client=http)
        client = Client(transport, read_timeout_seconds=timeout, mode="legacy", validate_tool_results=False)
        with portal.wrap_async_context_manager(client):
            yield McpConnection(portal, client)
