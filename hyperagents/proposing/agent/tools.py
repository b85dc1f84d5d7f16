"""The agent's tools. They are the same whichever program runs the model, and are all that it can reach."""

from __future__ import annotations

import contextlib
import inspect
import json
import threading
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hyperagents.errors import Refused, Unscored
from hyperagents.models.messages import Body
from hyperagents.proposing.agent.draft import Draft
from hyperagents.proposing.evidence import results_text
from hyperagents.proposing.operator import OperatorContext
from hyperagents.proposing.request import ProposalRequest, ScoredExample
from hyperagents.spec.variant import lines_of
from hyperagents.store.snapshot import clear_path
from hyperagents.system.sandbox import has_sandbox
from hyperagents.util.text import one_line, shortened

RESULT_CHARS = 20_000
_LISTED = 300  # files, or lines that match
_RESULTS_SHOWN = 8
_COMMAND_SECONDS = 120.0


class Toolbox:
    """Each tool is a method. Its docstring and its parameters are what the model is told."""

    def __init__(self, request: ProposalRequest, context: OperatorContext) -> None:
        assert context.lab and context.source.blind
        self.draft = Draft(request.parent, context.source.snapshot, context.source.blind)
        self._request = request
        self._context = context
        self._lab = context.lab
        self._lock = threading.Lock()
        tools: list[Callable[..., str]] = [self.list_files, self.read_file, self.search, self.read_archive]
        tools += [self.edit_file, self.write_file]
        if request.folders:
            tools += [self.move_file, self.delete_file]
        if self._lab.runs_left:
            tools.append(self.run_tasks)
        if context.source.sandbox.enabled and has_sandbox():  # outside one, a command could read the sealed tasks
            tools.append(self.run_command)
        self._tools: dict[str, Any] = {tool.__name__: tool for tool in tools}

    @property
    def definitions(self) -> list[Body]:
        return [
            {"name": name, "description": inspect.getdoc(tool), "input_schema": TypeAdapter(tool).json_schema()}
            for name, tool in self._tools.items()
        ]

    def call(self, name: str, arguments: Any) -> tuple[str, bool]:
        """What the model is told, and whether that is an error. Raises `Unscored` only if the run cannot go on."""
        transcript = self._context.transcript
        with self._lock:
            transcript.add("tool call", f"{name} {json.dumps(arguments, ensure_ascii=False)}")
            text, is_error = self._answer(name, arguments)
            text = shortened(self._context.processes.secrets.mask(text), RESULT_CHARS).strip() or "(nothing)"
            transcript.add("tool result", text)
        return text.encode("utf-8", "replace").decode(), is_error

    def _answer(self, name: str, arguments: Any) -> tuple[str, bool]:
        if name not in self._tools:
            return f"There is no tool {name}. There are: {', '.join(self._tools)}", True
        try:
            return TypeAdapter(self._tools[name]).validate_python(arguments), False
        except ValidationError as error:
            return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()), True
        except Refused as refusal:
            return f"Refused: {refusal}", True

    def list_files(self, folder: str = "") -> str:
        """List the project's files, or those in one folder. The ones that you may change come first."""
        variant = self.draft.variant
        return _first([f"{path} (yours)" if path in variant else path for path in self.draft.paths(folder)])

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a file. A long one is given in parts."""
        lines = lines_of(self.draft.text(path))[max(0, first_line - 1) :]
        text = "".join(lines)
        if len(text) <= RESULT_CHARS:
            return text
        shown = lines_of(text[: RESULT_CHARS - 100])[:-1] or [text[: RESULT_CHARS - 100]]
        return f"{''.join(shown)}\n[It goes on at first_line {max(1, first_line) + len(shown)}]"

    def search(self, text: str, folder: str = "") -> str:
        """Find the lines that hold some text, in any letter case."""
        found = []
        for path in self.draft.paths(folder):
            with contextlib.suppress(Refused):
                lines = enumerate(lines_of(self.draft.text(path)), 1)
                found += [
                    f"{path}:{number}: {one_line(line, 200)}" for number, line in lines if text.lower() in line.lower()
                ]
        return _first(found)

    def read_archive(self, generation: int | None = None) -> str:
        """List the variants that this search has tried. Given a generation, show its change, results and traces."""
        if generation is None:
            entries = self._lab.entries()
            return _first([f"{entry.generation}: {entry.summary} ({entry.reason or entry.stage})" for entry in entries])
        past = self._lab.past(generation)
        return f"{shortened(past.diff, RESULT_CHARS // 3)}\n{self._told(past.results)}"

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace `old`, which must be in the file exactly once, with `new`."""
        self.draft.replace(path, old, new)
        return "Done."

    def write_file(self, path: str, text: str) -> str:
        """Add a file, or replace all of one."""
        self.draft.write(path, text)
        return "Done."

    def move_file(self, path: str, to: str) -> str:
        """Rename a file."""
        self.draft.move(path, to or path)
        return "Done."

    def delete_file(self, path: str) -> str:
        """Delete a file."""
        self.draft.move(path, "")
        return "Done."

    def run_tasks(self, ids: Sequence[str] = (), count: int = 3) -> str:
        """Run your draft on the learn tasks with these ids or, with none, on `count` of them, failures first."""
        if self.draft.variant != self._request.parent:
            self._request.check(self.draft.variant)
        results = self._lab.run(self.draft.variant, ids, max(1, count))
        return f"You have {self._lab.runs_left} task runs left.\n{self._told(results)}"

    def run_command(self, command: str) -> str:
        """Run a shell command at the project's root, with no network. Only its changes to your files are kept."""
        with self._context.box(self.draft.variant) as box:
            tools = box.exchange / "tools"
            for name, data in self._context.tools.items():
                clear_path(tools, name).write_bytes(data)
                (tools / name).chmod(0o755)
            try:
                done = box.run(["sh", "-c", command.replace("\0", "")], _COMMAND_SECONDS, {"TOOLS": str(tools)})
            except Unscored as error:
                if error.kind != "crash":
                    raise
                raise Refused(str(error)) from None
            self.draft.variant = self._context.read_back(box.workspace)
        return f"{done.output}\n[{'It ran out of time' if done.timed_out else f'Exit status {done.code}'}]"

    def _told(self, results: Sequence[ScoredExample]) -> str:
        """How many passed, and the worst of them in full."""
        worst = sorted(results, key=lambda example: example.outcome.score)[:_RESULTS_SHOWN]
        passed = sum(example.passed for example in results)
        return f"{passed} of {len(results)} learn tasks passed.\n{results_text(worst, self._request, with_ids=True)}"


def _first(lines: Sequence[str]) -> str:
    more = [f"[and {len(lines) - _LISTED} more]"] if len(lines) > _LISTED else []
    return "\n".join([*lines[:_LISTED], *more])
