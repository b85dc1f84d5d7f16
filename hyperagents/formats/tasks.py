"""A file of tasks, in any format that we read, as a list of objects that each have a `question_id`."""

from __future__ import annotations

import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats import plugin_cases, promptfoo_config, suites, tables
from hyperagents.formats.evals import ANSWERS, as_task_list, plain_key
from hyperagents.formats.fields import INPUTS, OUTPUTS, Fields, mapped
from hyperagents.formats.files import parse_json, read_bytes, to_text
from hyperagents.formats.yaml_text import parse_yaml
from hyperagents.spec.config import DomainConfig
from hyperagents.util import limits

TASK_SUFFIXES = (
    ".json",
    ".jsonl",
    ".yaml",
    ".yml",
    ".csv",
    ".tsv",
    ".xlsx",
    ".parquet",
    ".jsonl.gz",
    ".json.gz",
    ".csv.gz",
)
_OUR_KEYS = ("question_id", "input", "expected", "split", "must_pass")


def read_tasks(
    path: Path, name: str, warnings: list[str] | None = None, fields: Fields | None = None
) -> list[dict[str, Any]]:
    """Read and check a file's tasks. `warnings` gets what is lost, and each file that is not UTF-8.

    With `fields`, even none, the names that published data sets use are known too.
    """
    return tasks_in(load(path, name, warnings, fields), name, fields)


def tasks_in(data: object, name: str, fields: Fields | None, *, needs_answers: bool = True) -> list[dict[str, Any]]:
    """The checked tasks in what `load` gave."""
    if fields is not None:
        data = mapped(data, fields, name, needs_answers=needs_answers)
    return checked_tasks(as_task_list(data, name), name)


def reading_warnings(root: Path, names: Iterable[str]) -> list[str]:
    """What is lost in reading these files, and which of them, or of those that they include, are not UTF-8."""
    warnings: list[str] = []
    for name in dict.fromkeys(names):
        of_file: list[str] = []
        with contextlib.suppress(InputError):  # it may be absent, or in a format that only a plug-in reads
            load(root / name, name, of_file, {})
            warnings += of_file
    return warnings


def load(path: Path, name: str, warnings: list[str] | None = None, fields: Fields | None = None) -> Any:
    """Parse a file or a folder of cases, without checking that it holds tasks.

    The format is told from the content. The name's ending settles only what that leaves open.
    """
    if path.is_dir():
        return plugin_cases.from_cases(path, path.parent, name, warnings)
    if path.name in plugin_cases.CASE_FILES:
        return plugin_cases.from_cases(path.parent, path.parent, name, warnings)
    columns = () if fields is None else (*INPUTS, *ANSWERS, *OUTPUTS, *map(plain_key, fields.values()))
    data = _parsed(path, name, warnings, columns)
    if promptfoo_config.is_promptfoo(data):
        return suites.from_promptfoo(promptfoo_config.read(data, path, name, warnings, _parsed), warnings)
    return data


def promptfoo_suite(path: Path, name: str) -> promptfoo_config.Suite | None:
    """The promptfoo config in a file, if it holds one."""
    if path.suffix.lower() not in (".yaml", ".yml", ".json") or not path.is_file():
        return None
    data = _parsed(path, name, None)
    return promptfoo_config.read(data, path, name, None, _parsed) if promptfoo_config.is_promptfoo(data) else None


def _unzipped(data: bytes, name: str) -> bytes:
    try:
        unzipped = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: not a readable gzip file: {error}") from None
    if len(unzipped) > limits.TABLE_BYTES:
        raise InputError(f"{name}: unzipped, it is over the limit of {limits.TABLE_BYTES // limits.MB} MB")
    return unzipped


def _parsed(path: Path, name: str, warnings: list[str] | None, columns: Collection[str] = ()) -> Any:
    """Parse a workbook, Parquet, YAML, JSON, JSON Lines or a table of text, zipped or not."""
    data = read_bytes(path, name, limits.TABLE_BYTES)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if data.startswith(b"\x1f\x8b"):
        data = _unzipped(data, name)
    if data.startswith(b"PAR1"):
        return tables.from_parquet(data, name)
    if data.startswith(b"PK\3\4"):
        return tables.from_workbook(data, name, columns)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: it is an old or a locked workbook. Save it as a plain .xlsx")
    text = to_text(data, name, warnings)
    if suffix in (".yaml", ".yml") and text.strip():
        return parse_yaml(text, name)
    if not text.strip() or suffix in (".json", ".jsonl") or re.match(r'\s*(\{|\[\s*[\]{"])', text):
        return _json_or_lines(text, suffix, name)
    if suffix not in (".csv", ".tsv") and re.search(r"^ *- +[\w-]+: ", text[:2000], re.MULTILINE):
        return parse_yaml(text, name)
    rows = tables.from_text(text, name, columns)
    if rows is None:
        raise InputError(tables.no_header(name))
    return rows


