"""promptfoo's tests, as an eval set."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.evals import PROMPTS
from hyperagents.formats.files import read_bytes, to_text
from hyperagents.spec.tasks import as_text
from hyperagents.util import limits

Json = dict[str, Any]
Load = Callable[[Path, str, list[str] | None], Any]
_FILE = "file://"
_VARIABLE = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


def is_promptfoo(data: object) -> bool:
    """Whether this is promptfoo's config, or a list of its tests."""
    tests = data.get("tests") if isinstance(data, dict) else data
    if isinstance(tests, list) and any(map(_is_promptfoo_test, tests)):
        return True
    return isinstance(data, dict) and {"prompts", "providers"} <= data.keys()


def _is_promptfoo_test(test: object) -> bool:
    return isinstance(test, dict) and "vars" in test and test.keys().isdisjoint(("question_id", *PROMPTS))


def from_promptfoo(data: Any, folder: Path, name: str, load: Load, warnings: list[str] | None) -> list[Json]:
    """Turn promptfoo's tests into tasks.

    A prompt that is written in the file is filled in. One in a file of its own is taken to be the target.
    """
    config = data if isinstance(data, dict) else {"tests": data}
    prompt = next(iter(as_list(config.get("prompts"))), None)
    shared = as_object(config.get("defaultTest"), name)
    template = prompt if isinstance(prompt, str) and not prompt.startswith(_FILE) and "{{" in prompt else None
    if re.search(r"\{[{%]", _VARIABLE.sub("", template or "")):
        raise InputError(f"{name}: its prompt uses more of a template than {{{{name}}}}, which cannot be filled in")
    tests = []
    for entry in as_list(config.get("tests")):
        if isinstance(entry, str) and (file := entry.removeprefix(_FILE)):
            tests += as_list(load(folder / file, file, warnings))
        else:
            tests.append(entry)
    tasks = []
    for number, entry in enumerate(tests, 1):
        test = as_object(entry, name)
        bare_variables = {} if "assert" in test else test  # a row of a table has no `vars` around them
        variables = as_object(shared.get("vars"), name) | as_object(test.get("vars", bare_variables), name)
        options = as_object(shared.get("options"), name) | as_object(test.get("options"), name)
        checks = [*as_list(shared.get("assert")), *as_list(test.get("assert"))]
        combinations = [variables] if options.get("disableVarExpansion") else _expanded(variables)
        for values in combinations:
            tasks.append(_task(template, values, checks, folder, f"{name}: test {number}", warnings))
            if len(tasks) > limits.TASKS:
                raise InputError(f"{name}: its tests come to more than {limits.TASKS:,} tasks")
    return tasks


def _expanded(variables: Json) -> Iterator[Json]:
    """Every combination of the variables' values: a list of texts stands for a test with each of them."""
    choices = []
    for value in variables.values():
        is_list_of_texts = isinstance(value, list) and value and isinstance(value[0], str)
        choices.append(value if is_list_of_texts else [value])
    return (dict(zip(variables, chosen, strict=True)) for chosen in itertools.product(*choices))


def _task(
    template: str | None, variables: Json, checks: list[Any], folder: Path, name: str, warnings: list[str] | None
) -> Json:
    """The task for one test, with one value for each of its variables."""
    values = {key: _loaded(value, folder, warnings) for key, value in variables.items()}
    columns = [_from_column(value) for key, value in values.items() if key.startswith("__expected") and value]
    values = {key: value for key, value in values.items() if not key.startswith("__")}
    if missing := [key for key in _VARIABLE.findall(template or "") if key not in values]:
        raise InputError(f'{name} has no value for "{missing[0]}"')
    if len(values) == 1:
        listing = as_text(*values.values())
    else:
        listing = "\n".join(f"{key}: {as_text(value)}" for key, value in values.items())
    assertions = []
    for entry in (*checks, *columns):
        check = as_object(entry, name)
        if "value" in check:
            check = check | {"value": _filled(_loaded(check["value"], folder, warnings), values)}
        assertions.append(check)
    return {"input": _filled(template, values) if template else listing, "assertions": assertions, "vars": values}


def _from_column(cell: object) -> Json:
    """The assertion in an `__expected` column, such as `contains: Paris`."""
    typed = re.fullmatch(r"([a-z-]+): *(.*)|(is-json)", as_text(cell), re.DOTALL)
    return {"type": typed[1] or typed[3], "value": typed[2]} if typed else {"type": "equals", "value": cell}


def text_in(path: Path, warnings: list[str] | None) -> str:
    return to_text(read_bytes(path, str(path)), str(path), warnings)


def _loaded(value: object, folder: Path, warnings: list[str] | None) -> object:
    """The value, or the text of the file that it names with `file://`."""
    if isinstance(value, str) and value.startswith(_FILE):
        return text_in(folder / value.removeprefix(_FILE), warnings)
    return value


def _filled(value: Any, values: Json) -> Any:
    """The value, with each known `{{name}}` in it filled in."""
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(lambda variable: as_text(values.get(variable[1], variable[0])), value)


def as_list(value: Any) -> list[Any]:
    """As a list, what may be written as a list, as one item or not at all."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_object(value: object, name: str) -> Json:
    """The value, which must be a mapping. Null stands for an empty one."""
    if not isinstance(value, dict | None):
        raise InputError(f"{name}: expected keys and values, not {value!r:.60}")
    return value or {}
