"""promptfoo's assertions, each with the meaning and the score that it has there."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from hyperagents.errors import InputError, Unscored
from hyperagents.formats.suites import JUDGED, SCRIPTED, unsupported
from hyperagents.formats.templates import compact_json
from hyperagents.formats.yaml_text import parse_yaml
from hyperagents.judging.snippets import SnippetError, Snippets
from hyperagents.spec.tasks import as_text
from hyperagents.util.patterns import is_found

Json = dict[str, Any]
_USUAL_DISTANCE = 5


def _text(value: object) -> str:
    return value if isinstance(value, str) else compact_json(value)


def _items(value: object) -> list[str]:
    """A list, or a text with commas between its items."""
    if isinstance(value, list):
        return list(map(_text, value))
    return [item.strip() for item in next(csv.reader([_text(value).replace("\n", " ")], skipinitialspace=True)) if item]


def _parsed(text: str) -> Any:
    """JSON as JavaScript reads it, which has no NaN. Raises `ValueError`."""
    return json.loads(text, parse_constant=int)


def _equals(text: str, check: Json) -> bool:
    if not isinstance(check["value"], dict | list):
        return text == _text(check["value"])
    try:
        return same_json(_parsed(text), check["value"])
    except ValueError:
        return False


def same_json(one: Any, other: Any) -> bool:
    """As `==`, except that true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _pattern(javascript: str) -> str:
    """In JavaScript `$` is the very end, `\\w` is ASCII, and a group is named without a `P`."""
    tokens = re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])|.", javascript, re.DOTALL)
    changes = {"$": r"\Z", "(?<": "(?P<", "[^]": r"[\s\S]", r"\s": r"(?u:\s)"}
    return "".join(changes.get(token, token) for token in tokens)


def _fits(data: object, check: Json) -> bool:
    from jsonschema import Draft7Validator, ValidationError, validators
    from referencing import Registry

    def in_time(validator: object, pattern: str, instance: object, schema: object) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not is_found(pattern, instance):
            yield ValidationError("it does not match")

    if not (schema := _schema(check)):
        return True
    kind = validators.extend(Draft7Validator, {"pattern": in_time})  # type: ignore[no-untyped-call]
    return bool(kind(schema, registry=Registry(), format_checker=Draft7Validator.FORMAT_CHECKER).is_valid(data))


def _schema(check: Json) -> Any:
    """Raises `ValueError` if the assertion's value is no JSON schema."""
    from jsonschema import Draft7Validator, SchemaError

    try:
        value = check.get("value") or {}
        schema = parse_yaml(value, "the schema") if isinstance(value, str) else value
        Draft7Validator.check_schema(schema)
    except (InputError, SchemaError) as error:
        raise ValueError(f"{check['type']} has no valid JSON schema: {str(error).splitlines()[0]}") from None
    if re.search(r'"\$ref": "[^#]', json.dumps(schema)):
        raise ValueError(f'the schema of {check["type"]} has a "$ref" to another document, which is not fetched')
    return schema


def _is_json(text: str, check: Json) -> bool:
    try:
        data = _parsed(text)
    except ValueError:
        return False
    return _fits(data, check)


def _objects_in(text: str) -> Iterator[object]:
    end = 0
    for opening in re.finditer(r"\{", text):
        try:
            if opening.start() >= end:
                found, end = json.JSONDecoder().raw_decode(text, opening.start())
                yield found
        except ValueError:
            continue


def _is_near(text: str, check: Json) -> bool:
    """Whether the Levenshtein distance is within the threshold."""
    wanted = _text(check["value"])
    row = list(range(len(wanted) + 1))
    for place, letter in enumerate(text, 1):
        above, row = row, [place]
        for column, other in enumerate(wanted):
            row.append(min(row[-1] + 1, above[column + 1] + 1, above[column] + (letter != other)))
    return bool(row[-1] <= check.get("threshold", _USUAL_DISTANCE))


def _has_length(text: str, check: Json) -> bool:
    value = check["value"]
    bounds = value if isinstance(value, dict) else {"min": int(value), "max": int(value)}
    return bool(bounds.get("min", 0) <= len(text.split()) <= bounds.get("max", len(text)))


