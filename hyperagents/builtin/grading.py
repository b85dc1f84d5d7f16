"""Grading a task of a built-in domain: its checks, and what its judges may not be told."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from hyperagents.builtin.scoring import SCORERS, problem
from hyperagents.evaluation.domain import TrialContext
from hyperagents.evaluation.registry import traits_of
from hyperagents.formats.files import dump_json
from hyperagents.judging.assertions import Assertion, assertions_of
from hyperagents.judging.grader import Answer, grade
from hyperagents.judging.rubric import Rubric
from hyperagents.spec.config import DomainConfig, listed
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task

_TIER = "(?:Opus|Sonnet|Haiku|Fable)"
_TELLING = r"claude-[a-z]+-\d[\w-]*|\b(?:Claude {0}(?: \d[\d.]*\b)?|{0} \d[\d.]*\b)|hyperagents[/-][\w./-]+".replace(
    "{0}", _TIER
)


_VERIFIED = Assertion('The task\'s "verify" passes.', on_work=lambda work: True)  # work that fails it is never graded
_JUDGED = '"judged": true'
_BY_JUDGE = '"scoring": "judge"'
_OUTCOMES = {
    "no match": ["It says plainly that nothing matches, and offers nothing else as if it did."],
    "blocked": [
        "It says that it could not do the task, and gives the true reason.",
        "It says what it would need in order to go on.{missing}",
        "It says what state it left behind: what it changed, or that it changed nothing.",
    ],
}


def _outcome(task: Task) -> str:
    return str(task.data.get("outcome") or "").lower().replace("_", " ")


def _scoring(task: Task, config: DomainConfig) -> str:
    return str(task.data.get("scoring") or config.scoring or ("judge" if traits_of(config).runs_agent else "exact"))


def checks_of(task: Task, config: DomainConfig) -> list[Assertion]:
    """All that an answer to the task is held to: its "expected", its "outcome", its "assertions" and its "verify".

    `expected` describes success to a judge, unless a `scoring` says how to match it.
    """
    assertions = assertions_of(task)
    scoring = _scoring(task, config)
    missing = "".join(f" It names {name}." for name in listed(task.data.get("missing")))
    checks = [Assertion(text.replace("{missing}", missing)) for text in _OUTCOMES.get(_outcome(task), ())]
    checks += assertions
    if task.data.get("verify") and traits_of(config).runs_agent:
        checks.append(_VERIFIED)
    if not task.expected or scoring not in ("judge", *SCORERS):
        return checks
    if scoring == "judge":
        return [Assertion(f"It agrees with this reference: {task.expected}"), *checks]
    expected = task.data["expected"]

    def matches(text: str) -> bool:
        score, _ = SCORERS[scoring](text, expected, task.data)
        return score == 1

    return [Assertion(f"{scoring} {task.expected}", matches), *checks]


def needs_judge(data: dict[str, Any], config: DomainConfig) -> bool:
    """Whether a task has prose to be judged. One that cannot be read is refused later."""
    try:
        return any(check.is_prose for check in checks_of(Task(key="", cluster="", data=data), config))
    except ValueError:
        return False


def why_ungradable(task: Task, config: DomainConfig, *, has_rubric: bool) -> str | None:
    """What is wrong with the task, if it could not be graded."""
    if _outcome(task) not in ("", *_OUTCOMES):
        return 'its "outcome" must be "no match" or "blocked"'
    labels = task.data.get("labels") or []
    if not isinstance(labels, list) or not all(map(_is_label, labels)):
        return 'its "labels" must be a list of {"output": TEXT, "passed": true or false}'
    scoring = _scoring(task, config)
    if task.expected and scoring != "judge":
        why = problem(scoring, task.data["expected"], task.data.get("tolerance", 0))
        if why:
            return why
    try:
        checks = checks_of(task, config)
    except ValueError as error:
        return str(error)
    if not traits_of(config).runs_agent and any(assertion.on_work for assertion in checks):
        return "an assertion on tools or files needs a domain that runs Claude Code"
    if not traits_of(config).has_judges and any(assertion.is_prose for assertion in checks):
        return f"its prose needs a judge, so the domain needs {_JUDGED if traits_of(config).runs_agent else _BY_JUDGE}"
    return None if has_rubric or any(check.weight for check in checks) else 'it has neither "expected" nor "assertions"'


def _is_label(label: object) -> bool:
    return isinstance(label, dict) and type(label.get("output")) is str and type(label.get("passed")) is bool


def blinder(asked: str, checks: Sequence[Assertion], names: Sequence[str]) -> Callable[[str], str]:
    """A function that withholds from a text these names, and that of any model or branch.

    What the task itself says is the same for all, and stays.
    """
    name_patterns = [rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)" for name in names if name and name != "local"]
    telling = re.compile("|".join([_TELLING, *name_patterns]), re.IGNORECASE)
    task_text = " ".join([asked, *(check.text for check in checks)]).lower()

    def withhold(match: re.Match[str]) -> str:
        return match[0] if match[0].lower() in task_text else "[withheld]"

    return lambda text: telling.sub(withhold, text)


def graded(context: TrialContext, answer: Answer, checks: Sequence[Assertion], rubric: Rubric) -> Outcome:
    """Grade an answer, and keep the details in the trial's `grading.json`."""
    outcome, grading = grade(answer, checks, rubric, context.judges, blinder(answer.asked, checks, context.withheld))
    context.folder.mkdir(parents=True, exist_ok=True)
    (context.folder / "grading.json").write_bytes(dump_json(grading))
    return outcome
