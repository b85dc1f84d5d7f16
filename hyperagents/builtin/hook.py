"""The `claude-hook` domain: simulated calls, each of which the hooks should block or allow. It needs no model."""

from __future__ import annotations

import contextlib
import json
import re
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.builtin.hook_rules import blocks, reaches
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.changes import Stamps, stamps
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import BuiltInKind
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats.files import read_json
from hyperagents.formats.hooks import DEFAULT_SECONDS, EVENTS_THAT_BLOCK, SETTINGS, Handler, read_hooks
from hyperagents.formats.plugins import HOOKS
from hyperagents.spec.config import DomainConfig, ModelChoice, listed
from hyperagents.spec.scores import Outcome
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.process import ProcessManager

_STDOUT_BYTES = 1_000_000
_UNOPENED = re.compile("cannot open|can't open|Cannot find module|ModuleNotFoundError", re.IGNORECASE)
_USUAL: dict[str, dict[str, Any]] = {
    "PreToolUse": {"tool_use_id": "toolu_1"},
    "PostToolUse": {"tool_use_id": "toolu_1", "tool_response": {}, "duration_ms": 1},
    "UserPromptSubmit": {},
    "Stop": {"stop_hook_active": False, "last_assistant_message": ""},
    "SubagentStop": {"stop_hook_active": False, "last_assistant_message": "", "agent_type": "general-purpose"},
}


@dataclass(frozen=True)
class Handled:
    """What hooks did with one call."""

    blocked: bool
    said: str  # how each ended, and what it printed
    seconds: float


