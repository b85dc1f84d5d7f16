"""A promptfoo config, with the files that it names and its `$ref`s read in."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.evals import PROMPTS
from hyperagents.formats.files import parse_json, read_bytes, to_text
from hyperagents.formats.tables import records_in
from hyperagents.formats.yaml_text import parse_yaml

Json = dict[str, Any]
Parse = Callable[[Path, str, list[str] | None], Any]  # reads a file of tasks, in any format
FILE = "file://"
_PROGRAM = re.compile(r"\.(py|[cm]?js|ts)(:|$)")
_DATA = (".json", ".yaml", ".yml")
_PROVIDER = re.compile(r"(openai)(?::chat|:responses)?:([^:]+|ft:.+)|(anthropic)(?::messages)?:([^:]+)")
_REQUEST_KEYS = (
    *(
        "temperature",
        "top_p",
        "top_k",
        "max_tokens",
        "max_completion_tokens",
        "stop",
        "stop_sequences",
        "seed",
        "tools",
    ),
    *("tool_choice", "response_format", "frequency_penalty", "presence_penalty", "reasoning_effort", "thinking"),
)
_UNREAD = ("scenarios", "extensions", "nunjucksFilters", "derivedMetrics", "redteam", "env")
_MOST_REFERENCES = 50  # inside one another


@dataclass(frozen=True)
class Suite:
    """A promptfoo config. Only its first prompt and its first provider are measured."""

    name: str
    folder: Path
    tests: list[Json]
    shared: Json  # its `defaultTest`
    prompt: str | None  # where it is written in the config
    prompt_key: str  # the key of that text
    prompt_file: Path | None
    model: str | None  # by our name for it
    request: Json  # what the provider's settings add to a request


def is_promptfoo(data: object) -> bool:
    """Whether this is promptfoo's config, or a list of its tests."""
    tests = data.get("tests") if isinstance(data, dict) else data
    if isinstance(tests, list) and any(map(_is_test, tests)):
        return True
    return isinstance(data, dict) and {"prompts", "providers"} <= data.keys()


def _is_test(test: object) -> bool:
    return isinstance(test, dict) and "vars" in test and test.keys().isdisjoint(("question_id", *PROMPTS))


def read(data: Any, path: Path, name: str, warnings: list[str] | None, parse: Parse) -> Suite:
    """`warnings` gets what the config has that is not honoured."""
    folder = path.parent
    config = _dereferenced(data, data, folder, name) if isinstance(data, dict) else {"tests": data}
    lost = [f'"{key}" is not read' for key in _UNREAD if config.get(key)]
    prompts = list(config["prompts"]) if isinstance(config.get("prompts"), dict) else as_list(config.get("prompts"))
    providers = [loaded(provider, folder, warnings) for provider in as_list(config.get("providers"))]
    for kind, listed in (("prompts", prompts), ("providers", providers)):
        if len(listed) > 1:
            lost.append(f"only the first of its {len(listed)} {kind} is measured")
    prompt = prompts[0] if prompts else None
    prompt_key = "prompts" if isinstance(config.get("prompts"), str) else "prompts.0"
    settings: Json = {}
    if isinstance(prompt, dict):
        settings = as_object(prompt.get("config"), name)
        prompt_key += ".raw" if "raw" in prompt else ".id"
        prompt = prompt.get("raw") or prompt.get("id")
    prompt_file = _prompt_file(prompt, folder)
    if prompt_file and _PROGRAM.search(prompt_file.name):
        lost.append(f"its prompt is made by the program {prompt_file.name}, which is not run")
    model, request = _provider(providers[0], settings, folder, lost) if providers else (None, {})
    if warnings is not None:
        warnings += [f"{name}: {what}." for what in lost]
    return Suite(
        name,
        folder,
        tests=[test for entry in as_list(config.get("tests")) for test in _tests(entry, folder, name, warnings, parse)],
        shared=as_object(loaded(config.get("defaultTest"), folder, warnings), name),
        prompt=prompt if isinstance(prompt, str) and not prompt_file else None,
        prompt_key=prompt_key,
        prompt_file=prompt_file,
        model=model,
        request=request,
    )


def _prompt_file(prompt: object, folder: Path) -> Path | None:
    if not isinstance(prompt, str) or not (prompt.startswith(FILE) or re.fullmatch(r"[\w./*-]+\.\w{1,6}", prompt)):
        return None
    return (matching(prompt, folder) or [folder / prompt.removeprefix(FILE)])[0]


