"""How a subject is given a task: its session's tools and limits, and who is asked."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hyperagents.agents.claude_code.launch import READING, ClaudeRequest
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.builtin.claude.subjects import Subject
from hyperagents.builtin.claude.tools import tool_name
from hyperagents.errors import Unscored
from hyperagents.evaluation.workspace import Workspace
from hyperagents.spec.cells import Dispatch
from hyperagents.spec.config import ModelChoice

EXPLORE = "Explore"
LIGHT = "haiku"  # Explore takes its parent's model unless the call names an alias, which we point at the cell's
_DELEGATE = (
    "Hand the user's task, word for word, to the {} agent, with the Agent tool. Set no effort, and {}. "
    "Do none of the work yourself. Then reply with one line."
)


def with_tools(launch: ClaudeRequest, grants: Sequence[str], workspace: Workspace) -> ClaudeRequest:
    """The launch with these tools, and those that only read. Its commands and hooks run in the sandbox."""
    tools = [*READING, *dict.fromkeys(map(tool_name, grants))]
    allowed = [grant if tool_name(grant) == "Bash" else tool_name(grant) for grant in grants]
    allowed = [grant for grant in allowed if grant not in ("Edit", "Write")]  # named here, they could write anywhere
    variables = {"CLAUDE_CODE_SHELL_PREFIX": _shell(workspace)} if "Bash" in tools or launch.hooks else {}
    return replace(launch, tools=tools, allowed=[*launch.allowed, *allowed], variables=variables)


def reading_carried(carry: Sequence[str], root: Path, folder: Path) -> list[str]:
    """The rules that let Claude Code read what is carried. It checks both a link and where that leads."""
    paths = [path for name in carry for path in (folder / name, (root / name).resolve())]
    return [f"Read(/{path}{ending})" for path in paths for ending in ("", "/**")]


def unreadable(workspace: Workspace, carried: Sequence[Path]) -> list[str]:
    """The rules that keep Claude Code's own tools out of the user's repository, whatever a skill may grant."""
    needed = [workspace.folder, *(path.resolve() for path in carried)]

    def outside(path: Path) -> Iterator[Path]:
        if not any(other.is_relative_to(path) for other in needed):
            yield path
        elif path not in needed:
            for child in path.iterdir():
                yield from outside(child)

    hidden = (path.resolve() for path in workspace.sandbox.hidden if path != workspace.scratch.parents[1])
    return [f"Read(/{path}{'/**' if path.is_dir() else ''})" for top in hidden for path in outside(top)]


def dispatched(launch: ClaudeRequest, subject: Subject, dispatch: Dispatch, parent_model: str | None) -> ClaudeRequest:
    """The launch that has the subject do the task, or that has the session or Explore do without it."""
    if subject.role == "instructions":
        return launch
    if dispatch == "inline":
        return replace(launch, tools=[tool for tool in launch.tools if tool not in ("Agent", "Skill")])
    if not subject.is_agent:
        return replace(launch, prompt=f"/{subject.called} {launch.prompt}", expands=True)
    if dispatch == "direct":
        return replace(launch, arguments=[*launch.arguments, "--agent", subject.called])
    variables = dict(launch.variables)
    if dispatch == "explore":
        order = _DELEGATE.format(EXPLORE, f"set its model to {LIGHT}")
        variables["ANTHROPIC_DEFAULT_HAIKU_MODEL"] = launch.model
    else:
        order = _DELEGATE.format(subject.called, "no model")
    launch = replace(launch, arguments=[*launch.arguments, "--append-system-prompt", order], variables=variables)
    return _under_parent(launch, parent_model)


def as_typed(launch: ClaudeRequest, subject: Subject, parent_model: str | None) -> ClaudeRequest:
    """The launch in which Claude Code is told only what the user typed, and chooses for itself who does the work."""
    launch = replace(launch, expands=launch.prompt.startswith("/"))
    return _under_parent(launch, parent_model) if subject.is_agent else launch


def _under_parent(launch: ClaudeRequest, model: str | None) -> ClaudeRequest:
    return replace(launch, model=model or launch.model, effort=None, tools=[*dict.fromkeys([*launch.tools, "Agent"])])


def report_of(transcript: Transcript, name: str, choice: ModelChoice) -> str:
    """The report that the named subagent handed back. Raises `Unscored` if the parent did not do as it was told."""
    results = [event.get("tool_use_result") for event in transcript.of("user") if not event.get("parent_tool_use_id")]
    models = [result.get("resolvedModel") for result in results if isinstance(result, dict)]
    is_changed = any(model not in (None, choice.model) for model in models)
    if is_changed or any(call.get("effort") not in (None, choice.effort) for call in transcript.calls("Agent", "Task")):
        raise Unscored("crash", f"the parent gave {name} another model or effort than it was told to")
    ours = {event.get("task_id") for event in transcript.of("task_started") if event.get("subagent_type") == name}
    reports = [
        str(event.get("summary")) for event in transcript.of("task_notification") if event.get("task_id") in ours
    ]
    if not reports:
        raise Unscored("crash", f"the parent did not hand the task to {name}")
    return reports[-1]


def _shell(workspace: Workspace) -> str:
    """A program for Claude Code to pass each command to. The sandbox cannot see it, so no command can change it.

    `.claude` can only be read there, or a command could write a skill or a hook that is not confined.
    """
    # Each command ends by noting its folder in Claude Code's temporary one, which the sandbox hides.
    inner = 'mkdir -p "$1"; eval "$2"'
    confined = workspace.confined(workspace.working_variables, [workspace.folder / ".claude"])
    script = workspace.scratch / "shell"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*confined, "bash", "-c", inner, "bash"])} "$TMPDIR" "$1"\n')
    script.chmod(0o755)
    return str(script)
