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
    answer: Answer
    turn: Transcript


class ExecutionDomain(ClaudeDomain[Done]):
    def needs_sandbox(self) -> bool:
        return any(tool.startswith("Bash") for subject in self.subjects for tool in self._granted(subject))

    def warnings(self) -> list[str]:
        found = []
        for subject in self.subjects:
            own = subject.definition
            usual = (*READING, *WRITING, "*")
            if withheld := [tool for tool in own.tools or [] if tool.partition("(")[0] not in usual]:
                found.append(
                    f"{subject.name} is tested without {', '.join(withheld)}, so it may not do as it usually does."
                )
            if (
                own.kind == "skill"
                and (self.root / own.path).with_name("scripts").is_dir()
                and not self.needs_sandbox()
            ):
                found.append(
                    f'{subject.name} has scripts, and is tested read-only. "tools": ["Bash"] lets it run them.'
                )
        return found

    @cached_property
    def rubric(self) -> rubric.Rubric:
        usual = rubric.AGENT if self.subjects[0].is_agent else rubric.SKILL
        return rubric.extended(usual, self.config.rubric, self.name) if self.config.judged else []

    def validate(self, tasks: Sequence[Task]) -> None:
        for own in (subject.definition for subject in self.subjects if subject.is_agent):
            has = {tool.partition("(")[0] for tool in (own.tools if own.tools is not None else ["*"])}
            more = [tool for tool in self.config.tools or [] if tool.partition("(")[0] not in has]
            if more and "*" not in has:
                raise InputError(
                    f'the domain {self.name} grants {more[0]}, but an agent has only the "tools" of {own.path}'
                )
        super().validate(tasks)

    def problem(self, task: Task) -> str | None:
        if (len(self.subjects) > 1 or task.data.get("agent")) and not self._named(task):
            return f'its "agent" or "skill" must name a target: {", ".join(own.name for own in self.subjects)}'
        return why_ungradable(task, self.config, bool(self.rubric))

    def rehearse(self, context: TrialContext) -> None:
        for subject in self.subjects:
            dispatch = self._dispatch(context, subject)
            launch = self._launch(context, subject, "Hello")
            who = EXPLORE if dispatch == "explore" else subject.name
            given = {"description": "A test", "prompt": "Hello", "subagent_type": who}
            calls = [("Agent", given | ({"model": _LIGHT} if dispatch == "explore" else {}))]
            calls *= dispatch in ("delegated", "explore")
            shell = "Bash" in launch.tools and dispatch != "explore"
            calls += [("Bash", {"command": f"printenv {INSIDE}"})] * shell
            tried = replace(launch, allowed=[*launch.allowed, *["Bash(printenv:*)"] * shell])
            turn, stand_in = rehearse(tried, context.processes, calls)
            self.require_loaded(turn, "contract")
            if not stand_in.requests:
                raise Unscored(
                    "contract", f'{subject.name} stopped on loading. If it runs a command, add Bash to "tools"'
                )
            words = telling_words(subject.in_folder(context.workspace.folder).body)
            after_parent = stand_in.requests[dispatch in ("delegated", "explore") :]
            sent = after_parent if dispatch in ("inline", "explore") else carrying(after_parent, words)
            self.require_sent(context, sent, f"the body of {subject.name}")
            confined = "gave: 1" in turn.trace(dispatch == "delegated")
            if shell and context.workspace.sandbox.enabled and not confined:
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
        folder = context.workspace.folder
        tree = context.workspace.tree
        dispatch = self._dispatch(context, subject)
        assert tree
        before = changes.stamps(folder)
        delegated = dispatch in ("delegated", "explore")
        turn = self.run(context, self._launch(context, subject, prompt))
        report = (
            _report_of(turn, EXPLORE if dispatch == "explore" else subject.name, context.choice)
            if delegated
            else turn.text
        )
        report, trace = (text.replace(f"{folder}/", "") for text in (report, turn.trace(delegated)))
        patch = changes.patch_since(folder, before, lambda name: placed.get(name, tree / name))
        return turn.events, report, trace, patch, invented(report, prompt + trace, [folder, tree])

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: Done) -> dict[str, Outcome]:
        (task,) = tasks
        answer = outputs.answer
        turn = outputs.turn
        cost = outputs.turn.cost
        tokens = cost.input_tokens + cost.output_tokens
        milliseconds = turn.result.get("duration_ms") or 0
        timing = {"total_tokens": tokens, "parent_tokens": turn.parent_tokens, "duration_ms": milliseconds}
        context.folder.mkdir(parents=True, exist_ok=True)
        (context.folder / "timing.json").write_bytes(dump_json(timing))
        (context.folder / "trace.jsonl").write_text("".join(json.dumps(event) + "\n" for event in turn.events))
        for name, text in {"report.md": answer.report, "changes.patch": answer.patch}.items():
            if text:
                (context.folder / name).write_bytes(text.encode("utf-8", "replace"))
        if why := turn.unfinished:
            ending: Literal["refused"] | None = "refused" if turn.refused else None
            outcome = Outcome(score=0.0, output=answer.output, feedback=why, trace=answer.trace, ending=ending)
        else:
            outcome = graded(context, answer, checks_of(task, self.config), self.rubric)
        measures = {"tokens": tokens, "parent tokens": turn.parent_tokens, "seconds": milliseconds / 1000}
        update = {"measures": outcome.measures | measures, "seconds": measures["seconds"]}
        return {task.key: outcome.model_copy(update=update)}

    def _named(self, task: Task) -> Subject | None:
        name = task.data.get("agent") or task.data.get("skill")
        return next((own for own in self.subjects if name and name in (own.name, own.definition.name)), None)

    def _dispatch(self, context: TrialContext, subject: Subject) -> Dispatch:
        """Claude Code preloads an agent's `skills` only when a parent delegates to it."""
        return context.dispatch or (
            "delegated" if subject.is_agent and subject.definition.listed("skills") else "direct"
        )

    def _granted(self, subject: Subject) -> list[str]:
        """The tools that can change something, as they are written, such as `Bash(git log:*)`."""
        own = subject.definition
        given = own.tools if self.config.tools is None else self.config.tools
        every = "*" in given if given is not None else subject.is_agent
        tools = WRITING if every else [tool for tool in given or [] if tool.partition("(")[0] in WRITING]
        return [tool for tool in tools if tool not in (own.listed("disallowedTools") or [])]

    def _launch(self, context: TrialContext, subject: Subject, prompt: str) -> ClaudeRequest:
        granted = self._granted(subject)
        dispatch = self._dispatch(context, subject)
        tools = [*READING, *dict.fromkeys(tool.partition("(")[0] for tool in granted)]
        own = subject.definition.value("maxTurns") or ""
        limits = [self.config.max_turns, int(own) if own.isdecimal() and dispatch == "direct" else None]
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
        order = _DELEGATE.format(
            *((EXPLORE, f"set its model to {_LIGHT}") if dispatch == "explore" else (subject.name, "no model"))
        )
        return replace(
            launch,
            model=self.config.parent_model or launch.model,
            effort=None,
            tools=[*tools, "Agent"],
            arguments=[*launch.arguments, "--append-system-prompt", order],
            variables=variables
            | ({"ANTHROPIC_DEFAULT_HAIKU_MODEL": context.choice.model or ""} if dispatch == "explore" else {}),
        )


def _report_of(turn: Transcript, name: str, choice: ModelChoice) -> str:
    handed_back = (own for event in turn.of("user") if isinstance(own := event.get("tool_use_result"), dict))
    is_changed = any(own.get("resolvedModel") not in (None, choice.model) for own in handed_back)
    if is_changed or any(call.get("effort") not in (None, choice.effort) for call in turn.calls("Agent", "Task")):
        raise Unscored("crash", f"the parent gave {name} another model or effort than it was told to")
    ours = {event.get("task_id") for event in turn.of("task_started") if event.get("subagent_type") == name}
    reports = [str(event.get("summary")) for event in turn.of("task_notification") if event.get("task_id") in ours]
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
