"""What the two surfaces share: a private project for each task, and proof that the candidate is what runs."""

from __future__ import annotations

import re
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from hyperagents.agents.claude_code import program
from hyperagents.agents.claude_code.launch import ClaudeRequest
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.builtin.claude.installing import install, plugin_arguments
from hyperagents.builtin.claude.subjects import Subject, subjects_in, subjects_of
from hyperagents.errors import FailureKind, InputError, Unscored
from hyperagents.evaluation.domain import Domain, Outputs, TrialContext
from hyperagents.formats.plugins import MANIFEST
from hyperagents.formats.tasks import attached, find_files
from hyperagents.models.agent_runs import run_claude_code
from hyperagents.models.catalog import speaks_messages
from hyperagents.spec.config import DomainConfig, ModelChoice
from hyperagents.spec.tasks import Task
from hyperagents.store.snapshot import Snapshot, clear_path
from hyperagents.system.git import Repo
from hyperagents.util.text import count


class ClaudeDomain(Domain[Outputs], ABC):
    """The base class of the domains that run Claude Code. Its `subjects` are what it runs.

    Its `helpers` are the other agents and skills among its targets, such as those that a command launches.
    """

    batch_size = 1  # each task has a workspace to itself, and each paid result is saved as it arrives
    new_mix_runs = 1.0

    def __init__(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> None:
        self.name = name
        self.config = config
        self.root = root
        self.subjects = subjects_of(name, config.builtin or "", view, root)
        others = (other for other in subjects_in(view, root) if other not in self.subjects)
        self.helpers = [other for other in others if other.role != "instructions"]
        self._lock = threading.Lock()
        self._rehearsed: set[tuple[object, ...]] = set()

    @abstractmethod
    def problem(self, task: Task) -> str | None:
        """Why the task could not be scored."""

    @abstractmethod
    def rehearse(self, context: TrialContext) -> None:
        """Raise `Unscored` unless Claude Code would send the candidate, to the model and at the effort asked for."""

    def warnings(self) -> list[str]:
        plugin = self.subjects[0].plugin
        folders = (
            Path(name).parents[1].as_posix() for name in Repo(self.root).files() if f"/{name}".endswith(f"/{MANIFEST}")
        )
        others = [folder for folder in folders if folder != plugin.folder] if plugin else []
        if not (plugin and others):
            return []
        return [
            f"Only the plugin {plugin.name} is loaded, and not the {count(len(others), 'other')} in this repository."
        ]

    def telling_names(self) -> list[str]:
        return [subject.name for subject in self.subjects if subject.role != "instructions"]

    def agent_files(self) -> list[str]:
        return [each.definition.path for each in self.subjects if each.is_agent or each.definition.model_id]

    def validate(self, tasks: Sequence[Task]) -> None:
        program.require()
        for task in tasks:
            found = find_files(attached(task.data).values(), self.config, self.root)
            missing = [name for name, path in found.items() if not path]
            why = f"its file {missing[0]} does not exist" if missing else self.problem(task)
            if why or not str(task.data.get("input") or "").strip():
                files = ", ".join(self.config.task_files.values())
                why = why or 'it has no "input"'
                raise InputError(f'{files}: task "{task.id}" cannot be scored: {why}')

    def set_up(self, context: TrialContext) -> None:
        """Install the subjects in the workspace, and rehearse once for each model, effort and dispatch."""
        choice = context.choice
        settings = {"model": choice.model, "effort": choice.effort} if self.subjects[0].is_agent else {}
        folder = context.workspace.folder
        install(self.subjects, self.helpers, folder, {key: value for key, value in settings.items() if value})
        key = (choice.model, choice.effort, context.dispatch)
        with self._lock:
            if key not in self._rehearsed:
                self.rehearse(context)
                self._rehearsed.add(key)

    def attach(self, context: TrialContext, task: Task) -> dict[str, Path]:
        """Copy the task's files into the workspace. Returns the original of each, by its path there."""
        placed = {}
        task_files = [(self.root / name).resolve() for name in self.config.task_files.values()]
        names = attached(task.data)
        sources = find_files(names.values(), self.config, self.root)
        for written, name in names.items():
            source = sources[name]
            assert source
            path = PurePosixPath(written)
            place = path.name if path.is_absolute() or ".." in path.parts else path.as_posix()
            for file in filter(Path.is_file, source.rglob("*") if source.is_dir() else [source]):
                if file.resolve() not in task_files:
                    placed[(PurePosixPath(place) / file.relative_to(source)).as_posix()] = file
        for name, file in placed.items():
            shutil.copy2(file, clear_path(context.workspace.folder, name))
        return placed

    def prompt(self, task: Task, placed: Sequence[str]) -> str:
        """The task's input, and a list of the files that were placed for it."""
        if not placed:
            return task.input
        return "\n".join([task.input, "", "Files:", *placed[:50]])

    def launch(self, context: TrialContext, prompt: str, **fields: Any) -> ClaudeRequest:
        """The request that starts Claude Code in the workspace, on the trial's model and within its limits."""
        config = self.config
        choice = context.choice
        launch = ClaudeRequest(
            prompt,
            context.workspace.folder,
            choice.model or "",
            config.eval_timeout,
            config.max_tokens,
            choice.effort,
            **fields,
        )
        arguments = [*launch.arguments, *plugin_arguments(launch.folder)]
        if choice.by_login and config.max_task_cost_usd:
            arguments += ["--max-budget-usd", str(config.max_task_cost_usd)]
        return replace(launch, arguments=arguments)

    def run(self, context: TrialContext, launch: ClaudeRequest, other_models: Sequence[str] = ()) -> Transcript:
        """Run Claude Code at the trial's cost, and check that it loaded the subjects.

        Claude Code sets each request's effort, since a parent's and its subagent's may differ.
        """
        names = dict.fromkeys([launch.model, context.choice.model, *other_models])
        choices: list[ModelChoice] = [
            context.choice.model_copy(update={"model": name, "effort": None}) for name in names
        ]
        if not speaks_messages(context.choice):  # there, an effort that Claude Code sets is dropped
            choices[-1] = context.choice
        meters = [context.hire(choice, launch.timeout) for choice in choices]
        transcript = run_claude_code(launch, context.processes, *meters)
        self.require_loaded(transcript, "crash")
        return transcript

    def require_loaded(self, transcript: Transcript, otherwise: FailureKind) -> None:
        """Raise `Unscored`, of the kind `otherwise`, unless Claude Code loaded every subject."""
        for subject in (*self.subjects, *self.helpers):
            loaded = transcript.loaded("agents" if subject.is_agent else "slash_commands")
            if subject.role != "instructions" and subject.called not in loaded:
                raise Unscored(otherwise, _not_loaded(subject))

    def require_sent(self, context: TrialContext, requests: Sequence[dict[str, Any]], what: str) -> None:
        """Raise `Unscored` unless there is a request, and the first has the trial's model and effort."""
        if not requests:
            raise Unscored("contract", f"Claude Code does not send {what} to the model, so no edit to it could matter")
        choice = context.choice
        sent = requests[0]
        effort = (sent.get("output_config") or {}).get("effort")
        if sent["model"] != choice.model or (choice.effort and effort != choice.effort):
            ran = f"{sent['model']} at {effort or 'no set'} effort"
            wanted = f"{choice.model} at {choice.effort} effort" if choice.effort else choice.model
            raise Unscored("contract", f"Claude Code would run {ran}, and not {wanted}")


def telling_words(text: str) -> str:
    """The longest stretch that reaches the model as it is written."""
    plain = re.sub(r"<!--.*?-->|!`[^`]*`|\$\{?\w+\}?|\\n", "\n", text, flags=re.DOTALL)
    return max((words.strip() for words in re.findall(r"\w+(?: \w+)*", plain)), key=len, default="")


def _not_loaded(subject: Subject) -> str:
    return f"Claude Code did not load {subject.name}. `hyperagents inspect {subject.definition.path}` may show why"
