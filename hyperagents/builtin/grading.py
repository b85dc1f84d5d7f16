"""Grading a task of a built-in domain: its checks, and what its judges may not be told."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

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
    """`expected` describes success to a judge, unless a `scoring` says how to match it."""
    found = assertions_of(task)
    scoring = _scoring(task, config)
    missing = "".join(f" It names {name}." for name in listed(task.data.get("missing")))
    found = [*(Assertion(text.replace("{missing}", missing)) for text in _OUTCOMES.get(_outcome(task), ())), *found]
    if not task.expected:
        return found
    if scoring == "judge":
        return [Assertion(f"It agrees with this reference: {task.expected}"), *found]
    expected = task.data["expected"]
    tolerance = task.data.get("tolerance", 0)
    return [
        Assertion(f"{scoring} {task.expected}", lambda text: SCORERS[scoring](text, expected, tolerance)[0] == 1),
        *found,
    ]


def why_ungradable(task: Task, config: DomainConfig, has_rubric: bool) -> str | None:
    if _outcome(task) not in ("", *_OUTCOMES):
        return 'its "outcome" must be "no match" or "blocked"'
    labels = task.data.get("labels") or []
    shapes = (isinstance(own, dict) and (type(own.get("output")), type(own.get("passed"))) for own in labels)
    if not isinstance(labels, list) or any(shape != (str, bool) for shape in shapes):
        return 'its "labels" must be a list of {"output": TEXT, "passed": true or false}'
    scoring = _scoring(task, config)
    is_matched = task.expected and scoring != "judge"
    if is_matched and (why := problem(scoring, task.data["expected"], task.data.get("tolerance", 0))):
        return why
    try:
        checks = checks_of(task, config)
    except ValueError as error:
        return str(error)
    if not traits_of(config).has_judges and not all(own.check for own in checks):
        return f"its prose needs a judge, so the domain needs {_JUDGED if traits_of(config).runs_agent else _BY_JUDGE}"
    return None if checks or has_rubric else 'it has neither "expected" nor "assertions"'


def blinder(asked: str, checks: Sequence[Assertion], names: Sequence[str]) -> Callable[[str], str]:
    """Withholds these names, and any model or branch. What the task itself says is the same for all, and stays."""
    own = [rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)" for name in names if name and name != "local"]
    telling = re.compile("|".join([_TELLING, *own]), re.IGNORECASE)
    told = " ".join([asked, *(own.text for own in checks)])
    return lambda text: telling.sub(lambda found: found[0] if found[0].lower() in told.lower() else "[withheld]", text)


def graded(context: TrialContext, answer: Answer, checks: Sequence[Assertion], rubric: Rubric) -> Outcome:
    outcome, grading = grade(answer, checks, rubric, context.judges, blinder(answer.asked, checks, context.withheld))
    context.folder.mkdir(parents=True, exist_ok=True)
    (context.folder / "grading.json").write_bytes(dump_json(grading))
    return outcome
