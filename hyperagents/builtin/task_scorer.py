"""Scoring one answer to one task, in whichever way the task or its domain asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hyperagents.builtin import reply_code
from hyperagents.builtin.grading import checks_of, graded, why_ungradable
from hyperagents.builtin.scoring import SCORERS, Scored, problem
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.application import run_application
from hyperagents.evaluation.domain import TrialContext
from hyperagents.evaluation.registry import traits_of
from hyperagents.formats.evals import ANSWERS
from hyperagents.formats.results import read_score
from hyperagents.judging.assertions import is_promptfoo
from hyperagents.judging.grader import Answer
from hyperagents.judging.promptfoo_checks import PromptfooTest
from hyperagents.judging.rubric import extended
from hyperagents.judging.snippets import SnippetError, Snippets
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task, as_text
from hyperagents.system.functions import Arguments, FunctionJob, project_python
from hyperagents.util.patterns import matches

OUTPUT_NAMES = ("output", "reply", "response", "prediction", "pred", "completion", "actual")
_TASK_NAMES = ("task", "row", "example", "case", "item", "doc")


class TaskScorer:
    """The scorers, the checks and the judges of a domain whose tasks each have one answer."""

    def __init__(self, name: str, config: DomainConfig, root: Path) -> None:
        self._name = name
        self._config = config
        self._root = root
        self._rubric = extended([], config.rubric, name) if config.rubric else []

    def scoring(self, task: Task) -> str:
        return str(task.data.get("scoring", self._config.scoring or "exact"))

    def validate(self, tasks: Sequence[Task]) -> None:
        """Raise `InputError` for a task that could never be scored, or could never fail."""
        files = ", ".join(self._config.task_files.values())
        for task in tasks:
            has_input = task.data.get("input") is not None and str(task.data["input"]).strip()
            if why := self._problem(task) if has_input or "vars" in task.data else 'it has no "input"':
                raise InputError(f'{files}: task "{task.id}" cannot be scored: {why}')

    def _problem(self, task: Task) -> str | None:
        scoring = self.scoring(task)
        if scoring == self._config.scoring_function:
            return None
        if scoring == self._config.scoring == "code":
            return reply_code.problem(task.data)
        if is_promptfoo(task.data) and type(task.data.get("threshold", 0)) not in (int, float):
            return 'its "threshold" must be a number'
        if self._is_graded(task):
            return why_ungradable(task, self._config, has_rubric=bool(self._rubric))
        return problem(scoring, self._expected(task), task.data.get("tolerance", 0))

    def score(self, context: TrialContext, task: Task, output: str) -> Outcome:
        scoring = self.scoring(task)
        answer = self._extracted(output) if self._config.extract else output
        if answer is None:
            score, feedback = 0.0, f"The reply holds no answer that matches: {self._config.extract}"
        elif scoring == self._config.scoring_function:
            score, feedback = self._by_function(context, task, answer)
        elif scoring == "code":
            score, feedback = reply_code.score(context, task.data, answer)
        elif self._is_graded(task):
            return self._graded(context, task, answer).model_copy(update={"output": output})
        else:
            score, feedback = SCORERS[scoring](answer, self._expected(task), task.data)
        return Outcome(score=score, output=output, feedback=feedback)

    def _is_graded(self, task: Task) -> bool:
        """Whether the task is graded by checks or judges, and not by one of the plain scorers."""
        return (
            traits_of(self._config).has_judges
            or self.scoring(task) == "judge"
            or bool(task.data.get("assertions") or task.data.get("outcome"))
        )

    def _extracted(self, text: str) -> str | None:
        """The last match of the domain's pattern, or that match's first group."""
        found = matches(self._config.extract or "", text)
        return next(filter(None, found[-1].groups()), found[-1][0]) if found else None

    def _expected(self, task: Task) -> Any:
        expected = task.data.get("expected")
        return (self._config.extract and isinstance(expected, str) and self._extracted(expected)) or expected

    def _graded(self, context: TrialContext, task: Task, answer: str) -> Outcome:
        checks = checks_of(task, self._config)
        if not is_promptfoo(task.data):
            return graded(context, Answer(task.input, answer), checks, self._rubric)
        test = PromptfooTest(task.data, Snippets(context.processes, self._root))
        try:
            output = test.transformed(answer)
        except SnippetError as error:
            return Outcome(score=0.0, feedback=f"The test's transform failed on this reply: {error}")
        for place, check in enumerate(checks):
            if check.promptfoo and check.check:
                scored = partial(test.score, check.promptfoo, output)
                checks[place] = replace(check, check=lambda _, scored=scored: scored())  # type: ignore[misc]
        outcome = graded(context, Answer(task.input, as_text(output)), checks, self._rubric)
        if threshold := task.data.get("threshold"):  # the test passes or fails
            return outcome.model_copy(update={"score": float(outcome.score >= threshold)})
        return outcome

    def _by_function(self, context: TrialContext, task: Task, answer: str) -> Scored:
        """Call the user's function. Any model that it calls is the one that it asks for, and is counted."""
        function = self.scoring(task)
        expected = self._expected(task)
        named = task.data | dict.fromkeys(OUTPUT_NAMES, answer) | dict.fromkeys(_TASK_NAMES, task.data)
        if expected is not None:
            named |= {name: expected for name in (*ANSWERS, "target", "gold") if name != "answer"}
        arguments = Arguments(named, [answer, task.data if expected is None else expected], {}, list(OUTPUT_NAMES))
        job = FunctionJob(project_python(self._root), function, [arguments], context.workspace.scratch)
        done, _ = run_application(self._name, context, job.argv, self._config.eval_timeout, as_asked=True)
        results = job.results()
        if not results:
            raise Unscored("crash", f"{function} {'timed out' if done.timed_out else 'could not be run'}{done.tail()}")
        (returned,) = results
        if returned.is_assertion:
            return 0.0, returned.error or ""
        if returned.error:
            raise Unscored("crash", f"{function} raised an error on task {task.id}: {returned.error}")
        return _read(returned.value, f"the score that {function} gave task {task.id}", self._config.score_range)


def _read(value: Any, name: str, score_range: list[float]) -> Scored:
    """Read a score, a score with its feedback, or an object that has them."""
    feedback = ""
    if isinstance(value, dict):
        feedback = value.get("feedback") or value.get("reason") or ""
        value = value.get("score", value.get("pass"))
    elif isinstance(value, list) and len(value) == 2 and isinstance(value[1], str):
        value, feedback = value
    try:
        score = float(value) if isinstance(value, bool) else read_score(value, name, score_range)
    except InputError as error:
        raise Unscored("contract", str(error)) from None
    if score is None:
        raise Unscored("null", f"{name} is None")
    return score, as_text(feedback)
