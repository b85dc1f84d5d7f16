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
    launch: ClaudeRequest,
    processes: ProcessManager,
    gateway: Mapping[str, str | None] | None = None,
    excused: Callable[[], bool] = lambda: False,
) -> Transcript:
    """`gateway` has the variables that lead to one. Without it, the user's login pays."""
    with tempfile.TemporaryDirectory(prefix=processes.scratch_prefix, ignore_cleanup_errors=True) as made:
        scratch = Path(made)
        asked = {"type": "user", "message": {"role": "user", "content": launch.prompt}}
        (scratch / "in").write_text(json.dumps(asked | {"client_composed": not launch.expands}) + "\n")
        argv = _argv(launch, scratch, by_login=not gateway)
        variables = _variables(launch, scratch, gateway)
        done = processes.run(argv, launch.folder, launch.timeout, variables, excused, scratch / "in", scratch / "out")
        with (scratch / "out").open("rb") as lines:
            turn = Transcript.read(lines)
    if done.timed_out:
        message = f"Claude Code did not finish within {launch.timeout:g} s"
        raise Unscored("outage" if turn.of("api_retry") else "timeout", message)
    if not turn.result:
        raise Unscored("crash", f"Claude Code exited with status {done.code}{done.tail()}")
    return turn


def _argv(launch: ClaudeRequest, scratch: Path, *, by_login: bool) -> list[str]:
    above = [str(folder / name) for folder in launch.folder.parents for name in ("CLAUDE*.md", ".claude/**")]
    settings = {"claudeMdExcludes": above} | ({"hooks": launch.hooks} if launch.hooks else {"disableAllHooks": True})
    # In a file, since the user's part may hold a secret, which any process could read in an argument.
    (scratch / "settings.json").write_text(json.dumps(settings | (login.settings() if by_login else {})))
    edits = {"Edit", "Write"} & set(launch.tools)
    argv = [program.require(), "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
    argv += ["--strict-mcp-config", "--no-session-persistence", "--settings", str(scratch / "settings.json")]
    argv += ["--setting-sources", "project" if launch.system is None else ""]
    argv += ["--permission-mode", "acceptEdits" if edits else "dontAsk", "--tools", ",".join(launch.tools)]
    argv += ["--allowedTools", *launch.allowed] * bool(launch.allowed)
    argv += ["--model", launch.model, *(["--effort", launch.effort] if launch.effort else [])]
    if launch.system is not None:
        (scratch / "system").write_bytes(launch.system.encode("utf-8", "replace"))
        argv += ["--system-prompt-file", str(scratch / "system")]
    return [*argv, *launch.arguments]


def _variables(launch: ClaudeRequest, scratch: Path, gateway: Mapping[str, str | None] | None) -> dict[str, str | None]:
    """A scratch config folder has no login. So without a gateway or a token, Claude Code keeps its own folder."""
    variables = login.variables(keep_login=not gateway)
    if gateway or not login.needs_home():
        variables |= {"HOME": str(scratch), "CLAUDE_CONFIG_DIR": str(scratch / "config")}
    variables |= {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _OFF}
    variables |= {"CLAUDE_CODE_MAX_RETRIES": "0" if gateway else "3"}  # the gateway's meter has tried already
    variables |= {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(launch.max_tokens), "TMPDIR": str(scratch)}
    return {**variables, **(gateway or {}), **launch.variables}