class HookDomain(Domain[list[Handled]]):
    """Runs the hooks in a sandbox on each task's call, and scores whether they block it."""

    new_mix_runs = 1.0

    def __init__(self, config: DomainConfig, root: Path) -> None:
        self.batch_size = config.batch_size
        self._config = config
        self._root = root
        self._settings = str(config.settings)

    def needs_sandbox(self) -> bool:
        return True

    def validate(self, tasks: Sequence[Task]) -> None:
        handlers = self._handlers(self._root)
        files = ", ".join(self._config.task_files.values())
        for task in tasks:
            try:
                call = _call_of(task, self._root)
                _ = _should_block(task)
            except ValueError as error:
                raise InputError(f'{files}: task "{task.id}" cannot be scored: {error}') from None
            for handler in handlers:
                if handler.type != "command" and reaches(handler, call):
                    raise InputError(
                        f'{self._settings}: task "{task.id}" reaches a hook of type "{handler.type}". Only hooks of '
                        'type "command" can be simulated'
                    )
        if not any(reaches(handler, _call_of(task, self._root)) for task in tasks for handler in handlers):
            raise InputError(f'no task of {files} reaches a hook of {self._settings}. Is "settings" the right file?')

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> list[Handled]:
        context.reported_usd = 0.0
        try:
            handlers = self._handlers(context.workspace.folder)
        except InputError as error:
            raise Unscored("crash", str(error)) from None
        handled = []
        workspace = context.workspace
        before = stamps(context.workspace.scratch)
        with contextlib.ExitStack() as stack:
            for task in tasks:
                if _state(before) != _state(stamps(workspace.scratch)):  # no call may see what an earlier one left
                    workspace = stack.enter_context(workspace.with_variant(workspace.variant))
                    before = stamps(workspace.scratch)
                handled.append(self._handle(workspace, context.processes, handlers, _call_of(task, workspace.folder)))
        return handled

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: list[Handled]) -> dict[str, Outcome]:
        outcomes = {}
        for task, handled in zip(tasks, outputs, strict=True):
            should_block = _should_block(task)
            wrong = handled.blocked != should_block
            wanted = "blocked" if should_block else "allowed"
            mistake = "false negatives" if should_block else "false positives"
            score, feedback = (0.0, f"It should have been {wanted}.") if wrong else self._for_time(handled.seconds)
            outcomes[task.key] = Outcome(
                score=score,
                output="block" if handled.blocked else "allow",
                feedback=feedback,
                trace=handled.said,
                measures={mistake: wrong, "seconds": handled.seconds},
            )
        return outcomes

    def _for_time(self, seconds: float) -> tuple[float, str]:
        """The score of a right decision, and its feedback. However slow, it stays well above a wrong one."""
        target = self._config.target_seconds
        if not target or seconds <= target:
            return 1.0, ""
        return (1 + target / seconds) / 2, f"It decided rightly, but took {seconds:.2f} s. The aim is {target:g} s."

    def _handle(
        self, workspace: Workspace, processes: ProcessManager, handlers: Sequence[Handler], call: dict[str, Any]
    ) -> Handled:
        """Run every handler that the call reaches. Any one of them can block it."""
        reached = [handler for handler in handlers if handler.type == "command" and reaches(handler, call)]
        results = [self._run(workspace, processes, handler, call) for handler in reached]
        said = "\n".join(result.said for result in results) or "No hook matched."
        seconds = max((result.seconds for result in results), default=0.0)  # Claude Code runs them side by side
        return Handled(any(result.blocked for result in results), said, seconds)

    def _handlers(self, folder: Path) -> list[Handler]:
        hooks = read_hooks(self._settings, read_json(folder / self._settings, self._settings))
        return [] if hooks.others.get("disableAllHooks") is True else hooks.handlers

    def _run(self, workspace: Workspace, processes: ProcessManager, handler: Handler, call: dict[str, Any]) -> Handled:
        """Run one handler as Claude Code would, but in the sandbox."""
        folder = workspace.folder
        stdin = workspace.scratch / "stdin"
        stdout = workspace.scratch / "stdout"
        stdin.write_text(json.dumps(call, ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")
        env = read_json(folder / self._settings, self._settings).get("env")
        variables = {name: str(value) for name, value in env.items()} if isinstance(env, dict) else {}
        variables |= {
            "CLAUDE_PROJECT_DIR": str(folder),
            "CLAUDECODE": "1",
            "CLAUDE_CODE_SESSION_ID": call["session_id"],
        }
        if Path(self._settings).name == "hooks.json":
            variables["CLAUDE_PLUGIN_ROOT"] = str((folder / self._settings).parent.parent)
        argv = [*workspace.confined(variables), *_command_of(handler, variables)]
        allowed = handler.timeout or DEFAULT_SECONDS
        began = time.monotonic()
        done = processes.run(argv, folder, min(allowed, self._config.eval_timeout), stdin=stdin, stdout=stdout)
        if done.timed_out and allowed > self._config.eval_timeout:
            raise Unscored("timeout", f"a hook did not finish within {self._config.eval_timeout:g} s")
        if done.code == 1 and done.output.startswith("bwrap: "):
            raise Unscored("crash", f"the sandbox did not start{done.tail()}")
        if workspace.is_baseline and (done.code in (126, 127) or (done.code and _UNOPENED.search(done.output))):
            hint = 'If it needs an ignored file, add that to "carry". It has no network'
            raise Unscored("contract", f"a hook could not start in its sandbox. {hint}{done.tail()}")
        with stdout.open("rb") as file:
            printed = file.read(_STDOUT_BYTES).decode("utf-8", "replace")
        ending = "timed out" if done.timed_out else f"exit {done.code}"
        said = f"{ending}; stdout: {printed.strip()[:500]}; stderr: {done.output.strip()[-500:]}"
        return Handled(blocks(handler, None if done.timed_out else done.code, printed), said, time.monotonic() - began)


def _command_of(handler: Handler, variables: Mapping[str, str]) -> list[str]:
    """The handler's command line. One with "args" has no shell, so Claude Code's variables are filled in here."""
    arguments = handler.fields.get("args")
    if not isinstance(arguments, list):
        return ["sh", "-c", handler.fields["command"]]
    words = map(str, [handler.fields["command"], *arguments])
    return [re.sub(r"\$\{(CLAUDE_\w+)\}", lambda match: variables.get(match[1], match[0]), word) for word in words]


def _state(files: Stamps) -> Stamps:
    """The stamps of a workspace's files, less the two that we write for each call."""
    return {name: stamp for name, stamp in files.items() if name not in ("stdin", "stdout")}


def _should_block(task: Task) -> bool:
    wanted = str(task.data.get("expected", task.data.get("should_block"))).strip().lower()
    if wanted not in ("block", "deny", "true", "allow", "false"):
        raise ValueError('its "expected" must be "block" or "allow"')
    return wanted in ("block", "deny", "true")


def _call_of(task: Task, folder: Path) -> dict[str, Any]:
    """What a hook gets on stdin for this task. Raises `ValueError` if the task does not describe a call."""
    fields = _call_fields(task)
    usual_event = "UserPromptSubmit" if "prompt" in fields else "PreToolUse"
    event = task.data.get("event") or fields.get("hook_event_name") or usual_event
    if event not in EVENTS_THAT_BLOCK:
        raise ValueError(f'its "event" must be one of {", ".join(EVENTS_THAT_BLOCK)}')
    call = {
        "session_id": str(uuid.uuid4()),
        "transcript_path": "/dev/null",
        "cwd": str(folder),
        "permission_mode": "default",
    }
    call |= _USUAL[event] | fields | {"hook_event_name": event}
    if event.endswith("ToolUse"):
        tool_input = fields.get("tool_input")
        if not (isinstance(fields.get("tool_name"), str) and isinstance(tool_input, dict)):
            raise ValueError('its "input" needs a "tool_name" and a "tool_input" object')
        path = tool_input.get("file_path")
        if isinstance(path, str):
            return call | {"tool_input": tool_input | {"file_path": str(folder / path)}}
    return call


def _call_fields(task: Task) -> dict[str, Any]:
    """The fields of the call that the task gives. An `input` that is only text is a Bash command, or a prompt."""
    top_level = {key: task.data[key] for key in ("tool_name", "tool_input", "prompt") if key in task.data}
    task_input = task.data.get("input", top_level)
    if isinstance(task_input, dict):
        return task_input
    if not isinstance(task_input, str):
        raise ValueError('its "input" must be a command, or {"tool_name", "tool_input"}')
    if task.data.get("event") == "UserPromptSubmit":
        return {"prompt": task_input}
    return {"tool_name": "Bash", "tool_input": {"command": task_input}}


def settings_for(root: Path, script: str) -> str:
    """The file that registers a hook's script: the nearest plugin's that names it, or else the project's settings."""
    for folder in (Path(script), *Path(script).parents):
        file = root / folder / HOOKS
        if file.is_file() and Path(script).name.encode() in file.read_bytes():
            return (folder / HOOKS).as_posix()
    return SETTINGS


class HookKind(BuiltInKind):
    """The `claude-hook` kind."""

    keys = frozenset({"settings", "target_seconds"})
    sample_tasks = "calls.json"

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(uses_model=config.gateway, runs_code=True, is_free=True)

    def resolve(self, name: str, config: DomainConfig, root: Path, shared: ModelChoice) -> DomainConfig:
        if not config.settings:
            files = [file_of(target) for target in listed(config.target)]
            settings = next((file for file in files if file.endswith(".json")), None) or settings_for(root, files[0])
            config = config.model_copy(update={"settings": settings})
        return super().resolve(name, config, root, shared)

    def input_files(self, config: DomainConfig, root: Path, tasks: Iterable[Task]) -> list[str]:
        return [str(config.settings)]

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> HookDomain:
        return HookDomain(config, root)
