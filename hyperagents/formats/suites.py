"""promptfoo's tests, as tasks. A task that has `vars` is checked as promptfoo would check it."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats import templates
from hyperagents.formats.conversations import data_url, is_image, turns_in
from hyperagents.formats.evals import made_id
from hyperagents.formats.files import read_bytes
from hyperagents.formats.promptfoo_config import FILE, Json, Suite, as_list, as_object, loaded, matching, text_in
from hyperagents.spec.tasks import as_text, listing
from hyperagents.util import limits
from hyperagents.util.text import count

JUDGED = ("llm-rubric", "factuality", "model-graded-factuality", "model-graded-closedqa")
SCRIPTED = ("javascript", "python")
ON_TEXT = (
    *("equals", "contains", "icontains", "contains-any", "contains-all", "icontains-any", "icontains-all", "regex"),
    *("starts-with", "is-json", "contains-json", "levenshtein", "word-count"),
)
_READ_OPTIONS = ("transform", "prefix", "suffix")
_HARMLESS_OPTIONS = ("disableVarExpansion", "disableDefaultAsserts", "runSerially")
_SHORT_TYPES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_UNCHECKED = (
    r"similar|cost|latency|rouge-n|bleu|gleu|meteor|classifier|moderation|webhook|g-eval|answer-relevance"
    r"|finish-reason|(?:perplexity|context-|is-|contains-)[a-z-]*"
)
_PROGRAM = re.compile(rf"{FILE}(.*\.(?:py|[cm]?js|ts))(?::(\w+))?")


def from_promptfoo(suite: Suite, warnings: list[str] | None) -> list[Json]:
    """The suite's tests as tasks. A prompt that is written in the config is filled in, as each one's input."""
    tasks: list[Json] = []
    lost = Counter[str]()
    times_seen = Counter[str]()
    placeholders = set(re.findall(r"\{\{\s*(\w+)\s*\}\}", suite.prompt or ""))
    placeholders -= set(re.findall(r"(?:for|set) (\w+)", suite.prompt or ""))
    for number, test in enumerate(suite.tests, 1):
        where = f"{suite.name}: test {number}"
        test = _with_shared(_with_columns(test, suite.folder, where), suite, where)
        lost.update(f'the option "{key}"' for key in test["options"] if key not in (*_READ_OPTIONS, *_HARMLESS_OPTIONS))
        lost.update(f'"{key}"' for key in ("provider", "providerOutput", "assertScoringFunction") if key in test)
        for variables in _expanded(test, suite.folder):
            try:
                task = _task(suite, test, variables, warnings)
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None
            unknown = placeholders - variables.keys()
            lost.update(f"the placeholder {{{{{name}}}}}, which has no value," for name in unknown)
            lost.update({why for check in task.get("assertions", []) if (why := unsupported(check))})
            tasks.append({"question_id": made_id(task["input"], times_seen), **task})
            if len(tasks) > limits.TASKS:
                raise InputError(f"{suite.name}: its tests come to more than {limits.TASKS:,} tasks")
    if warnings is not None:
        warnings += [
            f"{suite.name}: {what} cannot be honoured, and is left out of {count(n, 'test')}."
            for what, n in lost.items()
        ]
        if empty := sum(all(map(unsupported, task["assertions"])) for task in tasks if "assertions" in task):
            warnings.append(f"{suite.name}: no assertion can be checked in {count(empty, 'test')}.")
    return tasks


def unsupported(check: Json) -> str | None:
    """The assertion in words, if it cannot be checked as promptfoo checks it."""
    kind = str(check.get("type"))
    if kind == "assert-set":
        inner = [unsupported(each) or each["type"] in JUDGED for each in check["assert"]]
        return 'an "assert-set" with a judged or unknown assertion' if any(inner) else None
    if kind in JUDGED:
        return f'"{kind}" with a "transform"' if "transform" in check else None
    if kind.removeprefix("not-") not in (*ON_TEXT, *SCRIPTED):
        return f'the assertion "{kind}"'
    is_program = isinstance(check.get("value"), str) and _PROGRAM.fullmatch(check["value"])
    return f'"{kind}" with a value from a program' if is_program else None


def _with_columns(test: Json, folder: Path, where: str) -> Json:
    """The test with what the columns of a table say, such as `__expected` and `__threshold`."""
    variables: Json = {}
    for entry in as_list(test.get("vars")):
        variables |= as_object(
            loaded(FILE + entry.removeprefix(FILE), folder, None) if isinstance(entry, str) else entry, where
        )
    special = {key: variables.pop(key) for key in list(variables) if str(key).startswith("__")}
    checks = [_from_column(cell) for key, cell in special.items() if key.startswith("__expected") and str(cell).strip()]
    options = {key: special[f"__{key}"] for key in ("prefix", "suffix") if special.get(f"__{key}")}
    test = test | {"vars": variables, "assert": [*as_list(test.get("assert")), *checks]}
    if threshold := special.get("__threshold"):
        if not re.fullmatch(r"\d*\.?\d+", str(threshold)):
            raise InputError(f'{where}: the "__threshold" {threshold} is not a number')
        test["threshold"] = float(threshold)
    return test | {"options": as_object(test.get("options"), where) | options}


def _from_column(cell: object) -> Json:
    """The assertion in an `__expected` column, such as `contains: Paris` or `levenshtein(2): Paris`."""
    text = as_text(cell).strip()
    kinds = "|".join([*ON_TEXT, *JUDGED, *SCRIPTED, *_SHORT_TYPES, _UNCHECKED])
    typed = re.fullmatch(rf"((?:not-)?(?:{kinds}))(?:\((\d*\.?\d+)\))?(?::(.*))?", text, re.DOTALL)
    if text.startswith(FILE) and (program := _PROGRAM.fullmatch(text)):
        return {"type": "python" if program[1].endswith(".py") else "javascript", "value": text}
    if not typed:
        return {"type": "equals", "value": text}
    check = {"type": _SHORT_TYPES.get(typed[1], typed[1]), "value": typed[3] and typed[3].strip()}
    return check | {"threshold": float(typed[2])} if typed[2] else check


def _with_shared(test: Json, suite: Suite, where: str) -> Json:
    shared = _with_columns(suite.shared, suite.folder, where)
    checks = [] if test["options"].get("disableDefaultAsserts") else shared["assert"]
    merged = {key: shared[key] | test[key] for key in ("vars", "options")}
    return shared | test | merged | {"assert": [*checks, *test["assert"]]}


def _expanded(test: Json, folder: Path) -> Iterator[Json]:
    """Every combination of the variables' values: a list of texts stands for a test with each of them."""
    choices = []
    for value in test["vars"].values():
        if isinstance(value, str) and value.startswith(FILE) and "*" in value:
            value = [FILE + str(path.absolute()) for path in matching(value, folder)]
        is_list_of_texts = isinstance(value, list) and value and isinstance(value[0], str)
        choices.append(value if is_list_of_texts and not test["options"].get("disableVarExpansion") else [value])
    return (dict(zip(test["vars"], chosen, strict=True)) for chosen in itertools.product(*choices))


