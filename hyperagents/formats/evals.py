"""Eval sets and trigger lists in the shapes that people keep them in, as tasks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from hyperagents.errors import InputError
from hyperagents.spec.tasks import as_text
from hyperagents.spec.variant import digest_of

_LISTS = ("evals", "cases", "tests", "test_cases", "queries", "execution", "tasks")
_TARGETS = ("subagent_name", "skill_name", "agent_name", "agent", "skill", "surface", "name")
PROMPTS = ("input", "prompt", "task", "query", "question")
ANSWERS = ("expected", "expected_output", "expected_answer", "answer", "reference", "ideal", "label")
_CRITERIA = ("assertions", "expectations", "expects", "expected_behavior", "evaluation_criteria", "graders")
_WORDINGS = ("text", "check", "description", "name")


_KNOWN = {
    *_LISTS,
    *_TARGETS,
    *PROMPTS,
    *ANSWERS,
    *_CRITERIA,
    "question_id",
    "id",
    "split",
    "must_pass",
    "files",
    "should_trigger",
    "should_not_trigger",
}
_NAME = re.compile(r"[a-z][a-z0-9:_-]*")  # of an agent or a skill
_OURS = ("question_id", "input", "expected", "split", "must_pass")


def plain_key(key: str) -> str:
    """`Question ID`, `questionId` and `question-id` are all `question_id`."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.strip(" \t\xa0\ufeff:*"))).lower()


def _respelled(entry: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    return {
        own if key not in known and (own := plain_key(key)) in known and own not in entry else key: value
        for key, value in entry.items()
    }


def target_of(data: object) -> str | None:
    """The name of the agent or skill that the set is for."""
    names = [data.get(key) for key in _TARGETS] if isinstance(data, dict) else []
    return next((name for name in names if isinstance(name, str)), None)


def as_task_list(data: object, name: str) -> object:
    """A list that has `question_id`s is the user's own, and stays as it is. So does anything that is no eval set."""
    if isinstance(data, dict):
        data = _respelled(data, _KNOWN)
        sides = {key: data[key] for key in ("should_trigger", "should_not_trigger") if isinstance(data.get(key), list)}
        triggers = [
            (entry if isinstance(entry, dict) else {"query": entry}) | {"should_trigger": key == "should_trigger"}
            for key, entries in sides.items()
            for entry in entries
        ]
        lists = [data[key] for key in _LISTS if isinstance(data.get(key), list)]
        if not (lists or sides):
            return data
        data = [entry for entries in (*lists, triggers) for entry in entries]
    if not isinstance(data, list) or not all(isinstance(entry, dict) for entry in data):
        return data
    data = [entry for entry in data if entry]
    if any("question_id" in _respelled(entry, _OURS) for entry in data):
        return [_with_usual_keys(_respelled(entry, _OURS)) for entry in data]
    # Answers that are names or null say who should get each query. With no null, they are only answers.
    owners = [entry.get("expected", "") for entry in data]
    is_routing = None in owners and all(own is None or _NAME.fullmatch(str(own)) for own in owners)
    tasks = []
    made = Counter[str]()
    for number, entry in enumerate(data, 1):
        task = _task(_respelled(entry, _KNOWN), f"{name}: task {number}", is_routing)
        if task["question_id"] is None:  # from the content, so that adding a task renames no other
            made[own := digest_of(task["input"])[:8]] += 1
            task["question_id"] = own + f"-{made[own]}" * (made[own] > 1)
        tasks.append(task)
    return tasks


def _with_usual_keys(task: dict[str, Any]) -> dict[str, Any]:
    """A script may read any key of its own, so none is taken away."""
    others = _respelled(task, _KNOWN)
    found = {
        usual: [key for key in names if key in others] for usual, names in (("input", PROMPTS), ("expected", ANSWERS))
    }
    criteria = [own for key in _CRITERIA if key != "assertions" for own in _criteria(others, key)]
    usual = {key: others[keys[0]] for key, keys in found.items() if len(keys) == 1}
    return task | usual | ({"assertions": [*_criteria(task, "assertions"), *criteria]} if criteria else {})


def _criteria(task: dict[str, Any], key: str) -> list[Any]:
    """What cannot be read may be meant for a script, so it is kept. A built-in domain then refuses it."""
    given = task.get(key)
    if key == "graders" and not (isinstance(given, list) and all(isinstance(own, dict) for own in given)):
        return []  # the names of whoever graded it
    try:
        return _assertions(given, key)
    except InputError:
        return given if isinstance(given, list) else [given]


def _task(entry: dict[str, Any], where: str, is_routing: bool) -> dict[str, Any]:
    asks = [key for key, value in entry.items() if key in PROMPTS and value not in (None, "")]
    answers = [key for key in ANSWERS if entry.get(key) not in (None, "")]
    if not asks:
        raise InputError(f'{where} has no "prompt", "task", "query" or "input"')
    if answers[1:] and answers[0] != "expected":
        raise InputError(f'{where} has both "{answers[0]}" and "{answers[1]}". Name the right answer "expected"')
    used = {*asks, "id", "expected", *answers[:1], "should_trigger", "should_not_trigger", *_CRITERIA}
    # Beside an `input`, a `prompt` may be the path of the agent's own file.
    parts = [entry[key] for key in asks if not (asks[1:] and key == "prompt" and str(entry[key]).endswith(".md"))]
    task = {"question_id": entry.get("id"), "input": "\n\n".join(map(as_text, parts)) if parts[1:] else parts[0]}
    asked = asks[0]
    expected = entry[answers[0]] if answers else None
    assertions = [assertion for key in _CRITERIA for assertion in _assertions(entry.get(key), f'{where}: "{key}"')]
    if isinstance(expected, dict) and expected.keys() & {"must_include", "must_not"}:
        assertions += _assertions(expected.get("must_include"), where)
        assertions += [f"It does not do this: {text}" for text in _assertions(expected.get("must_not"), where)]
    elif asked == "query" and is_routing and "should_trigger" not in entry:
        task["route"] = expected
    elif expected is not None:
        task["expected"] = expected
    if assertions:
        task["assertions"] = assertions
    wanted = entry.get("should_trigger")
    if isinstance(wanted, bool):
        task["should_trigger"] = wanted
    elif isinstance(wanted, str) and wanted.strip().lower() in ("true", "false", "yes", "no"):
        task["should_trigger"] = wanted.strip().lower() in ("true", "yes")
    elif isinstance(wanted, str) or entry.keys() & {"should_trigger", "should_not_trigger"}:
        if not (wanted is None or _NAME.fullmatch(as_text(wanted))):
            raise InputError(f'{where}: "should_trigger" must be true, false or a name')
        task["route"] = wanted
    return task | {key: value for key, value in entry.items() if key not in used and key not in task}


def _assertions(given: object, where: str) -> list[Any]:
    """Prose stays text. One with a `type` and a `value` is checked in code, and stays an object."""
    if isinstance(given, dict):
        return [f"{key}: {value}" for key, value in given.items()]
    found: list[Any] = []
    for item in given if isinstance(given, list) else [given] if given else []:
        own: dict[str, Any] = item if isinstance(item, dict) else {"text": item}
        text = next((own[key] for key in _WORDINGS if isinstance(own.get(key), str) and own[key].strip()), None)
        if "type" in own and ("value" in own or not text):
            found.append({key: own[key] for key in ("type", "value") if key in own} | ({"text": text} if text else {}))
        elif text:
            found.append(text)
        else:
            raise InputError(f"{where} has an entry with no text: {item!r:.60}")
    return found
