"""The `prompt` domain: the target is the system prompt, each task's input is the user's turn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from hyperagents.builtin.grading import checks_of, graded, why_ungradable
from hyperagents.builtin.scoring import SCORERS, problem
from hyperagents.config import INPUT, DomainConfig
from hyperagents.errors import InputError
from hyperagents.evaluation.domain import Bench, Domain
from hyperagents.formats.front_matter import body_start
from hyperagents.judging.grader import Answer
from hyperagents.judging.rubric import extended
from hyperagents.models.messages import Body, cached_system, text_of
from hyperagents.records import Outcome, Task
from hyperagents.targets import covers, key_of


class PromptDomain(Domain[list[Body]]):
    batch_size = 1  # each call is a job, so each paid result is saved as it arrives
    new_mix_runs = 3.0  # a lost prompt cache

    def __init__(self, name: str, config: DomainConfig) -> None:
        self._config, self._rubric = config, extended([], config.rubric, name) if config.rubric else []

    def validate(self, tasks: Sequence[Task]) -> None:
        files = ", ".join(self._config.task_files.values())
        for task in tasks:
            if self._is_graded(task):
                why = why_ungradable(task, self._config, bool(self._rubric))
            else:
                why = problem(self._scoring(task), task.data.get("expected"), task.data.get("tolerance", 0))
            if task.data.get("input") is None or not str(task.data["input"]).strip():
                why = 'it has no "input"'
            if why:
                raise InputError(f'{files}: task "{task.id}" cannot be scored: {why}')

    def produce(self, bench: Bench, tasks: Sequence[Task]) -> list[Body]:
        assert bench.meter
        texts = bench.workspace.variant.texts
        parts = [(part, texts[part]) for target in bench.workspace.targets for part in texts if covers(target, part)]
        system = "\n\n".join(text[0 if key_of(part) else body_start(text) :].lstrip("\ufeff") for part, text in parts)
        request: Body = {"max_tokens": self._config.max_tokens}
        if system.strip():
            request["system"] = cached_system(system)
        turns = [self._config.input_template.replace(INPUT, task.input) for task in tasks]
        requests = (request | {"messages": [{"role": "user", "content": turn}]} for turn in turns)
        return [bench.memo.once(n, partial(bench.meter.complete, own)) for n, own in enumerate(requests)]

    def score(self, bench: Bench, tasks: Sequence[Task], outputs: list[Body]) -> dict[str, Outcome]:
        outcomes = {}
        for task, reply in zip(tasks, outputs, strict=True):
            text = text_of(reply["content"])
            if self._is_graded(task):
                outcome = graded(bench, Answer(task.input, text), checks_of(task, self._config), self._rubric)
            else:
                score, feedback = SCORERS[self._scoring(task)](
                    text, task.data["expected"], task.data.get("tolerance", 0)
                )
                outcome = Outcome(score=score, output=text, feedback=feedback)
            cut = f" (it was cut off at {self._config.max_tokens} tokens)" * (reply.get("stop_reason") == "max_tokens")
            outcomes[task.key] = outcome.model_copy(update={"feedback": outcome.feedback and outcome.feedback + cut})
        return outcomes

    def given(self, bench: Bench, tasks: Sequence[Task], texts: Sequence[str]) -> list[Body]:
        return [{"content": text} for text in texts]

    def _is_graded(self, task: Task) -> bool:
        return (
            self._config.has_judges
            or self._scoring(task) == "judge"
            or bool(task.data.get("assertions") or task.data.get("outcome"))
        )

    def _scoring(self, task: Task) -> str:
        return str(task.data.get("scoring", self._config.scoring or "exact"))
