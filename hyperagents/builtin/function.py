"""A `prompt` domain with "run": the user's own function is called for each task, in a checkout with the variant."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from hyperagents.builtin.task_scorer import TaskScorer
from hyperagents.builtin.task_values import unused_keys, values_of
from hyperagents.errors import Unscored
from hyperagents.evaluation.application import calls_between, checkout_warnings, run_with_variant, trace_of
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.models.application_gateway import Call
from hyperagents.models.messages import ending_of, plain_calls
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task, as_text
from hyperagents.system.functions import Arguments, FunctionJob, Returned, project_python


class FunctionDomain(Domain[list[Outcome]]):
    """`produce` gives outcomes that have no score yet. One that has feedback is of a call that raised an error."""

    new_mix_runs = 5.0  # a start of Python, and a lost prompt cache

    def __init__(self, name: str, config: DomainConfig, root: Path) -> None:
        self.batch_size = config.batch_size
        self._name = name
        self._config = config
        self._root = root
        self._scorer = TaskScorer(name, config, root)

    def needs_sandbox(self) -> bool:
        return self._config.scoring == "code"

    def warnings(self) -> list[str]:
        return checkout_warnings(self._name, self._config, self._root)

    def validate(self, tasks: Sequence[Task]) -> None:
        self._scorer.validate(tasks)

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> list[Outcome]:
        config = self._config
        assert config.run
        folder = context.workspace.scratch
        if context.box:
            tasks = list(map(context.box.tasks.shown, tasks))
            folder = context.box.exchange
        arguments = [_arguments(task, config) for task in tasks]
        job = FunctionJob(project_python(self._root), config.run, arguments, folder)
        done, calls = run_with_variant(self._name, context, job.argv, config.eval_timeout * len(tasks))
        results = job.results()
        if len(results) != len(tasks):
            raise Unscored("crash", f"{config.run} could not be run{done.tail()}")
        if not calls and all(returned.error for returned in results):
            raise Unscored("crash", f"{config.run} raised an error before it called a model: {results[0].error}")
        used = [name if name in arguments[0].named else "input" for name in results[0].used]
        if unused := unused_keys(tasks, config, used):
            context.warnings.append(f"{self._name}: {config.run} has no parameter for the tasks' {', '.join(unused)}")
        return [self._outcome(task, returned, calls) for task, returned in zip(tasks, results, strict=True)]

    def _outcome(self, task: Task, returned: Returned, calls: Sequence[Call]) -> Outcome:
        """The output is what the function returned, but for the `tool` scorer it is what the model called."""
        made = calls_between(calls, returned.began, returned.ended)
        output = "" if returned.error else as_text(returned.value)
        if made and self._scorer.scoring(task) == "tool":
            output = as_text([call for each in made for call in plain_calls(each.reply)])
        ending = ending_of(made[-1].reply) if made else None
        return Outcome(score=0.0, output=output, ending=ending, feedback=returned.error or "", trace=trace_of(made))

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: list[Outcome]) -> dict[str, Outcome]:
        outcomes = {}
        for task, called in zip(tasks, outputs, strict=True):
            scored = called if called.feedback else self._scorer.score(context, task, called.output)
            outcomes[task.key] = scored.model_copy(update={"trace": called.trace, "ending": called.ending})
        return outcomes

    def given(self, context: TrialContext, tasks: Sequence[Task], texts: Sequence[str]) -> list[Outcome]:
        return [Outcome(score=0.0, output=text) for text in texts]


def _arguments(task: Task, config: DomainConfig) -> Arguments:
    values = values_of(task, config)
    keys = {*task.data, *config.vars, *(task.data.get("vars") or ())}
    named = {name: value for name, value in values.items() if name in keys}
    return Arguments(named, [task.data.get("input")], aliases={name: values[name] for name in values.keys() - keys})
