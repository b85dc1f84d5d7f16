"""Execution: an agent, or Claude Code with a skill active, does a task in a private checkout, and is graded."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from hyperagents.agents.claude_code.launch import READING, ClaudeRequest
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.builtin.claude.base import ClaudeDomain, telling_words
from hyperagents.builtin.claude.dry_run import carrying, rehearse
from hyperagents.builtin.claude.subjects import Subject
from hyperagents.builtin.grading import checks_of, graded, why_ungradable
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation import changes
from hyperagents.evaluation.domain import TrialContext
from hyperagents.formats.files import dump_json
from hyperagents.judging import rubric
from hyperagents.judging.assertions import invented
from hyperagents.judging.grader import Answer
from hyperagents.spec.cells import Dispatch
from hyperagents.spec.config import ModelChoice
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.system.sandbox import INSIDE

WRITING = ("Edit", "Write", "Bash")
TURNS = 30
EXPLORE = "Explore"
_DELEGATE = (
    "Hand the user's task, word for word, to the {} agent, with the Agent tool. Set no effort, and {}. "
    "Do none of the work yourself. Then reply with one line."
)
_LIGHT = "haiku"  # Explore takes its parent's model unless the call names an alias, which we point at the cell's


@dataclass(frozen=True)
class Done:
    """A task that has been done: the answer to grade, and the transcript of the work."""

    answer: Answer
    transcript: Transcript


class ExecutionDomain(ClaudeDomain[Done]):
    """Has the agent or the skill do each task, and grades its report and its changes."""

    def needs_sandbox(self) -> bool:
        return any(tool.startswith("Bash") for subject in self.subjects for tool in self._granted(subject))

    def warnings(self) -> list[str]:
        warnings = []
        usual = (*READING, *WRITING, "*")
        for subject in self.subjects:
            definition = subject.definition
            if withheld := [tool for tool in definition.tools or [] if _tool_name(tool) not in usual]:
                warnings.append(
                    f"{subject.name} is tested without {', '.join(withheld)}, so it may not do as it usually does."
                )
            has_scripts = definition.kind == "skill" and (self.root / definition.path).with_name("scripts").is_dir()
            if has_scripts and not self.needs_sandbox():
                warnings.append(
                    f'{subject.name} has scripts, and is tested read-only. "tools": ["Bash"] lets it run them.'
                )
        return warnings

    @cached_property
    def rubric(self) -> rubric.Rubric:
        usual = rubric.AGENT if self.subjects[0].is_agent else rubric.SKILL
        return rubric.extended(usual, self.config.rubric, self.name) if self.config.judged else []

    def validate(self, tasks: Sequence[Task]) -> None:
        agents = [subject.definition for subject in self.subjects if subject.is_agent]
        for agent in agents:
            declared = {"*"} if agent.tools is None else {_tool_name(tool) for tool in agent.tools}
            extra = [tool for tool in self.config.tools or [] if _tool_name(tool) not in declared]
            if extra and "*" not in declared:
                raise InputError(
                    f'the domain {self.name} grants {extra[0]}, but an agent has only the "tools" of {agent.path}'
                )
        super().validate(tasks)

    def problem(self, task: Task) -> str | None:
        if (len(self.subjects) > 1 or task.data.get("agent")) and not self._named(task):
            names = ", ".join(subject.name for subject in self.subjects)
            return f'its "agent" or "skill" must name a target: {names}'
        return why_ungradable(task, self.config, has_rubric=bool(self.rubric))

    def rehearse(self, context: TrialContext) -> None:
        for subject in self.subjects:
            self._rehearse_subject(context, subject)

    def _rehearse_subject(self, context: TrialContext, subject: Subject) -> None:
        """Check in a dry run that the subject's body is sent, and that its commands run in the sandbox."""
        dispatch = self._dispatch(context, subject)
        launch = self._launch(context, subject, "Hello")
        has_parent = dispatch in ("delegated", "explore")
        has_shell = "Bash" in launch.tools and dispatch != "explore"
        calls = []
        if has_parent:
            handover = {"description": "A test", "prompt": "Hello", "subagent_type": subject.name}
            if dispatch == "explore":
                handover |= {"subagent_type": EXPLORE, "model": _LIGHT}
            calls.append(("Agent", handover))
        if has_shell:
            calls.append(("Bash", {"command": f"printenv {INSIDE}"}))
            launch = replace(launch, allowed=[*launch.allowed, "Bash(printenv:*)"])
        transcript, stand_in = rehearse(launch, context.processes, calls)
        self.require_loaded(transcript, "contract")
        if not stand_in.requests:
            raise Unscored("contract", f'{subject.name} stopped on loading. If it runs a command, add Bash to "tools"')
        words = telling_words(subject.in_folder(context.workspace.folder).body)
        after_parent = stand_in.requests[1:] if has_parent else stand_in.requests
        sent = after_parent if dispatch in ("inline", "explore") else carrying(after_parent, words)
        self.require_sent(context, sent, f"the body of {subject.name}")
        confined = "gave: 1" in transcript.trace(dispatch == "delegated")
        if has_shell and context.workspace.sandbox.enabled and not confined:
            raise Unscored("contract", "this Claude Code does not run commands in our sandbox. Update it")

    def probe(self, context: TrialContext) -> None:
        self.set_up(context)

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> Done:
        (task,) = tasks
        workspace = context.workspace
        subject = self._named(task) or self.subjects[0]
        self.set_up(context)
        placed = self.attach(context, task)
        prompt = self.prompt(task, list(placed))
        # Work that an earlier attempt did is not done again. Its judges then see its changes only as a diff.
        events, report, trace, patch, made_up = context.memo.once(
            "answer", lambda: self._work(context, subject, prompt, placed)
        )
        workspace.hide_candidate()
        return Done(Answer(prompt, report, trace, patch, workspace.folder, made_up), Transcript(events))

    def _work(
        self, context: TrialContext, subject: Subject, prompt: str, placed: Mapping[str, Path]
    ) -> tuple[object, ...]:
        """Do the task. Returns its events, report, trace and patch, and what the report made up, for the memo."""
        folder = context.workspace.folder
        tree = context.workspace.tree
        dispatch = self._dispatch(context, subject)
        assert tree
        before = changes.stamps(folder)
        delegated = dispatch in ("delegated", "explore")
        transcript = self.run(context, self._launch(context, subject, prompt))
        if delegated:
            report = _report_of(transcript, EXPLORE if dispatch == "explore" else subject.name, context.choice)
        else:
            report = transcript.text
        report = report.replace(f"{folder}/", "")
        trace = transcript.trace(delegated).replace(f"{folder}/", "")
        patch = changes.patch_since(folder, before, lambda name: placed.get(name, tree / name))
        return transcript.events, report, trace, patch, invented(report, prompt + trace, [folder, tree])

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: Done) -> dict[str, Outcome]:
        (task,) = tasks
        answer = outputs.answer
        transcript = outputs.transcript
        cost = transcript.cost
        tokens = cost.input_tokens + cost.output_tokens
        milliseconds = transcript.result.get("duration_ms") or 0
        timing = {"total_tokens": tokens, "parent_tokens": transcript.parent_tokens, "duration_ms": milliseconds}
        context.folder.mkdir(parents=True, exist_ok=True)
        (context.folder / "timing.json").write_bytes(dump_json(timing))
        (context.folder / "trace.jsonl").write_text("".join(json.dumps(event) + "\n" for event in transcript.events))
        for name, text in {"report.md": answer.report, "changes.patch": answer.patch}.items():
            if text:
                (context.folder / name).write_bytes(text.encode("utf-8", "replace"))
        if why := transcript.unfinished:
            ending: Literal["refused"] | None = "refused" if transcript.refused else None
            outcome = Outcome(score=0.0, output=answer.output, feedback=why, trace=answer.trace, ending=ending)
        else:
            outcome = graded(context, answer, checks_of(task, self.config), self.rubric)
        measures = {"tokens": tokens, "parent tokens": transcript.parent_tokens, "seconds": milliseconds / 1000}
        update = {"measures": outcome.measures | measures, "seconds": measures["seconds"]}
        return {task.key: outcome.model_copy(update=update)}

    def _named(self, task: Task) -> Subject | None:
        """The subject that the task names, if it names one."""
        name = task.data.get("agent") or task.data.get("skill")
        if not name:
            return None
        return next((subject for subject in self.subjects if name in (subject.name, subject.definition.name)), None)

    def _dispatch(self, context: TrialContext, subject: Subject) -> Dispatch:
        """How the subject gets its task. Claude Code preloads an agent's `skills` only when a parent delegates."""
        if context.dispatch:
            return context.dispatch
        return "delegated" if subject.is_agent and subject.definition.listed("skills") else "direct"

    def _granted(self, subject: Subject) -> list[str]:
        """The tools that can change something, as they are written, such as `Bash(git log:*)`."""
        definition = subject.definition
        declared = definition.tools if self.config.tools is None else self.config.tools
        has_all = subject.is_agent if declared is None else "*" in declared
        tools = WRITING if has_all else [tool for tool in declared or [] if _tool_name(tool) in WRITING]
        disallowed = definition.listed("disallowedTools") or []
        return [tool for tool in tools if tool not in disallowed]

    def _launch(self, context: TrialContext, subject: Subject, prompt: str) -> ClaudeRequest:
        """The request that has the subject do the task, with its tools and by its dispatch."""
        granted = self._granted(subject)
        dispatch = self._dispatch(context, subject)
        tools = [*READING, *dict.fromkeys(map(_tool_name, granted))]
        max_turns = subject.definition.value("maxTurns") or ""
        limits = [self.config.max_turns, int(max_turns) if max_turns.isdecimal() and dispatch == "direct" else None]
        arguments = ["--max-turns", str(min(filter(None, limits), default=TURNS))]
        variables = {"CLAUDE_CODE_SHELL_PREFIX": _shell(context)} if "Bash" in tools else {}
        allowed = [tool for tool in granted if tool.startswith("Bash")]
        launch = self.launch(context, prompt, tools=tools, allowed=allowed, arguments=arguments, variables=variables)
        if dispatch == "inline":
            return launch
        if not subject.is_agent:
            return replace(launch, prompt=f"/{subject.name} {prompt}", expands=True)
        if dispatch == "direct":
            return replace(launch, arguments=[*launch.arguments, "--agent", subject.name])
        if dispatch == "explore":
            order = _DELEGATE.format(EXPLORE, f"set its model to {_LIGHT}")
            variables = variables | {"ANTHROPIC_DEFAULT_HAIKU_MODEL": context.choice.model or ""}
        else:
            order = _DELEGATE.format(subject.name, "no model")
        return replace(
            launch,
            model=self.config.parent_model or launch.model,
            effort=None,
            tools=[*tools, "Agent"],
            arguments=[*launch.arguments, "--append-system-prompt", order],
            variables=variables,
        )


def _tool_name(grant: str) -> str:
    """The tool that a grant is for: `Bash` for `Bash(git log:*)`."""
    return grant.partition("(")[0]


def _report_of(transcript: Transcript, name: str, choice: ModelChoice) -> str:
    """The report that the named subagent handed back. Raises `Unscored` if the parent did not do as it was told."""
    results = [event.get("tool_use_result") for event in transcript.of("user")]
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


def _shell(context: TrialContext) -> str:
    """A program for Claude Code to pass each command to. The sandbox cannot see it, so no command can change it."""
    workspace = context.workspace
    # Each command ends by noting its folder in Claude Code's temporary one, which the sandbox hides.
    inner = 'mkdir -p "$1"; eval "$2"'
    script = workspace.scratch / "shell"
    script.write_text(
        f'#!/bin/sh\nexec {shlex.join([*workspace.confined({}), "bash", "-c", inner, "bash"])} "$TMPDIR" "$1"\n'
    )
    script.chmod(0o755)
    return str(script)
