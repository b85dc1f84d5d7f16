"""Eval sets and trigger lists in the shapes that people keep them in, as tasks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from hyperagents.errors import InputError
from hyperagents.spec.tasks import as_text
from hyperagents.spec.variant import digest_of

LISTS = ("evals", "cases", "tests", "test_cases", "queries", "execution", "tasks")
_TARGETS = ("subagent_name", "skill_name", "agent_name", "agent", "skill", "surface", "name")
PROMPTS = ("input", "prompt", "task", "query", "question")
ANSWERS = ("expected", "expected_output", "expected_answer", "answer", "reference", "ideal", "label")
CRITERIA = ("assertions", "expectations", "expects", "expected_behavior", "evaluation_criteria", "graders")
_WORDINGS = ("text", "check", "description", "name")
_CHECKED = ("value", "tool", "path", "before")  # the keys that say what an assertion checks in code
_REFINING = ("after", "input_match", "min", "max", "count", "file", "in", "weight")

_KNOWN = {
    *LISTS,
    *_TARGETS,
    *PROMPTS,
    *ANSWERS,
    *CRITERIA,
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
    """A key in our spelling: `Question ID`, `questionId` and `question-id` are all `question_id`."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.strip(" \t\xa0\ufeff:*"))).lower()


def _respelled(entry: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The entry with known keys in our spelling, unless it has that spelling too."""
    respelled = {}
    for key, value in entry.items():
        spelling = key if key in known else plain_key(key)
        if spelling in known and spelling not in entry:
            respelled[spelling] = value
        else:
            respelled[key] = value
    return respelled


def target_of(data: object) -> str | None:
    """The name of the agent or skill that the set is for."""
    names = [data.get(key) for key in _TARGETS] if isinstance(data, dict) else []
    return next((name for name in names if isinstance(name, str)), None)


def as_task_list(data: object, name: str) -> object:
    """Turn an eval set into a list of tasks.

    A list that has `question_id`s is the user's own, and stays as it is. So does anything that is no eval set.
    """
    if isinstance(data, dict):
        data = _respelled(data, _KNOWN)
        sides = {key: data[key] for key in ("should_trigger", "should_not_trigger") if isinstance(data.get(key), list)}
        triggers = []
        for key, entries in sides.items():
            for entry in entries:
                trigger = entry if isinstance(entry, dict) else {"query": entry}
                triggers.append(trigger | {"should_trigger": key == "should_trigger"})
        lists = [data[key] for key in LISTS if isinstance(data.get(key), list)]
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
    is_routing = None in owners and all(owner is None or _NAME.fullmatch(str(owner)) for owner in owners)
    tasks = []
    times_seen = Counter[str]()
    for number, entry in enumerate(data, 1):
        task = _task(_respelled(entry, _KNOWN), f"{name}: task {number}", is_routing=is_routing)
        if task["question_id"] is None:
            task["question_id"] = made_id(task["input"], times_seen)
        tasks.append(task)
    return tasks


def made_id(task_input: object, times_seen: Counter[str]) -> str:
    """An id from a task's content, so that adding a task renames no other. `times_seen` is the whole file's."""
    digest = digest_of(task_input)[:8]
    times_seen[digest] += 1
    return digest if times_seen[digest] == 1 else f"{digest}-{times_seen[digest]}"


def _with_usual_keys(task: dict[str, Any]) -> dict[str, Any]:
    """Add `input`, `expected` and `assertions` where the task has them under other names.

    A script may read any key of its own, so none is taken away.
    """
    respelled = _respelled(task, _KNOWN)
    completed = dict(task)
    for usual_key, synonyms in (("input", PROMPTS), ("expected", ANSWERS)):
        present = [key for key in synonyms if key in respelled]
        if len(present) == 1:
            completed[usual_key] = respelled[present[0]]
    criteria = []
    for key in CRITERIA:
        if key != "assertions":
            criteria += _criteria(respelled, key)
    if criteria:
        completed["assertions"] = [*_criteria(task, "assertions"), *criteria]
    return completed


def _criteria(task: dict[str, Any], key: str) -> list[Any]:
    """The assertions under one of a task's keys.

    What cannot be read may be meant for a script, so it is kept. A built-in domain then refuses it.
    """
    written = task.get(key)
    if key == "graders" and not (isinstance(written, list) and all(isinstance(grader, dict) for grader in written)):
        return []  # the names of whoever graded it
    try:
        return _assertions(written, key)
    except InputError:
        return written if isinstance(written, list) else [written]


def _task(entry: dict[str, Any], where: str, *, is_routing: bool) -> dict[str, Any]:
    """The task for an entry of an eval set. Its `question_id` is none if the entry has no `id`."""
    prompt_keys = [key for key, value in entry.items() if key in PROMPTS and value not in (None, "")]
    answer_keys = [key for key in ANSWERS if entry.get(key) not in (None, "")]
    if not prompt_keys:
        raise InputError(f'{where} has no "prompt", "task", "query" or "input"')
    if len(answer_keys) > 1 and answer_keys[0] != "expected":
        raise InputError(
            f'{where} has both "{answer_keys[0]}" and "{answer_keys[1]}". Name the right answer "expected"'
        )
    used = {*prompt_keys, "id", "expected", *answer_keys[:1], "should_trigger", "should_not_trigger", *CRITERIA}
    # Beside an `input`, a `prompt` may be the path of the agent's own file.
    prompt_is_path = len(prompt_keys) > 1 and str(entry.get("prompt")).endswith(".md")
    parts = [entry[key] for key in prompt_keys if not (key == "prompt" and prompt_is_path)]
    task_input = "\n\n".join(map(as_text, parts)) if len(parts) > 1 else parts[0]
    task = {"question_id": entry.get("id"), "input": task_input}
    expected = entry[answer_keys[0]] if answer_keys else None
    assertions = [assertion for key in CRITERIA for assertion in _assertions(entry.get(key), f'{where}: "{key}"')]
    if isinstance(expected, dict) and expected.keys() & {"must_include", "must_not"}:
        assertions += _assertions(expected.get("must_include"), where)
        assertions += [f"It does not do this: {text}" for text in _assertions(expected.get("must_not"), where)]
    elif prompt_keys[0] == "query" and is_routing and "should_trigger" not in entry:
        task["route"] = expected
    elif expected is not None:
        task["expected"] = expected
    if assertions:
        task["assertions"] = assertions
    should_trigger = entry.get("should_trigger")
    if isinstance(should_trigger, bool):
        task["should_trigger"] = should_trigger
    elif isinstance(should_trigger, str) and should_trigger.strip().lower() in ("true", "false", "yes", "no"):
        task["should_trigger"] = should_trigger.strip().lower() in ("true", "yes")
    elif isinstance(should_trigger, str) or entry.keys() & {"should_trigger", "should_not_trigger"}:
        if not (should_trigger is None or _NAME.fullmatch(as_text(should_trigger))):
            raise InputError(f'{where}: "should_trigger" must be true, false or a name')
        task["route"] = should_trigger
    return task | {key: value for key, value in entry.items() if key not in used and key not in task}


def _assertions(written: object, where: str) -> list[Any]:
    """Read a mapping of assertions, a list of them, or one alone."""
    if not written:
        return []
    if isinstance(written, dict):
        return [f"{key}: {value}" for key, value in written.items()]
    items = written if isinstance(written, list) else [written]
    return [_assertion(item, where) for item in items]


def _assertion(item: object, where: str) -> Any:
    """Read one assertion. Prose stays text. One with a `type` and a `value` is checked in code, and stays an object."""
    fields: dict[str, Any] = item if isinstance(item, dict) else {"text": item}
    text = next((fields[key] for key in _WORDINGS if isinstance(fields.get(key), str) and fields[key].strip()), None)
    if "type" in fields and (fields.keys() & {*_CHECKED, "file", "in"} or not text):
        check: dict[str, Any] = {key: fields[key] for key in ("type", *_CHECKED, *_REFINING) if key in fields}
        if text:
            check["text"] = text
        return check
    if not text:
        raise InputError(f"{where} has an entry with no text: {item!r:.60}")
    if type(fields.get("weight")) in (int, float) and fields["weight"] != 1:
        return {"text": text, "weight": fields["weight"]}
    return text