def _json_or_lines(text: str, suffix: str, name: str) -> Any:
    """Parse JSON Lines if the first lines are whole objects, and otherwise one JSON value."""
    lines = {number: line for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()}
    starts_with_objects = all(re.fullmatch(r"\s*\{.*\}\s*", line) for line in list(lines.values())[:2])
    if starts_with_objects and (len(lines) > 1 or suffix == ".jsonl"):
        return [parse_json(line, f"{name}: line {number}", is_line=True) for number, line in lines.items()]
    return parse_json(text, name)


def is_trigger(task: dict[str, Any]) -> bool:
    """Whether it tests who is given the work, and not how well it is done."""
    return "should_trigger" in task or "route" in task


def find_file(name: str, task_file: Path, root: Path) -> Path | None:
    """Where a file that a task names is: under the folder above `evals/`, beside the task file, or under the root."""
    folders = [task_file.parent, root]
    if task_file.parent.name == "evals":
        folders.insert(0, task_file.parent.parent)
    return next((folder / name for folder in folders if (folder / name).exists()), None)


def find_files(names: Collection[str], config: DomainConfig, root: Path) -> dict[str, Path | None]:
    """Where these files are, going by the first of the domain's task files that finds them all."""
    candidates = [{name: find_file(name, root / file, root) for name in names} for file in config.task_files.values()]
    return next((paths for paths in candidates if all(paths.values())), candidates[0])


def attached(task: dict[str, Any]) -> dict[str, str]:
    """The name of each of a task's `files`, by its place. Only a mapping gives a file another place than its name."""
    files = task.get("files") or []
    if isinstance(files, dict):
        return {place: str(name) for place, name in files.items()}
    return {str(name): str(name) for name in (files if isinstance(files, list) else [files])}


def checked_tasks(tasks: object, name: str) -> list[dict[str, Any]]:
    """Return the tasks if they are a usable list, or raise an `InputError` that names the first fault."""
    if not isinstance(tasks, list):
        raise InputError(f'{name}: expected a list of tasks, each {{"question_id", "input", "expected"}}')
    if not tasks:
        raise InputError(f"{name}: the list has no tasks")
    if len(tasks) > limits.TASKS:
        raise InputError(f"{name}: it has {len(tasks):,} tasks, and the limit is {limits.TASKS:,}. Use a sample.")
    seen: dict[tuple[str, object], int] = {}
    for number, task in enumerate(tasks, 1):
        if problem := _problem(task):
            raise InputError(f"{name}: task {number} {problem}")
        identifier = str(task["question_id"]).strip()
        first = seen.setdefault((identifier, task.get("split")), number)
        if first != number:
            raise InputError(f'{name}: tasks {first} and {number} have the same question_id, "{identifier}"')
    return tasks


def _problem(task: object) -> str | None:
    """What is wrong with a task, in words that follow "task 3"."""
    if not isinstance(task, dict):
        return "is not an object"
    for key in task:
        ours = str(key).strip().lower()
        if ours in _OUR_KEYS and ours not in task:
            return f'has the key "{key}", which must be spelled "{ours}"'
    identifier = task.get("question_id")
    if isinstance(identifier, bool) or not isinstance(identifier, str | int) or not str(identifier).strip():
        return 'needs a "question_id" that is text or a whole number'
    if not isinstance(task.get("must_pass", False), bool):
        return 'has a "must_pass" that is neither true nor false'
    if not isinstance(task.get("split", ""), str | None):
        return 'has a "split" that is not text'
    try:
        json.dumps(task, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError:
        return "holds half of a Unicode surrogate pair"
    except TypeError as error:
        return f"cannot be stored as JSON: {error}"
    except ValueError:
        return "holds NaN or Infinity, which JSON does not allow"
    return None