def holds_several_prompts(path: Path) -> bool:
    return path.suffix == ".txt" and bool(re.search(rb"\n---\s*\n", read_bytes(path, path.name)))


def matching(pattern: str, folder: Path) -> list[Path]:
    """The files that a name with `*` stands for. Any other name stands for itself."""
    pattern = pattern.removeprefix(FILE)
    return sorted(folder.glob(pattern)) if "*" in pattern and not pattern.startswith("/") else [folder / pattern]


def _provider(provider: object, settings: Json, folder: Path, lost: list[str]) -> tuple[str | None, Json]:
    """The provider's model and its settings. What cannot be honoured is added to `lost`."""
    fields: Json = provider if isinstance(provider, dict) else {"id": provider}
    if "id" not in fields and len(fields) == 1:
        ((identifier, inner),) = fields.items()
        fields = as_object(inner, "providers") | {"id": identifier}
    settings = as_object(fields.get("config"), "providers") | settings
    unread = [*(key for key in settings if key not in _REQUEST_KEYS), *(fields.keys() & {"transform", "env"})]
    lost += [f'the provider\'s "{key}" is not read' for key in unread]
    request = {key: loaded(value, folder, None) for key, value in settings.items() if key in _REQUEST_KEYS}
    if isinstance(request.get("tools"), list):
        request["tools"] = [tool for entry in request["tools"] for tool in as_list(loaded(entry, folder, None))]
    known = _PROVIDER.fullmatch(str(fields.get("id")))
    if not known:
        if fields.get("id") != "echo":
            lost.append(f"the provider {fields.get('id')} is not called. The domain's model is, in its place")
        return None, request
    return (f"openai/{known[2]}" if known[1] else known[4]), request


def _tests(entry: object, folder: Path, name: str, warnings: list[str] | None, parse: Parse) -> list[Json]:
    """The tests that one entry of `tests` stands for."""
    if not isinstance(entry, str):
        test = as_object(entry, name)
        if "path" in test:
            raise InputError(f"{name}: its tests are made by the program {test['path']}, which is not run")
        return [test]
    if _PROGRAM.search(entry) or re.match(r"(?!file)\w+://", entry):
        raise InputError(f"{name}: tests are read from files of data, and not from {entry}")
    tests = []
    for path in matching(entry, folder):
        if path.suffix.lower() == ".csv":
            tests += [{"vars": row} for row in records_in(text_in(path, warnings), path.name)]
        else:
            data = parse(path, path.name, warnings)
            tests += as_list(_dereferenced(data, data, path.parent, name))
    tests = [as_object(test, name) for test in tests]
    return [test if test.keys() & {"vars", "assert"} else {"vars": test} for test in tests]


def _dereferenced(node: Any, root: Any, folder: Path, name: str, depth: int = 0) -> Any:
    """The data with each `$ref` replaced. One that leads nowhere in the config belongs to a JSON schema, and stays."""
    if isinstance(node, list):
        return [_dereferenced(item, root, folder, name, depth) for item in node]
    if not isinstance(node, dict):
        return node
    members = {key: _dereferenced(value, root, folder, name, depth) for key, value in node.items()}
    if not isinstance(node.get("$ref"), str) or "://" in node["$ref"].removeprefix(FILE):
        return members
    if depth > _MOST_REFERENCES:
        raise InputError(f'{name}: the "$ref" {node["$ref"]} leads back to itself')
    file, _, pointer = node["$ref"].removeprefix(FILE).partition("#")
    found = home = _data_in(folder / file, None) if file else root
    try:
        for step in filter(None, pointer.split("/")):
            found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        if pointer.startswith(("/$defs", "/definitions")):
            return members
        raise InputError(f'{name}: there is nothing at the "$ref" {node["$ref"]}') from None
    if not (file or pointer):
        return members
    found = _dereferenced(found, home, folder, name, depth + 1)
    del members["$ref"]
    return found | members if isinstance(found, dict) else found


def text_in(path: Path, warnings: list[str] | None) -> str:
    return to_text(read_bytes(path, str(path)), path.name, warnings)


def _data_in(path: Path, warnings: list[str] | None) -> Any:
    parse = parse_json if path.suffix.lower() == ".json" else parse_yaml
    return parse(text_in(path, warnings), str(path))


def loaded(value: Any, folder: Path, warnings: list[str] | None) -> Any:
    """The value, or the data in the JSON or YAML file that it names with `file://`."""
    if isinstance(value, str) and value.startswith(FILE) and value.lower().endswith(_DATA):
        return _data_in(folder / value.removeprefix(FILE), warnings)
    return value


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
