"""One headless run of Claude Code, cut off from the user's own agents, settings, hooks and history."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hyperagents.agents.claude_code import login, program
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.errors import Unscored
from hyperagents.system.process import ProcessManager

READING = ("Read", "Grep", "Glob")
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
    system: str | None = None  # with one, nothing of the project is loaded
    expands: bool = False  # whether a leading `/name` runs that skill
    hooks: Mapping[str, Any] = field(default_factory=dict)  # ours: the project's never run
    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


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
        first_turn = {"type": "user", "message": {"role": "user", "content": request.prompt}}
        stdin = scratch / "in"
        stdout = scratch / "out"
        stdin.write_text(json.dumps(first_turn | {"client_composed": not request.expands}) + "\n")
        argv = _argv(request, scratch, by_login=not gateway)
        variables = _variables(request, scratch, gateway)
        done = processes.run(argv, request.folder, request.timeout, variables, excused, stdin, stdout)
        with stdout.open("rb") as lines:
            transcript = Transcript.read(lines)
    if done.timed_out:
        message = f"Claude Code did not finish within {request.timeout:g} s"
        raise Unscored("outage" if transcript.of("api_retry") else "timeout", message)
    if not transcript.result:
        raise Unscored("crash", f"Claude Code exited with status {done.code}{done.tail()}")
    return transcript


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
    settings: dict[str, Any] = {"claudeMdExcludes": above}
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
    return {**variables, **(gateway or {}), **request.variables}
