"""The `prompt` domain: the target is the system prompt, each task's input is the user's turn."""

from __future__ import annotations

from collections.abc import Sequence

from hyperagents.builtin.scoring import SCORERS, problem
from hyperagents.config import INPUT, DomainConfig
from hyperagents.errors import InputError
from hyperagents.evaluation.domain import Bench
from hyperagents.formats.front_matter import body_start
from hyperagents.models.messages import Body, cached_system, text_of
from hyperagents.records import Outcome, Task
from hyperagents.targets import covers, key_of


class PromptDomain:
    batch_size = 1  # each call is a job, so each paid result is saved as it arrives
    new_mix_runs = 3.0  # a lost prompt cache

    def __init__(self, config: DomainConfig) -> None:
        self._config = config

    def validate(self, tasks: Sequence[Task]) -> None:
        files = ", ".join(self._config.task_files.values())
        for task in tasks:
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
        return [bench.meter.complete(request | {"messages": [{"role": "user", "content": turn}]}) for turn in turns]

    def score(self, bench: Bench, tasks: Sequence[Task], outputs: list[Body]) -> dict[str, Outcome]:
        outcomes = {}
        for task, reply in zip(tasks, outputs, strict=True):
            text = text_of(reply["content"])
            score, feedback = SCORERS[self._scoring(task)](text, task.data["expected"], task.data.get("tolerance", 0))
            if feedback and reply.get("stop_reason") == "max_tokens":
                feedback += f" (it was cut off at {self._config.max_tokens} tokens)"
            outcomes[task.key] = Outcome(score=score, output=text, feedback=feedback)
        return outcomes

    def _scoring(self, task: Task) -> str:
        return str(task.data.get("scoring", self._config.scoring or "exact"))
