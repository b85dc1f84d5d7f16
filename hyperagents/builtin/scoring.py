"""The `prompt` domain's scorers. Each gives a score and, for a miss, feedback for the proposer."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from hyperagents.builtin import answers
from hyperagents.judging.promptfoo_checks import same_json
from hyperagents.spec.tasks import as_text
from hyperagents.util.patterns import is_found

Scored = tuple[float, str]
TaskData = dict[str, Any]
ARGUMENT_KEYS = ("arguments", "input", "args", "parameters")


def _choices(expected: Any) -> list[str]:
    return [as_text(item) for item in expected] if isinstance(expected, list) else [as_text(expected)]


def exact(output: str, expected: Any, task: TaskData) -> Scored:
    """The whole reply must be what is expected. A list gives several right answers."""
    value = answers.as_number(output)
    for choice in _choices(expected):
        if answers.plain(output) == answers.plain(choice) or (value is not None and value == answers.as_number(choice)):
            return 1.0, ""
    return 0.0, f"The whole reply should be: {' or '.join(_choices(expected))}"


def contains(output: str, expected: Any, task: TaskData) -> Scored:
    """The reply must hold what is expected. A list gives several texts that must all appear."""
    reply = answers.folded(output)
    missing = [text for text in _choices(expected) if answers.folded(text) not in reply]
    return (0.0, f"The reply lacks: {', '.join(missing)}") if missing else (1.0, "")


def regex(output: str, expected: Any, task: TaskData) -> Scored:
    """The expected pattern must match somewhere in the reply."""
    return (1.0, "") if is_found(expected, output.strip()) else (0.0, f"The reply does not match: {expected}")


def _last_number(text: str) -> float | None:
    numbers = answers.numbers_in(text)
    return answers.value_of(numbers[-1][0]) if numbers else None


def number(output: str, expected: Any, task: TaskData) -> Scored:
    """The last number in the reply must be within `tolerance` of the expected one."""
    got = _last_number(output)
    final = answers.wanted_answer(expected, {})
    wanted = _last_number(final)
    assert wanted is not None
    if got is not None and math.isclose(got, wanted, rel_tol=1e-9, abs_tol=task.get("tolerance", 0)):
        return 1.0, ""
    return 0.0, f"The last number in the reply should be {final}"


def answer(output: str, expected: Any, task: TaskData) -> Scored:
    """The reply may reason, and must arrive at the expected answer alone. A list gives several right answers."""
    options = answers.options_of(task)
    wanted = [answers.wanted_answer(each, task) for each in (expected if isinstance(expected, list) else [expected])]
    if any(answers.arrives_at(output, each, options, task.get("tolerance", 0)) for each in wanted):
        return 1.0, ""
    return 0.0, f'The reply should end in one answer, as in "The answer is {wanted[0]}"'


def _first_json(text: str) -> Any:
    """The whole text, or the first object or list in it. Raises `ValueError` if there is none."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        for opening in list(re.finditer(r"[{\[]", text))[:100]:
            try:
                return json.JSONDecoder().raw_decode(text, opening.start())[0]
            except (ValueError, RecursionError):
                continue
    raise ValueError("no JSON")


def json_fields(output: str, expected: Any, task: TaskData) -> Scored:
    """The first JSON in the reply must be what is expected.

    For an object, the share of the expected fields that are right. Other fields are ignored.
    """
    wanted = json.loads(expected) if isinstance(expected, str) else expected
    try:
        got = _first_json(output)
    except ValueError:
        return 0.0, "The reply holds no valid JSON"
    if not (isinstance(wanted, dict) and wanted and isinstance(got, dict)):
        return (1.0, "") if same_json(got, wanted) else (0.0, f"The JSON should be {json.dumps(wanted)}")
    wrong = {key: value for key, value in wanted.items() if key not in got or not same_json(got[key], value)}
    feedback = f"These fields should be {as_text(wrong)}" if wrong else ""
    return 1 - len(wrong) / len(wanted), feedback


def _calls(written: Any) -> list[tuple[str, dict[str, Any]]]:
    """The name and the arguments of each call, in the shape of either SDK. Raises `ValueError` for anything else."""
    if isinstance(written, str) and written.lstrip().startswith(("[", "{")):
        written = json.loads(written)
    calls: list[tuple[str, dict[str, Any]]] = []
    for entry in written if isinstance(written, list) else [written]:
        call = entry.get("function", entry) if isinstance(entry, dict) else {"name": entry}
        name = call.get("name", call.get("tool")) if isinstance(call, dict) else None
        if not isinstance(name, str):
            raise ValueError('a call needs a "name"')
        arguments: Any = next((call[key] for key in ARGUMENT_KEYS if key in call), {})
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        if not isinstance(arguments, dict):
            raise ValueError("a call's arguments must be an object")
        if name.lower() != "none":
            calls.append((name, arguments))
    return calls


def _share_right(wanted: dict[str, Any], given: dict[str, Any]) -> float:
    """Of the expected arguments. Others are ignored."""
    right = [key in given and same_json(given[key], value) for key, value in wanted.items()]
    return sum(right) / len(right) if right else 1.0


def tool(output: str, expected: Any, task: TaskData) -> Scored:
    """The calls must be those expected, in any order. Each earns the share of its arguments that is right."""
    wanted = _calls(expected)
    try:
        made = _calls(output)
    except ValueError:
        made = []
    most = max(len(wanted), len(made))
    earned = 0.0
    for name, arguments in wanted:
        shares = {place: _share_right(arguments, given) for place, (called, given) in enumerate(made) if called == name}
        if shares:
            earned += shares[best := max(shares, key=shares.__getitem__)]
            del made[best]
    if earned == most:
        return 1.0, ""
    calls = " and ".join(f"{name} with {as_text(arguments)}" if arguments else name for name, arguments in wanted)
    return earned / most, f"It should call {calls or 'no tool'}, and nothing else"


SCORERS: dict[str, Callable[[str, Any, TaskData], Scored]] = {
    "exact": exact,
    "contains": contains,
    "regex": regex,
    "number": number,
    "answer": answer,
    "json": json_fields,
    "tool": tool,
}


def problem(scoring: object, expected: Any, tolerance: object) -> str | None:
    """Why a task could never be scored, or could never fail."""
    if not isinstance(scoring, str) or scoring not in SCORERS:
        return f'its "scoring" must be one of {", ".join(SCORERS)}'
    if isinstance(tolerance, bool) or not isinstance(tolerance, int | float) or tolerance < 0:
        return 'its "tolerance" must be a number, 0 or more'
    if expected is None or (
        scoring not in ("json", "tool") and not (_choices(expected) and all(map(str.strip, _choices(expected))))
    ):
        return 'it has no "expected". Name its key in "fields", or bring a scorer with "scoring": "FILE.py:FUNCTION"'
    if scoring == "number" and len(answers.numbers_in(answers.wanted_answer(expected, {}))) != 1:
        return 'its "expected" is not a number'
    try:
        SCORERS[scoring]("", expected, {})
    except (re.error, ValueError, TypeError) as error:
        return f'its "expected" is not valid {scoring}: {error}'
    return None
