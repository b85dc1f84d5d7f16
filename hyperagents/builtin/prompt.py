"""The `prompt` domain: one request to a model for each task, made from the target and the task."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hyperagents.builtin import promptfoo_domain, reply_code, request_fields
from hyperagents.builtin.function import FunctionDomain
from hyperagents.builtin.prompt_request import RequestBuilder, image_files, shown_values
from hyperagents.builtin.task_scorer import TaskScorer
from hyperagents.builtin.task_values import unused_keys
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import BuiltInKind, TaskFiles
from hyperagents.formats.tasks import load, promptfoo_suite, tasks_in
from hyperagents.models.messages import Body, answer_of, ending_of, plain_calls
from hyperagents.models.meter import MORE_ROOM, ended_in_thinking
from hyperagents.models.names import thinks
from hyperagents.proposing import placeholders
from hyperagents.spec.config import DEFAULT_MAX_TOKENS, INPUT, DomainConfig, ModelChoice
from hyperagents.spec.scores import Outcome
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot


@dataclass(frozen=True)
class Answered:
    reply: Body
    trace: str = ""
    is_given: bool = False  # it is an earlier output, and not a model's reply


class PromptDomain(Domain[list[Answered]]):
    """Sends each task to the model under the variant's prompt, and scores the reply."""

    batch_size = 1  # each call is a job, so each paid result is saved as it arrives
    new_mix_runs = 3.0  # a lost prompt cache

    def __init__(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> None:
        self._name = name
        self._config = config
        self._root = root
        self._view = view
        self._builder = RequestBuilder(config, root, view)
        self._scorer = TaskScorer(name, config, root)
        self._warnings: list[str] = []

    def needs_sandbox(self) -> bool:
        return self._config.scoring == "code"

    def warnings(self) -> list[str]:
        """Those that `validate` found."""
        return [f"{self._name}: {warning}" for warning in self._warnings]

    def validate(self, tasks: Sequence[Task]) -> None:
        self._scorer.validate(tasks)
        used = {"tools", *(reply_code.TEST_KEYS if self.needs_sandbox() else ())}
        lacking = Counter[str]()
        unfilled: set[str] = set()
        for task in tasks:
            try:
                built = self._builder.build(self._view.baseline, task, self._config.max_tokens)
            except ValueError as error:
                raise InputError(f'{self._name}: there can be no request for task "{task.id}": {error}') from None
            used |= built.used
            lacking.update(set(built.lacking))
            unfilled.update(built.unfilled)
        self._warnings = [self._about_lacking(name, count, len(tasks)) for name, count in lacking.items()]
        if names := sorted({name for text in unfilled for name in placeholders.named(text)}):
            self._warnings.append(
                f"no task has a value for the placeholders {', '.join(names[:8])}, so they are sent unfilled. Give the "
                'tasks such keys, or the domain "vars". If they are only text, set "template": "none".'
            )
        if unused := unused_keys(tasks, self._config, used):
            self._warnings.append(
                f"the model is not sent the tasks' {', '.join(map(json.dumps, unused[:8]))}. If that is part of the "
                'question, give it a placeholder in the prompt or in "input_template".'
            )
        if suite := promptfoo_domain.suite_of(self._config, self._root):
            self._warnings += promptfoo_domain.differences(suite, self._config, self._root)

    def _about_lacking(self, name: str, count: int, tasks: int) -> str:
        """The warning for a placeholder that some tasks cannot fill. Raises `InputError` if none can."""
        if count == tasks and self._config.template != "promptfoo":
            raise InputError(
                f'{self._name}: no task has a value for the placeholder "{name}". Give the tasks that key, or give the '
                f'domain "vars": {{"{name}": VALUE}}. To send the prompt unfilled, set "template": "none"'
            )
        return f'{count} of {tasks} tasks have no value for the placeholder "{name}".'

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> list[Answered]:
        assert context.meter
        max_tokens = self._config.max_tokens
        if max_tokens == DEFAULT_MAX_TOKENS and thinks(context.choice):
            max_tokens = MORE_ROOM[0]
        answers = []
        for number, task in enumerate(tasks):
            try:
                built = self._builder.build(context.workspace.variant, task, max_tokens)
            except (ValueError, InputError) as error:
                raise Unscored("crash", f'there can be no request for task "{task.id}": {error}') from None
            reply = context.memo.once(number, partial(context.meter.complete, built.request))
            answers.append(Answered(reply, shown_values(task, built, self._config)))
        return answers

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: list[Answered]) -> dict[str, Outcome]:
        outcomes = {}
        for task, answered in zip(tasks, outputs, strict=True):
            if ended_in_thinking(answered.reply):
                raise Unscored("declined", 'the model spent all the "max_tokens" that it could be given on thinking')
            ending = ending_of(answered.reply)
            if ending == "refused":  # whatever came before a refusal is no answer
                outcome = Outcome(score=0.0, feedback="The model refused.")
            else:
                outcome = self._scored(context, task, answered)
            outcomes[task.key] = outcome.model_copy(update={"ending": ending, "trace": answered.trace})
        return outcomes

    def _scored(self, context: TrialContext, task: Task, answered: Answered) -> Outcome:
        """The output is the reply's calls if it has any. A call that is only written out in its text is none."""
        text = answer_of(answered.reply)
        calls = plain_calls(answered.reply)
        if calls and self._config.template == "promptfoo":
            calls = [
                {"type": "function", "function": call | {"arguments": json.dumps(call["arguments"])}} for call in calls
            ]
        if calls:
            return self._scorer.score(context, task, json.dumps(calls, ensure_ascii=False))
        if self._scorer.scoring(task) == "tool" and not answered.is_given:
            return self._scorer.score(context, task, "[]").model_copy(update={"output": f"No call: {text}"})
        return self._scorer.score(context, task, text)

    def given(self, context: TrialContext, tasks: Sequence[Task], texts: Sequence[str]) -> list[Answered]:
        return [
            Answered({"content": re.sub(r"\ANo call: .*", "[]", text, flags=re.DOTALL)}, is_given=True)
            for text in texts
        ]


