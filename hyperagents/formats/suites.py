"""Other tools' test suites, as eval sets: promptfoo's tests, and the cases of a Claude Code plugin."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats import front_matter
from hyperagents.formats.evals import PROMPTS
from hyperagents.formats.files import read_bytes, to_text
from hyperagents.formats.yaml_text import parse_yaml
from hyperagents.spec.tasks import as_text
from hyperagents.util import limits

Json = dict[str, Any]
Load = Callable[[Path, str], Any]
CASE_FILES = ("prompt.md", "case.yaml")
_FILE = "file://"
_VARIABLE = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


def is_promptfoo(data: object) -> bool:
    tests = data.get("tests") if isinstance(data, dict) else data
    has_vars = isinstance(tests, list) and any(
        isinstance(own, dict) and "vars" in own and own.keys().isdisjoint(("question_id", *PROMPTS)) for own in tests
    )
    return has_vars or (isinstance(data, dict) and {"prompts", "providers"} <= data.keys())


def from_promptfoo(data: Any, folder: Path, name: str, load: Load) -> list[Json]:
    """A prompt that is written in the file is filled in. One in a file of its own is taken to be the target."""
    config = data if isinstance(data, dict) else {"tests": data}
    prompt = next(iter(_each(config.get("prompts"))), None)
    shared = _object(config.get("defaultTest"), name)
    template = prompt if isinstance(prompt, str) and not prompt.startswith(_FILE) and "{{" in prompt else None
    if re.search(r"\{[{%]", _VARIABLE.sub("", template or "")):
        raise InputError(f"{name}: its prompt uses more of a template than {{{{name}}}}, which cannot be filled in")
    tests = []
    for entry in _each(config.get("tests")):
        file = entry.removeprefix(_FILE) if isinstance(entry, str) else None
        tests += _each(load(folder / file, file)) if file else [entry]
    tasks = []
    for number, test in enumerate((_object(own, name) for own in tests), 1):
        given = _object(shared.get("vars"), name) | _object(test.get("vars", {} if "assert" in test else test), name)
        options = _object(shared.get("options"), name) | _object(test.get("options"), name)
        checks = [*_each(shared.get("assert")), *_each(test.get("assert"))]
        for values in [given] if options.get("disableVarExpansion") else _expanded(given):
            tasks.append(_task(template, values, checks, folder, f"{name}: test {number}"))
            if len(tasks) > limits.TASKS:
                raise InputError(f"{name}: its tests come to more than {limits.TASKS:,} tasks")
    return tasks


def _expanded(values: Json) -> Iterator[Json]:
    """A list of texts stands for a test with each of them."""
    choices = [own if own and isinstance(own, list) and isinstance(own[0], str) else [own] for own in values.values()]
    return (dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*choices))


def _task(template: str | None, given: Json, checks: list[Any], folder: Path, name: str) -> Json:
    values = {key: _loaded(value, folder) for key, value in given.items()}
    columns = [_from_column(value) for key, value in values.items() if key.startswith("__expected") and value]
    values = {key: value for key, value in values.items() if not key.startswith("__")}
    if missing := [key for key in _VARIABLE.findall(template or "") if key not in values]:
        raise InputError(f'{name} has no value for "{missing[0]}"')
    listing = (
        as_text(*values.values()) if len(values) == 1 else "\n".join(f"{k}: {as_text(v)}" for k, v in values.items())
    )
    assertions = [
        check | {"value": _filled(_loaded(check["value"], folder), values)} if "value" in check else check
        for check in (_object(own, name) for own in (*checks, *columns))
    ]
    return {"input": _filled(template, values) if template else listing, "assertions": assertions, "vars": values}


def from_cases(folder: Path, name: str) -> list[Json]:
    """`folder` is one case, or holds them."""
    cases = sorted({path.parent for file in CASE_FILES for path in folder.rglob(file)})
    if not cases:
        raise InputError(f"{name}: a folder of tasks needs a prompt.md or a case.yaml for each case")
    tasks = []
    for case in cases:
        where = f"{name}: {case.name}"
        config = _object(parse_yaml(_text(own), where) or {} if (own := case / "case.yaml").is_file() else {}, where)
        prompt = _split(own)[1] if (own := case / "prompt.md").is_file() else None
        graders = [_object(own, where) for own in _each(config.get("graders"))]
        graders += [{"criteria": body} | fields for fields, body in map(_split, sorted(case.glob("graders/*.md")))]
        asked = prompt or _object(config.get("execution"), where).get("prompt")
        tasks.append(
            {
                "id": case.relative_to(folder).as_posix().strip(".") or case.name,
                "input": asked,
                "assertions": list(map(_assertion, graders)),
            }
        )
    return tasks


def _from_column(cell: object) -> Json:
    typed = re.fullmatch(r"([a-z-]+): *(.*)|(is-json)", as_text(cell), re.DOTALL)
    return {"type": typed[1] or typed[3], "value": typed[2]} if typed else {"type": "equals", "value": cell}


def _assertion(grader: Json) -> object:
    """One that we cannot check keeps its own type, and is refused by name later."""
    kind = grader.get("type", "llm")
    if kind == "llm" and grader.get("criteria"):
        return grader["criteria"]
    if (
        kind == "regex"
        and grader.get("target", "last_message") == "last_message"
        and (match := grader.get("match", "contains")) in ("contains", "not_contains")
    ):
        flags = "".join(sorted(set(str(grader.get("flags", ""))) & set("ims")))
        return {
            "type": "not-" * (match != "contains") + "regex",
            "value": f"(?{flags})" * bool(flags) + str(grader.get("pattern", "")),
        }
    return {"type": f"plugin {kind}"}


def _split(path: Path) -> tuple[Json, str]:
    text = _text(path)
    return {field.name: field.text.strip() for field in front_matter.fields_of(text)}, text[
        front_matter.body_start(text) :
    ].strip()


def _text(path: Path) -> str:
    return to_text(read_bytes(path, str(path)), str(path))


def _loaded(value: object, folder: Path) -> object:
    return _text(folder / value.removeprefix(_FILE)) if isinstance(value, str) and value.startswith(_FILE) else value


def _filled(value: Any, values: Json) -> Any:
    return (
        _VARIABLE.sub(lambda found: as_text(values.get(found[1], found[0])), value) if isinstance(value, str) else value
    )


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _object(value: object, name: str) -> Json:
    if not isinstance(value, dict | None):
        raise InputError(f"{name}: expected keys and values, not {value!r:.60}")
    return value or {}
