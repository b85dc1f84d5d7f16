"""Grading a task of a built-in domain: its checks, and what its judges may not be told."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hyperagents.builtin.scoring import SCORERS, problem
from hyperagents.config import DomainConfig
from hyperagents.evaluation.domain import Bench
from hyperagents.formats.files import dump_json
from hyperagents.judging.assertions import Assertion, assertions_of
from hyperagents.judging.grader import Answer, grade
from hyperagents.judging.rubric import Rubric
from hyperagents.records import Outcome, Task

_TELLING = r"claude-[a-z]+-\d[\w-]*|\b(?:Claude )?(?:Opus|Sonnet|Haiku|Fable) \d[\d.]*\b|hyperagents[/-][\w./-]+"


def checks_of(task: Task, config: DomainConfig) -> list[Assertion]:
    """`expected` describes success to a judge, unless a `scoring` says how to match it."""
    found, scoring = assertions_of(task), task.data.get("scoring", config.scoring)
    if not task.expected:
        return found
    if scoring in (None, "judge"):
        return [Assertion(f"It agrees with this reference: {task.expected}"), *found]
    expected, tolerance = task.data["expected"], task.data.get("tolerance", 0)
    return [
        Assertion(f"{scoring} {task.expected}", lambda text: SCORERS[scoring](text, expected, tolerance)[0] == 1),
        *found,
    ]


def why_ungradable(task: Task, config: DomainConfig, has_rubric: bool) -> str | None:
    scoring = task.data.get("scoring", config.scoring)
    is_matched = task.expected and scoring not in (None, "judge")
    if is_matched and (why := problem(scoring, task.data["expected"], task.data.get("tolerance", 0))):
        return why
    try:
        checks = checks_of(task, config)
    except ValueError as error:
        return str(error)
    if not config.judged and not all(own.check for own in checks):
        return 'its prose needs a judge, and the domain has "judged": false'
    return None if checks or has_rubric else 'it has neither "expected" nor "assertions"'


def graded(bench: Bench, answer: Answer, checks: Sequence[Assertion], rubric: Rubric, names: Sequence[str]) -> Outcome:
    own = [rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)" for name in (*names, bench.choice.model or "") if name]
    telling, told = re.compile("|".join([_TELLING, *own])), " ".join([answer.asked, *(own.text for own in checks)])

    def blind(text: str) -> str:
        """What the task itself says is the same for every candidate, and may be its answer."""
        return telling.sub(lambda found: found[0] if found[0] in told else "[withheld]", text)

    outcome, grading = grade(answer, checks, rubric, bench.judges, blind)
    bench.folder.mkdir(parents=True, exist_ok=True)
    (bench.folder / "grading.json").write_bytes(dump_json(grading))
    return outcome
