"""Execution: an agent, a skill or a plain session does a task in a private checkout, and is graded."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from hyperagents.agents.claude_code.launch import ClaudeRequest
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.builtin.claude import launching, made_files
from hyperagents.builtin.claude.base import ClaudeDomain, telling_words
from hyperagents.builtin.claude.dry_run import carrying, first_reads, rehearse, scope_of
from hyperagents.builtin.claude.installing import loaded_files
from hyperagents.builtin.claude.project_hooks import hooks_of
from hyperagents.builtin.claude.recording import Recorder
from hyperagents.builtin.claude.subjects import Subject, read_definition
from hyperagents.builtin.claude.tools import granted, tool_name, withheld
from hyperagents.builtin.grading import checks_of, graded, why_ungradable
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation import changes
from hyperagents.evaluation.coding import CodingTask
from hyperagents.evaluation.domain import TrialContext
from hyperagents.formats.definitions import ALIASES
from hyperagents.formats.files import dump_json
from hyperagents.judging import rubric
from hyperagents.judging.assertions import Assertion, invented
from hyperagents.judging.grader import Answer
from hyperagents.judging.work import Work
from hyperagents.models.catalog import is_anthropic_model
from hyperagents.spec.cells import Dispatch
from hyperagents.spec.coding import turns_of
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.system.sandbox import INSIDE

TURNS = 30
_RUBRICS = {"agent": rubric.AGENT, "skill": rubric.SKILL, "instructions": []}


@dataclass(frozen=True)
class Done:
    """A task that has been done, with all that could be told only from its workspace. It is JSON, for the memo."""

    asked: str
    events: list[dict[str, Any]]
    report: str
    trace: str
    patch: str
    invented: list[str]
    files: dict[str, str]  # those that it made, each with the path of its copy
    held: list[bool]  # for each of its checks, whether it is one on the work, and holds
    unverified: str  # why "verify" failed, if it did


class ExecutionDomain(ClaudeDomain[Done]):
    """Has the subject do each task, and grades its report and its changes."""

    def needs_sandbox(self) -> bool:
        has_shell = any(tool_name(tool) == "Bash" for each in self.subjects for tool in granted(each, self.config))
        return has_shell or bool(self.config.hooks)

    def warnings(self) -> list[str]:
        warnings = [*super().warnings(), *withheld(self.subjects, self.helpers, self.config, self.root)]
        for subject in self.subjects:
            if scope := scope_of(subject):
                warnings.append(f"{subject.name} is loaded only in tasks that read a file of {', '.join(scope)}.")
        if self.config.model and not is_anthropic_model(self.config):
            named = [each.name for each in (*self.subjects, *self.helpers) if each.definition.model_id]
            if named:
                warnings.append(f"{', '.join(named)}: {self.config.model} runs in place of the model that it names.")
        return warnings

    @cached_property
    def rubric(self) -> rubric.Rubric:
        usual = _RUBRICS[self.subjects[0].role]
        if not (self.config.judged and (usual or self.config.rubric)):
            return []
        return rubric.extended(usual, self.config.rubric, self.name)

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self.name, self.config, self.root, self.subjects[0].plugin)

    def validate(self, tasks: Sequence[Task]) -> None:
        agents = [subject.definition for subject in self.subjects if subject.is_agent]
        for agent in agents:
            declared = {"*"} if agent.tools is None else {tool_name(tool) for tool in agent.tools}
            extra = [tool for tool in self.config.tools or [] if tool_name(tool) not in declared]
            if extra and "*" not in declared:
                raise InputError(
                    f'the domain {self.name} grants {extra[0]}, but an agent has only the "tools" of {agent.path}'
                )
        self._recorder.check()
        super().validate(tasks)

    def problem(self, task: Task) -> str | None:
        is_chosen_by_us = self.subjects[0].role != "instructions" and not task.data.get("as_typed")
        if is_chosen_by_us and (len(self.subjects) > 1 or task.data.get("agent")) and not self._named(task):
            names = ", ".join(subject.name for subject in self.subjects)
            return f'its "agent" or "skill" must name a target: {names}'
        if turns_of(task.data) is None:
            return 'its "turns" must be a list of what the user says next'
        written = task.data.get("input")
        if isinstance(written, list) and any(isinstance(turn, dict) and "role" in turn for turn in written):
            return 'its "input" is a conversation. Give the first message, and the user\'s later ones as "turns"'
        if type(limit := task.data.get("max_turns", 1)) is not int or limit < 1:
            return 'its "max_turns" must be a whole number'
        try:
            CodingTask(task.data, self.config, self.root).check()
        except InputError as error:
            return str(error)
        return why_ungradable(task, self.config, has_rubric=bool(self.rubric))

    def secret_files(self, tasks: Sequence[Task]) -> list[Path]:
        return [path for task in tasks for path in CodingTask(task.data, self.config, self.root).secret_files]

    def rehearse(self, context: TrialContext) -> None:
        for subject in self.subjects:
            self._rehearse_subject(context, subject)

    def _rehearse_subject(self, context: TrialContext, subject: Subject) -> None:
        """Check in a dry run that the subject's text is sent, and that its commands run in the sandbox."""
        folder = context.workspace.folder
        dispatch = self._dispatch(context, subject)
        launch = replace(self._launch(context, subject, "Hello", {}), hooks={})
        has_parent = dispatch in ("delegated", "explore")
        has_shell = "Bash" in launch.tools and dispatch != "explore"
        calls = first_reads(subject, folder)
        if has_parent:
            handover = {"description": "A test", "prompt": "Hello", "subagent_type": subject.called}
            if dispatch == "explore":
                handover |= {"subagent_type": launching.EXPLORE, "model": launching.LIGHT}
            calls.append(("Agent", handover))
        if has_shell:
            calls.append(("Bash", {"command": f"printenv {INSIDE}"}))
            launch = replace(launch, allowed=[*launch.allowed, "Bash(printenv:*)"])
        transcript, stand_in = rehearse(launch, context.processes, calls)
        self.require_loaded(transcript, "contract")
        if not stand_in.requests:
            raise Unscored("contract", f'{subject.name} stopped on loading. If it runs a command, add Bash to "tools"')
        words = telling_words(subject.in_folder(folder).body)
        after_parent = stand_in.requests[1:] if has_parent else stand_in.requests
        sent = after_parent if dispatch in ("inline", "explore") else carrying(after_parent, words)
        if not sent and subject.role == "instructions":
            hint = f"If CLAUDE.md should import it, add the line @{subject.name} there"
            if scope := scope_of(subject):
                hint = f"It is for {', '.join(scope)}, where no committed file was found"
            raise Unscored("contract", f"Claude Code does not load {subject.name}. {hint}")
        self.require_sent(context, sent, f"the body of {subject.name}")
        confined = "gave: 1" in map(str.strip, transcript.trace(dispatch == "delegated").splitlines())
        if has_shell and context.workspace.sandbox.enabled and not confined:
            raise Unscored("contract", "this Claude Code does not run commands in our sandbox. Update it")

    def probe(self, context: TrialContext) -> None:
        self.set_up(context)
        self._recorder.probe(context.recordings)

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> Done:
        (task,) = tasks
        coding = CodingTask(task.data, self.config, self.root)
        context.workspace.revision = coding.setup.revision
        placed = self.attach(context, task)
        coding.begin(context.workspace, context.processes, has_files=bool(placed))
        self.set_up(context)
        # Work that an earlier attempt did is not done again. Its judges then see its changes only as a diff.
        done = context.memo.once("done", lambda: asdict(self._work(context, task, coding, placed)))
        context.workspace.hide_candidate()
        return Done(**done)

    def _work(self, context: TrialContext, task: Task, coding: CodingTask, placed: Mapping[str, Path]) -> Done:
        workspace = context.workspace
        folder = workspace.folder
        subject = self._named(task) or self.subjects[0]
        if coding.is_coding:
            workspace.keep_start()
        before = changes.stamps(folder)
        launch = self._launch(context, subject, self.prompt(task, list(placed)), task.data)
        with self._recorder.serving(launch, context.recordings, task.key) as recorded:
            transcript = self.run(context, recorded, self._other_models(context))
        dispatch = self._dispatch(context, subject)
        is_delegated = dispatch in ("delegated", "explore") and not self._is_as_typed(context, task.data)
        report = transcript.text
        if is_delegated:
            name = launching.EXPLORE if dispatch == "explore" else subject.called
            report = launching.report_of(transcript, name, context.choice)
        report = report.replace(f"{folder}/", "")
        trace = transcript.trace(is_delegated, launch.turns).replace(f"{folder}/", "")
        asked = "\n\nThe user then said: ".join([self.prompt(task, list(placed)), *launch.turns])
        changed = changes.changed_since(folder, before)
        created = [name for name in changed if name not in before]
        originals = {} if coding.is_coding else placed
        patch = changes.patch_since(folder, before, lambda name: originals.get(name, workspace.start / name))
        work = Work(folder, transcript.every_call, created, transcript.lines)
        held = [bool(check.on_work and check.on_work(work)) for check in checks_of(task, self.config)]
        files = made_files.keep(folder, sorted(changed, key=before.__contains__), context.folder / "files")
        made_up = invented(report, asked + trace, [folder, workspace.start])
        unverified = ""
        if coding.verify and not transcript.unfinished:
            unverified = coding.verified(workspace, context.processes).feedback.replace(f"{folder}/", "")
            if not (unverified or changed):
                context.warnings.append(f'{self.name}: the "verify" of task {task.id} passes with no file changed')
        return Done(asked, transcript.events, report, trace, patch, made_up, files, held, unverified)

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: Done) -> dict[str, Outcome]:
        (task,) = tasks
        transcript = Transcript(outputs.events)
        tokens = transcript.cost.input_tokens + transcript.cost.output_tokens
        timing = {
            "total_tokens": tokens,
            "parent_tokens": transcript.parent_tokens,
            "duration_ms": transcript.milliseconds,
        }
        context.folder.mkdir(parents=True, exist_ok=True)
        (context.folder / "timing.json").write_bytes(dump_json(timing))
        for name, text in {
            "trace.jsonl": transcript.lines,
            "report.md": outputs.report,
            "changes.patch": outputs.patch,
        }.items():
            if text:
                (context.folder / name).write_bytes(text.encode("utf-8", "replace"))
        outcome = self._graded(context, task, outputs, transcript)
        seconds = transcript.milliseconds / 1000
        measures = {"tokens": tokens, "parent tokens": transcript.parent_tokens, "seconds": seconds}
        runs_folder = context.folder.parent.parent.parent  # above the run's own, and its `evaluations`
        files = {name: os.path.relpath(path, runs_folder) for name, path in outputs.files.items()}
        update = {"measures": outcome.measures | measures, "seconds": seconds, "files": files}
        return {task.key: outcome.model_copy(update=update)}

    def _graded(self, context: TrialContext, task: Task, done: Done, transcript: Transcript) -> Outcome:
        """Work that is unfinished, or that fails its "verify", scores 0, and no judge is paid to read it."""
        media = made_files.media_in(done.files) if context.judges else {}
        answer = Answer(done.asked, done.report, done.trace, done.patch, context.workspace.folder, done.invented, media)
        if why := transcript.unfinished or done.unverified:
            ending: Literal["refused"] | None = "refused" if transcript.refused else None
            measures = {"correctness": 0.0} if done.unverified else {}
            return Outcome(
                score=0.0, output=answer.output, feedback=why, trace=answer.trace, ending=ending, measures=measures
            )
        checks = checks_of(task, self.config)
        if task.data.get("verify"):  # the tests have shown what is there
            answer = replace(answer, invented=())
        return graded(context, answer, list(map(_settled, checks, done.held)), self.rubric)

    def _named(self, task: Task) -> Subject | None:
        """The subject that the task names, if it names one."""
        name = task.data.get("agent") or task.data.get("skill")
        if not name:
            return None
        return next((each for each in self.subjects if name in (each.name, each.called, each.definition.name)), None)

    def _dispatch(self, context: TrialContext, subject: Subject) -> Dispatch:
        """How the subject gets its task. Claude Code preloads an agent's `skills` only when a parent delegates."""
        if context.dispatch:
            return context.dispatch
        return "delegated" if subject.is_agent and subject.definition.listed("skills") else "direct"

    def _is_as_typed(self, context: TrialContext, task: Mapping[str, Any]) -> bool:
        return bool(task.get("as_typed")) and context.dispatch not in ("inline", "explore")

    def _other_models(self, context: TrialContext) -> list[str]:
        """The models that the session's subagents, skills and tools may ask for. Other servers have only one."""
        if not is_anthropic_model(context.choice):
            return []
        named = (read_definition(path).model_id for path in loaded_files(context.workspace.folder))
        return [*ALIASES.values(), *filter(None, named)]

    def _launch(self, context: TrialContext, subject: Subject, prompt: str, task: Mapping[str, Any]) -> ClaudeRequest:
        """The request that has the subject do the task, with its tools and by its dispatch."""
        config = self.config
        workspace = context.workspace
        dispatch = self._dispatch(context, subject)
        in_file = subject.definition.value("maxTurns") or ""
        limits = [task.get("max_turns") or config.max_turns]
        if in_file.isdecimal() and dispatch == "direct":
            limits.append(int(in_file))
        launch = self.launch(
            context,
            prompt,
            arguments=["--max-turns", str(min(filter(None, limits), default=TURNS))],
            allowed=launching.reading_carried(config.carry, self.root, workspace.folder),
            denied=launching.unreadable(workspace, [self.root / name for name in config.carry]),
            hooks=hooks_of(self.root, subject.plugin, workspace.folder)[0] if config.hooks else {},
            turns=turns_of(task) or [],
        )
        launch = launching.with_tools(launch, granted(subject, config), workspace)
        if self._is_as_typed(context, task):
            return launching.as_typed(launch, subject, config.parent_model)
        return launching.dispatched(launch, subject, dispatch, config.parent_model)


def _settled(assertion: Assertion, holds: bool) -> Assertion:
    """The assertion with its result in place of its check, if it is one on the work."""
    return replace(assertion, check=lambda _: holds, on_work=None) if assertion.on_work else assertion