def _task(suite: Suite, test: Json, variables: Json, warnings: list[str] | None) -> Json:
    """The task for one test, with one value for each of its variables. Raises `ValueError`."""
    values = {str(key): _variable(value, suite.folder, warnings) for key, value in variables.items()}
    for key, value in values.items():  # one variable may use another
        if isinstance(value, str):
            values[key] = re.sub(r"\{\{\s*(\w+)\s*\}\}", lambda name: as_text(values.get(name[1], name[0])), value)
    task: Json = {"input": listing(values), "vars": values}
    if _is_inline(suite):
        task["input"] = _filled(turns_in(suite.prompt or "") or suite.prompt, values)
    if checks := [_check(entry, without_last_line_ends(values), suite, warnings) for entry in test["assert"]]:
        task["assertions"] = checks
    options = {key: test["options"][key] for key in _READ_OPTIONS if test["options"].get(key)}
    if "transform" in options:
        options["transform"] = _program(options["transform"], suite.folder)
    if as_object(suite.request.get("response_format"), suite.name).get("type") == "json_schema":
        options["parsed"] = True  # promptfoo hands scripts such a reply as an object
    if options:
        task["options"] = options
    if test.get("threshold"):
        task["threshold"] = test["threshold"]
    return task


def _is_inline(suite: Suite) -> bool:
    """Whether the config itself holds a template."""
    return "{{" in (suite.prompt or "")


def _variable(value: object, folder: Path, warnings: list[str] | None) -> object:
    if not isinstance(value, str):
        return "" if value is None else value
    if _PROGRAM.fullmatch(value):
        raise ValueError(f"a variable is made by the program {value}, which is not run")
    if not value.startswith(FILE):
        return value
    path = folder / value.removeprefix(FILE)
    if is_image(path.name):
        return data_url(path.name, read_bytes(path, str(path)))
    if path.suffix.lower() in (".yaml", ".yml"):
        return templates.compact_json(loaded(value, folder, warnings))
    return text_in(path, warnings)


def without_last_line_ends(variables: Json) -> Json:
    """The variables as promptfoo fills them in."""
    return {name: value.removesuffix("\n") if isinstance(value, str) else value for name, value in variables.items()}


def _check(entry: object, values: Json, suite: Suite, warnings: list[str] | None) -> Json:
    written = as_object(entry, suite.name)
    check: Json = {key: written[key] for key in ("type", "value", "weight", "threshold", "config") if key in written}
    kind = str(check.get("type")).removeprefix("not-")
    value = check.get("value")
    if "transform" in written:
        check["transform"] = _program(written["transform"], suite.folder)
    if kind == "assert-set":
        check["assert"] = [_check(each, values, suite, warnings) for each in as_list(written.get("assert"))]
    elif kind in SCRIPTED:
        check["value"] = _program(value if str(value).startswith(FILE) else _filled(value, values), suite.folder)
    elif isinstance(value, str) and value.startswith(FILE) and not _PROGRAM.fullmatch(value):
        data = loaded(value, suite.folder, warnings)
        check["value"] = text_in(suite.folder / value.removeprefix(FILE), warnings).strip() if data is value else data
    elif isinstance(value, str | list):
        check["value"] = _filled(value, values)
    return check


def _program(written: object, folder: Path) -> object:
    """Code that is written inline stays text. That in a file is read in, so that the task holds all that it needs."""
    program = _PROGRAM.fullmatch(str(written))
    if not program:
        return written
    language = "python" if program[1].endswith(".py") else "javascript"
    return {"language": language, "source": text_in(folder / program[1], None), "function": program[2]}


def _filled(template: Any, values: Json) -> Any:
    return templates.fill_strings(template, "promptfoo", values, [])
