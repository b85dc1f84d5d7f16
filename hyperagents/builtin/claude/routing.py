"""Routing: among its real siblings, is an agent or a skill given the right tasks, and only those?"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from hyperagents.agents.claude_code.launch import READING, ClaudeRequest
from hyperagents.agents.claude_code.transcript import Transcript
from hyperagents.builtin.claude.base import ClaudeDomain, telling_words
from hyperagents.builtin.claude.dry_run import carrying, rehearse
from hyperagents.builtin.claude.subjects import Subject, roster
from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import TrialContext
from hyperagents.formats.definitions import Definition
from hyperagents.judging import rubric
from hyperagents.judging.criteria import assess
from hyperagents.spec.scores import STOLEN, Outcome
from hyperagents.spec.tasks import Task

TURNS = 6
BRIEF_WORDS = 60
CONTROL_TRIES = 2
NOBODY = "(nobody)"
OTHER = "(not this one)"
_SCOUTS = ("Explore", "Plan")  # a parent may send these ahead, before it chooses who does the work
_DENY = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "Noted."}
_STOP = shlex.quote(json.dumps({"continue": False, "hookSpecificOutput": _DENY}))


@dataclass(frozen=True)
class Routed:
    """Who was given a task, and the trace of how."""

    takers: list[str]
    trace: str


def takers_in(transcript: Transcript, *, agents: bool) -> list[str]:
    """The agents, or else the skills, that the parent gave the task to, in order."""
    if agents:
        names = [call.get("subagent_type") or "general-purpose" for call in transcript.calls("Agent", "Task")]
        return list(dict.fromkeys(name for name in names if name not in _SCOUTS))
    return list(dict.fromkeys(str(call.get("skill")).removeprefix("/") for call in transcript.calls("Skill")))


class RoutingDomain(ClaudeDomain[Routed]):
    """Gives each task to Claude Code, and scores which agent or skill it chooses."""

    def problem(self, task: Task) -> str | None:
        if not isinstance(task.data.get("should_trigger", False), bool):
            return 'its "should_trigger" must be true or false. A name goes under "route"'
        route = task.data.get("route")
        if not isinstance(route, str | None):
            return 'its "route" must be a name, or null'
        if route and self.subjects[0].is_agent and self._short(route) not in self._agents:
            return f'its "route" must be one of {", ".join(self._agents)}'
        return None

    @cached_property
    def _agents(self) -> list[str]:
        """The names of all the agents that a task could be routed to."""
        beside = (self.root / self.subjects[0].definition.path).parent.glob("*.md")
        names = (
            Definition(path.name, path.read_bytes().decode("utf-8", "replace")).name
            for path in beside
            if path.is_file()
        )
        return sorted(
            {*roster(self.root), *filter(None, names), *(subject.name for subject in self.subjects), "general-purpose"}
        )

    def rehearse(self, context: TrialContext) -> None:
        transcript, stand_in = rehearse(self._launch(context, "Hello"), context.processes)
        self.require_loaded(transcript, "contract")
        for subject in self.subjects:
            definition = subject.in_folder(context.workspace.folder)
            listed = carrying(stand_in.requests, telling_words((definition.description or "")[:500]) or subject.name)
            self.require_sent(context, listed, f"the description of {subject.name}")

    def probe(self, context: TrialContext) -> None:
        """The positive control: if a request by name is not seen to trigger it, every rate would be 0."""
        self.set_up(context)
        subject = self.subjects[0]
        prompt = (
            f"Use the {subject.called} {'agent' if subject.is_agent else 'skill'} now, on a small task that suits it."
        )
        transcripts = (self.run(context, self._launch(context, prompt)) for _ in range(CONTROL_TRIES))
        if not any(subject.name in self._takers(transcript) for transcript in transcripts):
            raise Unscored("contract", f"the positive control failed: asked for by name, {subject.name} was not used")

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> Routed:
        (task,) = tasks
        self.set_up(context)
        transcript = self.run(context, self._launch(context, self.prompt(task, list(self.attach(context, task)))))
        return Routed(self._takers(transcript), transcript.trace())

    def _takers(self, transcript: Transcript) -> list[str]:
        return list(map(self._short, takers_in(transcript, agents=self.subjects[0].is_agent)))

    def _short(self, name: str) -> str:
        """A name without that of the subjects' own plugin."""
        plugin = self.subjects[0].plugin
        return name.removeprefix(f"{plugin.name}:") if plugin else name

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: Routed) -> dict[str, Outcome]:
        (task,) = tasks
        ours = {subject.name: subject for subject in self.subjects}
        owner = self._owner(task)
        takers = outputs.takers
        subject = ours.get(owner, self.subjects[0])
        if owner == OTHER:
            barred = {subject.name}
        elif subject.is_agent:
            barred = set(takers)
        else:
            barred = set(ours)
        wrong = [name for name in takers if name != owner and name in barred - {"general-purpose", "claude"}]
        missed = owner not in (*takers, NOBODY, OTHER) and (subject.is_agent or owner in ours)
        verdicts = {rubric.INVOKED: float(not missed), rubric.NOT_INVOKED: float(not wrong)}
        feedback = []
        if missed:
            feedback.append(f"It should have gone to {owner}.")
        feedback += [f"It should not have gone to {name}." for name in wrong]
        score = min(verdicts.values())
        if subject.is_agent:
            lines = rubric.ROUTING if context.judges else rubric.ROUTING[:2]  # the first two need no judge
            verdicts |= self._judged(context, subject, feedback)
            score = rubric.score(lines, verdicts)
        if owner not in (NOBODY, OTHER) and ours.keys() - {owner}:
            verdicts[STOLEN] = float(any(name in ours for name in wrong))
        outcome = Outcome(
            score=score,
            output=f"Given to: {', '.join(takers) or 'nobody'}",
            feedback=" ".join(feedback),
            trace=outputs.trace,
            measures=verdicts,
            route=(owner, _main_taker(owner, takers, wrong)),
        )
        return {task.key: outcome}

    def _owner(self, task: Task) -> str:
        """Who should be given the task: a name, `NOBODY` or `OTHER`."""
        if "route" not in task.data:
            return self.subjects[0].name if task.data["should_trigger"] else OTHER
        route: str | None = task.data["route"]
        if not route:
            return NOBODY
        called = {subject.definition.name: subject.name for subject in self.subjects}
        return called.get(route, self._short(route))

    def _judged(self, context: TrialContext, subject: Subject, feedback: list[str]) -> dict[str, float]:
        """The judges' verdicts on the subject's description. Their reasons for any fault are added to `feedback`.

        They judge afresh for each task: one judgement shared by all would pass for many in the verdict's test.
        """
        if not context.judges:
            return {}
        text = subject.in_folder(context.workspace.folder).description or ""
        criteria = [rubric.CLARITY]
        if len(text.split()) > BRIEF_WORDS:
            criteria.append(rubric.VERBOSITY)
        statements = {line.name: line.text or "" for line in rubric.ROUTING if line.name in criteria}
        panel = [assess(judge, {}, {"description": text}, statements, None) for judge in context.judges]
        faults = [name for name in criteria if panel[0][name].holds == (name == rubric.VERBOSITY)]
        feedback += [f"{name}: {panel[0][name].reason}" for name in faults]
        return {rubric.VERBOSITY: 0.0} | {name: fmean(opinion[name].holds for opinion in panel) for name in criteria}

    def _launch(self, context: TrialContext, prompt: str) -> ClaudeRequest:
        """The request that has Claude Code choose who does the task.

        A hook ends the run as soon as the choice is made, so that the work itself is not paid for.
        """
        if self.subjects[0].is_agent:
            tool = "Agent"
            test = _naming("subagent_type", _SCOUTS) + " ||"
        else:
            tool = "Skill"
            test = _naming("skill", [name for each in self.subjects for name in (each.name, each.called)]) + " &&"
        hook = {"matcher": tool, "hooks": [{"type": "command", "command": f"{test} echo {_STOP}; true"}]}
        arguments = ["--max-turns", str(TURNS)]
        return self.launch(
            context, prompt, tools=[*READING, tool], allowed=[tool], hooks={"PreToolUse": [hook]}, arguments=arguments
        )


def _main_taker(owner: str, takers: Sequence[str], wrong: Sequence[str]) -> str:
    """The one name to record as having taken the task. A wrong one goes before the right one."""
    if wrong:
        return wrong[0]
    if owner in takers:
        return owner
    return takers[0] if takers else NOBODY


def _naming(key: str, names: Sequence[str]) -> str:
    """A shell command that succeeds if the JSON on its stdin has one of these names under `key`."""
    choices = "|".join(re.sub(r"[^\w-]", ".", name) for name in names)
    return "grep -Eq " + shlex.quote(f'"{key}": ?"/?({choices})"')