class PromptKind(BuiltInKind):
    """The `prompt` kind. With "run", the user's own function makes the call."""

    keys = frozenset({"rubric", "extract", "run", "template", "role", "vars", "request", "isolate"})

    def runs_target(self, config: DomainConfig) -> bool:
        return bool(config.run)

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(
            uses_model=not config.run or bool(config.model),
            picks_models=bool(config.run and not config.model),
            has_judges=config.scoring == "judge" or bool(config.rubric),
            runs_scripts=bool(config.run or config.scoring_function),
            takes_drafted_tasks=True,
        )

    def check(self, config: DomainConfig) -> None:
        super().check(config)
        if config.run and (config.request or config.role or config.template or config.input_template != INPUT):
            raise ValueError('with "run", your function makes the request, so nothing here may shape one')
        if ours := config.request.keys() & {"model", "messages", "system", "stream"}:
            raise ValueError(f'"request" cannot have "{min(ours)}": the domain and its target give that')

    def resolve(self, name: str, config: DomainConfig, root: Path, shared: ModelChoice) -> DomainConfig:
        """A function runs in a checkout. A promptfoo config brings its model, its settings and its templates."""
        if config.run:
            return super().resolve(name, config.model_copy(update={"workspace": "checkout"}), root, shared)
        suite = promptfoo_domain.suite_of(config, root)
        if suite and not shared.model:
            shared = shared.model_copy(update={"model": suite.model})
        config = super().resolve(name, config, root, shared)
        return promptfoo_domain.with_settings(suite, config, root) if suite else config

    def read_tasks(self, config: DomainConfig, root: Path) -> TaskFiles:
        files: TaskFiles = {}
        for split, file in config.task_files.items():
            if suite := promptfoo_suite(root / file, file):
                files[split] = file, promptfoo_domain.tasks_of(suite, config, root)
            else:
                data = load(root / file, file, None, config.field_map)
                files[split] = file, tasks_in(data, file, config.field_map, needs_answers=not config.rubric)
        return files

    def input_files(self, config: DomainConfig, root: Path, tasks: Iterable[Task]) -> list[str]:
        files = [file_of(reference) for reference in request_fields.references(config.request)]
        files += [os.path.relpath(path, root) for path in image_files(list(tasks), config, root).values()]
        return [*files, config.scoring_module] if config.scoring_module.endswith(".py") else files

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> Domain[Any]:
        return FunctionDomain(name, config, root) if config.run else PromptDomain(name, config, root, view)
