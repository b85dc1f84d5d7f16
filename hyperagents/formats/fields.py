"""Data sets as they are published, whose keys are not ours: which is the input, which the answer and which the id."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.conversations import is_conversation
from hyperagents.formats.evals import ANSWERS, CRITERIA, LISTS, PROMPTS, made_id, plain_key
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.spec.tasks import listing

Row = dict[str, Any]
Fields = Mapping[str, str]  # by our key, the user's. "rows" is the key of the list.
INPUTS = ("problem", "text", "instruction", "sentence", "message", "messages", "conversation", "utterance", "inputs")
OUTPUTS = (
    *("target", "output", "outputs", "final_answer", "correct_answer", "ground_truth", "gold", "answer_key", "answers"),
    *("solution", "completion", "response", "label_text", "intent", "category", "class"),
)
GIVE_FIELDS = f'write a domain in {CONFIG_PATH} with "fields": {{"input": KEY, "expected": KEY}}'
_IDS = ("question_id", "id", "task_id", "key", "unique_id", "uid")
_BOOKKEEPING = ("split", "must_pass", "scoring", "tolerance")
_ROUTING = ("should_trigger", "should_not_trigger", "route")


def mapped(data: Any, fields: Fields, name: str, *, needs_answers: bool = True) -> Any:
    """The rows as tasks, by the `fields` that are given and by the usual names for the rest.

    Data that has our own names is left as it is, unless it `needs_answers` and has none.
    """
    rows = _rows(data, fields, name)
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        return data
    keys = {plain_key(str(key)): key for row in rows for key in row}
    has_input = any(key in keys for key in PROMPTS)
    is_scored = any(key in keys for key in (*ANSWERS, *CRITERIA, *_ROUTING, "verify", "outcome", "vars"))
    if not fields.keys() - {"rows"} and has_input and (is_scored or not needs_answers):
        return data if isinstance(data, dict) and not fields and keys_of_lists(data) & set(LISTS) else rows
    chosen = {
        "question_id": _first(_IDS, keys),
        "input": _first((*PROMPTS, *INPUTS, *(key for key in keys if key.endswith(("_message", "_question")))), keys),
        "expected": None if "expected" in fields else _answer_key(keys, name),
    } | {ours: theirs for ours, theirs in fields.items() if ours != "rows"}
    if not any(chosen[ours] for ours in ("input", "expected")):
        named = ", ".join(map(str, keys.values()))[:200]
        raise InputError(
            f"{name}: none of its keys ({named}) is known as the input or the answer. Rename them, or {GIVE_FIELDS}"
        )
    for ours, theirs in fields.items():
        if ours != "rows" and all(_at(row, theirs) is None for row in rows):
            raise InputError(f'{name}: no row has "{theirs}", which "fields" gives for "{ours}"')
    tasks = [_task(row, chosen, f"{name}: task {number}") for number, row in enumerate(filter(None, rows), 1)]
    identifiers = {str(task["question_id"]) for task in tasks if task["question_id"] is not None}
    if len(identifiers) < len(tasks) and "question_id" not in fields:
        times_seen = Counter[str]()
        for task in tasks:
            task["question_id"] = made_id(task["input"], times_seen)
    return tasks


def is_answer_name(key: str) -> bool:
    """Whether a key in our spelling is one that answers are kept under."""
    return key in (*ANSWERS, *OUTPUTS) or key.startswith(("expected_", "correct_", "gold_"))


def _answer_key(keys: Mapping[str, str], name: str) -> str | None:
    """Raises `InputError` if several keys could be the answer. A worked solution yields to a final answer."""
    if ours := _first(("label_text", *ANSWERS), keys):
        return ours
    found = [keys[key] for key in keys if is_answer_name(key) and key != "solution"]
    if len(found) > 1:
        raise InputError(
            f'{name}: the answer could be "{found[0]}" or "{found[1]}". Rename one "expected", or {GIVE_FIELDS}'
        )
    return found[0] if found else keys.get("solution")


def keys_in(data: object, depth: int = 3) -> set[str]:
    """The keys of a file's rows, in our spelling, wherever the rows are."""
    if not isinstance(data, dict | list) or not depth:
        return set()
    keys = {plain_key(str(key)) for key in data} if isinstance(data, dict) else set()
    return keys.union(
        *(keys_in(inner, depth - 1) for inner in (data.values() if isinstance(data, dict) else data[:50]))
    )


def keys_of_lists(data: Row) -> set[str]:
    return {plain_key(str(key)) for key, value in data.items() if isinstance(value, list)}


def _first(names: Iterable[str], keys: Mapping[str, str]) -> str | None:
    return next((keys[name] for name in names if name in keys), None)


def _at(data: Any, path: str | None) -> Any:
    """The value at a key, or at a path such as `answers.text.0`."""
    if path is None or (isinstance(data, dict) and path in data):
        return path and data[path]
    for step in path.split("."):
        if isinstance(data, dict):
            data = next((value for key, value in data.items() if plain_key(str(key)) == plain_key(step)), None)
        else:
            data = data[int(step)] if isinstance(data, list) and step.isdecimal() and int(step) < len(data) else None
    return data


def _rows(data: Any, fields: Fields, name: str) -> Any:
    """The list of rows, wherever in the file it is. Lists that are named for splits are joined."""
    if "rows" in fields:
        if not isinstance(rows := _at(data, fields["rows"]), list):
            raise InputError(f'{name}: there is no list at "{fields["rows"]}", which "fields" gives for "rows"')
        return rows
    if not isinstance(data, dict):
        return data
    lists = {
        key: value for key, value in data.items() if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if len(lists) == 1:
        return next(iter(lists.values()))
    splits = {"train": "train", "validation": "val", "val": "val", "dev": "val", "test": "test"}
    if lists and lists.keys() <= splits.keys():
        return [row | {"split": splits[key]} for key, rows in lists.items() for row in rows]
    return data


def _task(row: Row, chosen: Mapping[str, str | None], where: str) -> Row:
    """The answer is moved to `expected`, so that no template can show it. Other keys stay, for templates to use."""
    task = {key: value for key, value in row.items() if key not in (chosen["expected"], chosen["question_id"])}
    task |= {ours: _at(row, theirs) for ours, theirs in chosen.items()}
    if chosen["input"] == "input" and row.get("instruction"):
        task["input"] = "\n\n".join(filter(None, [task.pop("instruction"), task["input"]]))
    if is_conversation(turns := task["input"]) and not chosen["expected"] and turns[-1]["role"] == "assistant":
        task.pop(str(chosen["input"]))
        task |= {"input": turns[:-1], "expected": turns[-1].get("tool_calls") or turns[-1].get("content")}
    if not chosen["input"]:
        variables = {key: task.pop(key) for key in list(task) if key not in (*chosen, *_BOOKKEEPING)}
        variables = {key: value for key, value in variables.items() if not is_answer_name(plain_key(key))}
        task |= {"input": listing(variables), "vars": variables}
    elif chosen["input"] == "inputs" and isinstance(row.get("inputs"), dict):
        task |= {"input": listing(row["inputs"]), "vars": task.pop("inputs")}
    if chosen["expected"] == "outputs" and isinstance(task["expected"], dict) and len(task["expected"]) == 1:
        (task["expected"],) = task["expected"].values()
    if task["input"] in (None, "", []):
        raise InputError(f'{where} has nothing under "{chosen["input"] or "input"}"')
    if task["expected"] is None:
        del task["expected"]
    return task