_CHECKS: dict[str, Callable[[str, Json], bool]] = {
    "equals": _equals,
    "contains": lambda text, check: _text(check["value"]) in text,
    "icontains": lambda text, check: _text(check["value"]).lower() in text.lower(),
    "contains-any": lambda text, check: any(item in text for item in _items(check["value"])),
    "contains-all": lambda text, check: all(item in text for item in _items(check["value"])),
    "icontains-any": lambda text, check: any(item.lower() in text.lower() for item in _items(check["value"])),
    "icontains-all": lambda text, check: all(item.lower() in text.lower() for item in _items(check["value"])),
    "starts-with": lambda text, check: text.startswith(_text(check["value"])),
    "regex": lambda text, check: is_found(_pattern(_text(check["value"])), text, re.ASCII),
    "is-json": _is_json,
    "contains-json": lambda text, check: any(_fits(found, check) for found in _objects_in(text)),
    "levenshtein": _is_near,
    "word-count": _has_length,
}


def require_checkable(check: Json) -> None:
    """Raise `ValueError` for an assertion that could never be checked."""
    if why := unsupported(check):
        raise ValueError(f"{why} cannot be checked. `hyperagents tasks import` leaves such ones out")
    kind = check["type"].removeprefix("not-")
    if type(check.get("threshold", 0)) not in (int, float):
        raise ValueError(f'the "threshold" of {kind} must be a number')
    if kind == "assert-set":
        for each in check["assert"]:
            require_checkable(each)
    elif kind.endswith("-json"):
        _schema(check)
    elif check.get("value") in (None, []) or (check["value"] == "" and kind != "equals"):
        raise ValueError(f'the assertion of type "{kind}" needs a "value"')
    elif kind in _CHECKS:
        try:
            _CHECKS[kind]("", check)
        except (re.error, TypeError) as error:
            raise ValueError(f"the value of {kind}, {check['value']!r:.60}, cannot be used: {error}") from None


def in_words(check: Json) -> str:
    value = check.get("value")
    if check["type"] in JUDGED:
        return f"It agrees with this reference: {value}" if check["type"].endswith("factuality") else as_text(value)
    if check["type"] == "assert-set":
        return "; ".join(map(in_words, check["assert"]))
    if isinstance(value, dict) and "source" in value:
        value = value["source"][:500]
    return f"{check['type']} {'' if value is None else as_text(value)}".strip()


@dataclass(frozen=True)
class PromptfooTest:
    """One promptfoo test, which scores a reply."""

    task: Json
    snippets: Snippets | None

    def transformed(self, reply: str) -> Any:
        """The reply as the test's assertions see it. Raises `SnippetError`."""
        options = self.task.get("options") or {}
        output: Any = reply
        if options.get("parsed") or reply.startswith('[{"type": "function"'):
            output = next(_objects_in(f'{{"reply": {reply}}}'), {})
            output = output.get("reply", reply)
        return self._transform(options.get("transform"), output)

    def score(self, check: Json, output: Any) -> float:
        """The score of one assertion. Code that raises an error fails it."""
        try:
            return self._score(check, self._transform(check.get("transform"), output))
        except SnippetError:
            return 0.0

    def _score(self, check: Json, output: Any) -> float:
        kind = check["type"].removeprefix("not-")
        is_negated = kind != check["type"]
        if kind == "assert-set":
            weights = [each.get("weight", 1) for each in check["assert"]]
            return fmean([self.score(each, output) for each in check["assert"]], weights) if any(weights) else 0.0
        if kind not in SCRIPTED:
            return float(_CHECKS[kind](_text(output), check) != is_negated)
        result = self._call(check["value"], kind, output, "get_assert", check.get("config"))
        if isinstance(result, dict):
            result = result.get("score", result.get("pass", result.get("pass_")))
        if isinstance(result, bool):
            return float(result != is_negated)
        return min(1.0, max(0.0, result)) if isinstance(result, int | float) else 0.0

    def _transform(self, code: object, output: Any) -> Any:
        return self._call(code, "javascript", output, "get_transform") if code else output

    def _call(self, code: object, language: str, output: Any, usual_name: str, config: object = None) -> Any:
        if not self.snippets:
            raise Unscored("contract", "a test's JavaScript and Python are run only by the built-in prompt")
        variables = self.task["vars"]
        context = {"vars": variables, "test": {"vars": variables}, "prompt": self.task["input"], "config": config or {}}
        return self.snippets.call(code, language, (output, context), usual_name)
