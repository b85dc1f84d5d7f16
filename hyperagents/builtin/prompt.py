"""The `prompt` domain: the target is the system prompt, each task's input is the user's turn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from hyperagents.builtin.grading import checks_of, graded, why_ungradable
from hyperagents.builtin.scoring import SCORERS, problem
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import BuiltInKind
from hyperagents.evaluation.registry import traits_of
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats.front_matter import body_start
from hyperagents.judging.grader import Answer
from hyperagents.judging.rubric import extended
from hyperagents.models.messages import Body, answer_of, cached_system
from hyperagents.models.meter import MORE_ROOM, ended_in_thinking
from hyperagents.models.names import thinks
from hyperagents.spec.config import DEFAULT_MAX_TOKENS, INPUT, DomainConfig
from hyperagents.spec.scores import Outcome
from hyperagents.spec.targets import covers, key_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot

_ENDINGS: dict[object, str] = {"max_tokens": "cut off", "refusal": "refused"}


class PromptDomain(Domain[list[Body]]):
    """Sends each task to the model under the variant's prompt, and scores the reply."""

    batch_size = 1  # each call is a job, so each paid result is saved as it arrives
    new_mix_runs = 3.0  # a lost prompt cache

    def __init__(self, name: str, config: DomainConfig) -> None:
        self._config = config
        self._rubric = extended([], config.rubric, name) if config.rubric else []

    def validate(self, tasks: Sequence[Task]) -> None:
        files = ", ".join(self._config.task_files.values())
        for task in tasks:
            if self._is_graded(task):
                why = why_ungradable(task, self._config, has_rubric=bool(self._rubric))
            else:
                why = problem(self._scoring(task), task.data.get("expected"), task.data.get("tolerance", 0))
            if task.data.get("input") is None or not str(task.data["input"]).strip():
                why = 'it has no "input"'
            if why:
                raise InputError(f'{files}: task "{task.id}" cannot be scored: {why}')

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> list[Body]:
        assert context.meter
        system = _system_prompt(context.workspace)
        request: Body = {"max_tokens": self._config.max_tokens}
        if self._config.max_tokens == DEFAULT_MAX_TOKENS and thinks(context.choice):
            request["max_tokens"] = MORE_ROOM[0]
        if system.strip():
            request["system"] = cached_system(system)
        replies = []
        for number, task in enumerate(tasks):
            messages = [{"role": "user", "content": self._config.input_template.replace(INPUT, task.input)}]
            replies.append(context.memo.once(number, partial(context.meter.complete, request | {"messages": messages})))
        return replies

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: list[Body]) -> dict[str, Outcome]:
        outcomes = {}
        for task, reply in zip(tasks, outputs, strict=True):
            if ended_in_thinking(reply):
                raise Unscored("declined", 'the model spent all the "max_tokens" that it could be given on thinking')
            ending = _ENDINGS.get(reply.get("stop_reason"))
            if ending == "refused":  # whatever came before a refusal is no answer
                outcome = Outcome(score=0.0, feedback="The model refused.")
            else:
                outcome = self._scored(context, task, answer_of(reply))
            outcomes[task.key] = outcome.model_copy(update={"ending": ending})
        return outcomes

    def _scored(self, context: TrialContext, task: Task, answer: str) -> Outcome:
        if self._is_graded(task):
            return graded(context, Answer(task.input, answer), checks_of(task, self._config), self._rubric)
        score, feedback = SCORERS[self._scoring(task)](answer, task.data["expected"], task.data.get("tolerance", 0))
        return Outcome(score=score, output=answer, feedback=feedback)

    def given(self, context: TrialContext, tasks: Sequence[Task], texts: Sequence[str]) -> list[Body]:
        return [{"content": text} for text in texts]

    def _is_graded(self, task: Task) -> bool:
        """Whether the task is graded by checks or judges, and not by one of the plain scorers."""
        return (
            traits_of(self._config).has_judges
            or self._scoring(task) == "judge"
            or bool(task.data.get("assertions") or task.data.get("outcome"))
        )

    def _scoring(self, task: Task) -> str:
        return str(task.data.get("scoring", self._config.scoring or "exact"))


def _system_prompt(workspace: Workspace) -> str:
    """The texts of the targets, in their order, without front matter."""
    bodies = []
    for target in workspace.targets:
        for part, text in workspace.variant.texts.items():
            if covers(target, part):
                body = text if key_of(part) else text[body_start(text) :]
                bodies.append(body.lstrip("\ufeff"))
    return "\n\n".join(bodies)


class PromptKind(BuiltInKind):
    """The `prompt` kind."""

    keys = frozenset({"rubric"})

    def traits(self, config: DomainConfig) -> DomainTraits:
        has_judges = config.scoring == "judge" or bool(config.rubric)
        return DomainTraits(uses_model=True, has_judges=has_judges, takes_drafted_tasks=True)

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> PromptDomain:
        return PromptDomain(name, config)
