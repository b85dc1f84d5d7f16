"""Web tools and MCP servers, recorded and replayed, so that every variant of a run meets the same world.

Claude Code is given a loopback server in place of each MCP server, and a hook that swaps a web tool's result. The first
answer to a call is kept, and is given to every later trial that makes that call for that task.
"""

from __future__ import annotations

import contextlib
import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperagents.agents.claude_code.launch import ClaudeRequest
from hyperagents.agents.mcp_server import McpServer
from hyperagents.builtin.claude.tools import WEB
from hyperagents.errors import InputError, Unscored
from hyperagents.formats.mcp_servers import FILE, servers_of
from hyperagents.formats.plugins import Plugin
from hyperagents.judging.memo import Memo
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.variant import digest_of
from hyperagents.util.extras import require_extra

if TYPE_CHECKING:
    from hyperagents.agents.mcp_client import McpConnection

_FORMAT = 1  # of a recording's key
_HOOK = "web hook"


class Recorder:
    """A domain's "recorded_tools"."""

    def __init__(self, domain: str, config: DomainConfig, root: Path, plugin: Plugin | None) -> None:
        self.root = root
        self.timeout = config.eval_timeout
        self._names = config.recorded_tools or []
        self._domain = domain
        self._known = servers_of(root, plugin) if self._names else {}
        self.servers = {
            name: each for name, each in self._known.items() if any(_is_of(tool, name) for tool in self._names)
        }
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def check(self) -> None:
        """Raise `InputError` for a tool that cannot be given."""
        what = f'"recorded_tools" of the domain {self._domain}'
        for tool in self._names:
            if tool not in WEB and not any(_is_of(tool, name) for name in self._known):
                choices = ", ".join([*WEB, *(f"mcp__{name}" for name in self._known)])
                raise InputError(f"{what} has {tool}. With this project's {FILE}, it can have {choices}")
        if self.servers:
            require_extra("mcp", what, ["mcp"])

    def once(self, recordings: Memo, key: object, ask: Callable[[], Any]) -> Any:
        """The recorded answer. If there is none, `ask` gives it, while any trial with the same call waits."""
        key = _FORMAT, key
        with self._lock:
            lock = self._locks[digest_of(key)]
        with lock:
            answer = recordings.once(key, ask)
            return recordings.get(key) or answer  # as it is kept, with secrets masked, for the first trial too

    def probe(self, recordings: Memo) -> None:
        """Raise `Unscored` unless every server lists its tools."""
        with _Replay(self, recordings, "") as replay:
            for name in self.servers:
                replay.offer(name)

    @contextlib.contextmanager
    def serving(self, launch: ClaudeRequest, recordings: Memo, task: str) -> Iterator[ClaudeRequest]:
        """The launch with these tools added. On the way out, it raises any failure of a real server."""
        if not self._names:
            yield launch
            return
        with _Replay(self, recordings, task) as replay, replay.serving():
            yield self._with_tools(launch, replay.url)
        if replay.failure:
            raise replay.failure

    def _with_tools(self, launch: ClaudeRequest, url: str) -> ClaudeRequest:
        hooks = dict(launch.hooks)
        web = [tool for tool in WEB if tool in self._names]
        if web:
            swap = {"matcher": "|".join(web), "hooks": [{"type": "http", "url": f"{url}/"}]}
            hooks["PostToolUse"] = [*hooks.get("PostToolUse", []), swap]
        return replace(
            launch,
            tools=[*launch.tools, *web],
            allowed=[*launch.allowed, *self._names],
            hooks=hooks,
            servers={name: {"type": "http", "url": f"{url}/{name}"} for name in self.servers},
        )


def _is_of(tool: str, server: str) -> bool:
    return f"{tool}__".startswith(f"mcp__{server}__")


class _Replay(McpServer):
    """Answers one trial's calls. A real server is started only for a call that has no recording."""

    def __init__(self, recorder: Recorder, recordings: Memo, task: str) -> None:
        self._connections: dict[str, McpConnection] = {}
        self._open = contextlib.ExitStack()
        super().__init__()
        self.failure: Unscored | None = None
        self._recorder = recorder
        self._recordings = recordings
        self._task = task
        self._times = Counter[str]()  # the same call, made again, may have another answer
        self._lock = threading.Lock()

    def server_close(self) -> None:
        super().server_close()
        with contextlib.suppress(Exception):  # a server that has failed fails again as it is closed
            self._open.close()

    def offer(self, server: str) -> dict[str, Any]:
        offer: dict[str, Any] = self._recorder.once(self._recordings, server, lambda: self._live(server, None))
        return offer

    def hook_reply(self, event: Mapping[str, Any]) -> object:
        result = self._answer([_HOOK, event["tool_name"], event["tool_input"]], lambda: event["tool_response"])
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": result}}

    def call_tool(self, server: str, name: Any, arguments: Any) -> object:
        return self._answer([server, name, arguments], lambda: self._live(server, (name, arguments)))

    def _answer(self, call: object, ask: Callable[[], object]) -> object:
        text = json.dumps(call, sort_keys=True)
        with self._lock:
            self._times[text] += 1
            key = self._task, text, self._times[text]
        return self._recorder.once(self._recordings, key, ask)

    def _live(self, server: str, call: tuple[Any, Any] | None) -> dict[str, Any]:
        """Ask the real server for a call's result or, with none, for what it offers."""
        from hyperagents.agents.mcp_client import connect

        recorder = self._recorder
        try:
            with self._lock:
                if server not in self._connections:
                    connection = connect(recorder.servers[server], recorder.root, recorder.timeout)
                    self._connections[server] = self._open.enter_context(connection)
            return self._connections[server].call(*call) if call else self._connections[server].offer()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self.failure = Unscored("blocked", f"the MCP server {server} did not answer: {error}")
            raise self.failure from None
