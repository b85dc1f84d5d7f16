"""The `prompt` domain's scorers. Each gives a score and, for a miss, feedback for the proposer."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from hyperagents.spec.tasks import as_text

_NUMBER = re.compile(r"(?<![\w.])[-\u2212]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?")
Scored = tuple[float, str]


def _plain(text: str) -> str:
    """An answer in the form in which answers are compared.

    Letter case, spacing, wrapping quotes or emphasis, and a final full stop do not make an answer wrong.
    """
    folded = " ".join(text.casefold().split())
    return folded.lstrip("\"'`* ").rstrip("\"'`*. ") or folded


def _choices(expected: Any) -> list[str]:
    return [as_text(item) for item in expected] if isinstance(expected, list) else [as_text(expected)]


def exact(output: str, expected: Any, tolerance: float) -> Scored:
    """The whole reply must be what is expected. A list gives several right answers."""
    if _plain(output) in map(_plain, _choices(expected)):
        return 1.0, ""
    return 0.0, f"The whole reply should be: {' or '.join(_choices(expected))}"


def contains(output: str, expected: Any, tolerance: float) -> Scored:
    """The reply must hold what is expected. A list gives several texts that must all appear."""
    reply = " ".join(output.casefold().split())
    missing = [text for text in _choices(expected) if " ".join(text.casefold().split()) not in reply]
    return (0.0, f"The reply lacks: {', '.join(missing)}") if missing else (1.0, "")


def regex(output: str, expected: Any, tolerance: float) -> Scored:
    """The expected pattern must match somewhere in the reply."""
    return (1.0, "") if re.search(expected, output.strip()) else (0.0, f"The reply does not match: {expected}")


def _last_number(text: str) -> float | None:
    numbers = _NUMBER.findall(re.sub(r"(?<=[-\u2212])[$£€]", "", text))
    return float(numbers[-1].replace(",", "").replace("\u2212", "-")) if numbers else None


def number(output: str, expected: Any, tolerance: float) -> Scored:
    """The last number in the reply must be within `tolerance` of the expected one."""
    got = _last_number(output)
    wanted = _last_number(as_text(expected))
    assert wanted is not None
    if got is not None and math.isclose(got, wanted, rel_tol=1e-9, abs_tol=tolerance):
        return 1.0, ""
    return 0.0, f"The last number in the reply should be {as_text(expected)}"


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


def _same(one: Any, other: Any) -> bool:
    """As `==`, except that true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def json_fields(output: str, expected: Any, tolerance: float) -> Scored:
    """The first JSON in the reply must be what is expected.

    For an object, the share of the expected fields that are right. Other fields are ignored.
    """
    wanted = json.loads(expected) if isinstance(expected, str) else expected
    try:
        got = _first_json(output)
    except ValueError:
        return 0.0, "The reply holds no valid JSON"
    if not (isinstance(wanted, dict) and wanted and isinstance(got, dict)):
        return (1.0, "") if _same(got, wanted) else (0.0, f"The JSON should be {json.dumps(wanted)}")
    wrong = {key: value for key, value in wanted.items() if key not in got or not _same(got[key], value)}
    feedback = f"These fields should be {as_text(wrong)}" if wrong else ""
    return 1 - len(wrong) / len(wanted), feedback


SCORERS: dict[str, Callable[[str, Any, float], Scored]] = {
    "exact": exact,
    "contains": contains,
    "regex": regex,
    "number": number,
    "json": json_fields,
}


def problem(scoring: object, expected: Any, tolerance: object) -> str | None:
    """Why a task could never be scored, or could never fail."""
    if not isinstance(scoring, str) or scoring not in SCORERS:
        return f'its "scoring" must be one of {", ".join(SCORERS)}'
    if isinstance(tolerance, bool) or not isinstance(tolerance, int | float) or tolerance < 0:
        return 'its "tolerance" must be a number, 0 or more'
    if expected is None or (scoring != "json" and not (_choices(expected) and all(map(str.strip, _choices(expected))))):
        return 'it has no "expected"'
    if scoring == "number" and len(_NUMBER.findall(as_text(expected))) != 1:
        return 'its "expected" is not a number'
    try:
        SCORERS[scoring]("", expected, tolerance)
    except (re.error, ValueError, TypeError) as error:
        return f'its "expected" is not valid {scoring}: {error}'
    return None
