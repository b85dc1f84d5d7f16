"""One headless run of Claude Code, cut off from the user's own agents, settings, hooks and history."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hyperagents.agents.claude_code import login, program
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.errors import Unscored
from hyperagents.system.process import ProcessManager

READING = ("Read", "Grep", "Glob")
_LISTENING_SECONDS = 0.2
_OFF = ("NONESSENTIAL_TRAFFIC", "BACKGROUND_TASKS", "AUTO_MEMORY", "BUNDLED_SKILLS")


@dataclass(frozen=True)
class ClaudeRequest:
    """One run of Claude Code, with all the options that we use."""

    prompt: str
    folder: Path
    model: str
    timeout: float
    max_tokens: int
    effort: str | None = None
    tools: Sequence[str] = ()
    allowed: Sequence[str] = ()  # without asking. `Read` here would open every file on the machine.
    denied: Sequence[str] = ()
    system: str | None = None  # with one, nothing of the project is loaded
    expands: bool = False  # whether a leading `/name` runs that skill
    hooks: Mapping[str, Any] = field(default_factory=dict)  # the only ones that run
    servers: Mapping[str, Any] = field(default_factory=dict)  # the only MCP servers
    turns: Sequence[str] = ()  # what the user says after each reply
    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    in_our_tool: threading.Event = field(default_factory=threading.Event)  # while it is set, the deadline stands still


def start(
    request: ClaudeRequest,
    processes: ProcessManager,
    gateway: Mapping[str, str | None] | None = None,
    excused: Callable[[], bool] = lambda: False,
) -> Transcript:
    """Run Claude Code to its end, and return what it did.

    `gateway` has the variables that lead to one. Without it, the user's login pays.
    """
    with tempfile.TemporaryDirectory(prefix=processes.scratch_prefix, ignore_cleanup_errors=True) as scratch_name:
        scratch = Path(scratch_name)
        stdin = scratch / "in"
        stdout = scratch / "out"
        lines = [_user_turn(request.prompt, request.expands), *(_user_turn(turn, False) for turn in request.turns)]
        argv = _argv(request, scratch, by_login=not gateway)
        variables = _variables(request, scratch, gateway)
        with _said_in_turn(lines, stdin, stdout):
            done = processes.run(
                argv,
                request.folder,
                request.timeout,
                variables,
                lambda: excused() or request.in_our_tool.is_set(),
                stdin,
                stdout,
            )
        transcript = _read(stdout)
    if done.timed_out:
        message = f"Claude Code did not finish within {request.timeout:g} s"
        raise Unscored("outage" if transcript.of("api_retry") else "timeout", message)
    if not transcript.result:
        raise Unscored("crash", f"Claude Code exited with status {done.code}{done.tail()}")
    return transcript


def _user_turn(text: str, expands: bool) -> str:
    turn = {"type": "user", "message": {"role": "user", "content": text}, "client_composed": not expands}
    return json.dumps(turn) + "\n"


def _read(stdout: Path) -> Transcript:
    with stdout.open("rb") as lines:
        return Transcript.read(lines)


@contextlib.contextmanager
def _said_in_turn(lines: Sequence[str], stdin: Path, stdout: Path) -> Iterator[None]:
    """Make `stdin` give each line once the last has its reply. Claude Code would join lines that came together."""
    if len(lines) == 1:
        stdin.write_text(lines[0])
        yield
        return
    os.mkfifo(stdin)
    stdout.touch()
    is_over = threading.Event()

    def speak() -> None:
        with contextlib.suppress(OSError), stdin.open("w", buffering=1) as pipe:
            for said, line in enumerate(lines):
                while len(replies := _read(stdout).of("result")) < said:
                    if is_over.wait(_LISTENING_SECONDS):
                        return
                if replies and replies[-1].get("is_error"):
                    return
                pipe.write(line)

    threading.Thread(target=speak, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _argv(request: ClaudeRequest, scratch: Path, *, by_login: bool) -> list[str]:
    """The command line. The files that it names are written to `scratch`."""
    # In a file, since the user's part may hold a secret, which any process could read in an argument.
    (scratch / "settings.json").write_text(json.dumps(_settings(request, by_login=by_login)))
    edits = {"Edit", "Write"} & set(request.tools)
    argv = [program.require(), "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
    argv += ["--strict-mcp-config", "--no-session-persistence", "--settings", str(scratch / "settings.json")]
    argv += ["--setting-sources", "project" if request.system is None else ""]
    argv += ["--permission-mode", "acceptEdits" if edits else "dontAsk", "--tools", ",".join(request.tools)]
    if request.allowed:
        argv += ["--allowedTools", *request.allowed]
    if request.servers:
        (scratch / "servers.json").write_text(json.dumps({"mcpServers": request.servers}))
        argv += ["--mcp-config", str(scratch / "servers.json")]
    argv += ["--model", request.model]
    if request.effort:
        argv += ["--effort", request.effort]
    if request.system is not None:
        (scratch / "system").write_bytes(request.system.encode("utf-8", "replace"))
        argv += ["--system-prompt-file", str(scratch / "system")]
    return [*argv, *request.arguments]


def _settings(request: ClaudeRequest, *, by_login: bool) -> dict[str, Any]:
    """Settings that keep out the project's hooks, and the instructions in folders above the request's."""
    above = [str(folder / name) for folder in request.folder.parents for name in ("CLAUDE*.md", ".claude/**")]
    settings: dict[str, Any] = {"claudeMdExcludes": above, "permissions": {"deny": list(request.denied)}}
    if request.hooks:
        settings["hooks"] = request.hooks
    else:
        settings["disableAllHooks"] = True
    if by_login:
        settings |= login.settings()
    return settings


def _variables(
    request: ClaudeRequest, scratch: Path, gateway: Mapping[str, str | None] | None
) -> dict[str, str | None]:
    """The changes to Claude Code's environment, in which none removes a variable.

    A scratch config folder has no login. So without a gateway or a token, Claude Code keeps its own folder.
    """
    variables = login.variables(keep_login=not gateway)
    if gateway or not login.needs_home():
        variables |= {"HOME": str(scratch), "CLAUDE_CONFIG_DIR": str(scratch / "config")}
    variables |= {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _OFF}
    variables |= {"CLAUDE_CODE_MAX_RETRIES": "0" if gateway else "3"}  # the gateway's meter has tried already
    variables |= {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_tokens), "TMPDIR": str(scratch)}
    unproxied = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    variables |= {"no_proxy": unproxied, "NO_PROXY": unproxied}  # our own servers are on loopback
    return {**variables, **(gateway or {}), **request.variables}
