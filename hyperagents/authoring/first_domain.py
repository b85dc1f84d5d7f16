"""The domain that `init` writes for an application's prompt, from the evals and the data that the repository has."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hyperagents.authoring.application_code import ApplicationCode
from hyperagents.authoring.suggestions import likely_task_files
from hyperagents.builtin import answers, reply_code
from hyperagents.builtin.scoring import ARGUMENT_KEYS, problem
from hyperagents.errors import InputError
from hyperagents.formats.promptfoo_config import holds_several_prompts
from hyperagents.formats.suites import JUDGED
from hyperagents.formats.tasks import promptfoo_suite, read_tasks
from hyperagents.models.local import is_local
from hyperagents.spec.targets import is_code
from hyperagents.spec.tasks import as_text
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import Snapshot

TaskData = dict[str, Any]
_MOST_TASKS = 900  # more make each step of a search dearer, and add little to its verdict
_CONTEXT_KEYS = ("context", "passage", "article", "document", "docs")
_CLOSED_ANSWER = re.compile(r"\([A-Z]\)|[A-J]|(?i:true|false|yes|no|valid|invalid)")


@dataclass
class FirstDomain:
    name: str
    config: dict[str, Any]
    notes: list[str] = field(default_factory=list)


def promptfoo_config(store: ProjectStore) -> str | None:
    names = [name for name in store.repo.files() if re.search(r"(^|/)promptfooconfig\.(ya?ml|json)$", name)]
    return min(names, key=lambda name: (name.count("/"), name), default=None)


def promptfoo_prompt(store: ProjectStore, config: str | None) -> str | None:
    """The first prompt of a promptfoo config, as a target."""
    suite = promptfoo_suite(store.root / config, config) if config else None
    if not suite:
        return None
    if not suite.prompt_file or not suite.prompt_file.is_file():
        return f"{config}::{suite.prompt_key}" if suite.prompt else None
    name = os.path.relpath(suite.prompt_file, store.root)
    return f"{name}::0" if holds_several_prompts(suite.prompt_file) else name


def first_domain(
    store: ProjectStore, code: ApplicationCode, targets: Sequence[str], given: str | None, model: str | None
) -> FirstDomain | None:
    """From the tasks that were `given`, or else a promptfoo config, a pytest eval or a file of tasks, in that order."""
    given = given or promptfoo_config(store)
    tests = [] if given else code.evals(targets)
    if given and _holds_tests(store.root / given):
        tests = [given]
    if tests:
        domain = FirstDomain("tests", {"builtin": "pytest", "tests": tests[0] if len(tests) == 1 else tests})
        domain.notes.append(f"Each test in {', '.join(tests)} is a task.")
    elif task_file := given or _likely_tasks(store):
        domain = _for_tasks(store, code, targets, task_file)
    else:
        return None
    if tests or "run" in domain.config:
        if is_local(model or ""):
            domain.config["model"] = model
        else:
            domain.notes.append(
                'It is measured on the model that your code asks for. The domain\'s "model" sets another.'
            )
    return domain


def likeliest_target(code: ApplicationCode, likely: Sequence[str]) -> list[str]:
    """The first that an eval tests, or else the first that the code sends to a model, or else the first."""
    return sorted(likely, key=lambda target: (not code.evals([target]), not code.calls_with([target])))[:1]


def _holds_tests(path: Path) -> bool:
    return path.suffix == ".py" or any(path.rglob("test_*.py"))


def _for_tasks(store: ProjectStore, code: ApplicationCode, targets: Sequence[str], file: str) -> FirstDomain:
    tasks = read_tasks(store.root / file, file, fields={})
    is_promptfoo = bool(promptfoo_suite(store.root / file, file))
    scoring = (not is_promptfoo and code.scorer()) or scoring_for(tasks)
    if scoring == "exact" and code.has_tools({as_text(task.get("expected")) for task in tasks}):
        scoring = "tool"
    domain = FirstDomain("tasks", {"builtin": "prompt", "tasks": file, "scoring": scoring})
    if scoring not in ("exact", "judge"):
        domain.notes.append(f'Replies are scored by "scoring": "{scoring}".')
    keys = {key for task in tasks for key in (*task, *task.get("vars", ()))}
    if not is_promptfoo and (function := code.function(targets, keys)):
        domain.config["run"] = function
        domain.notes.append(f"Each task is given to your function {function}.")
    elif template := _input_template(tasks, "\n".join(Snapshot.take(store.repo, targets).baseline.texts.values())):
        domain.config["input_template"] = template
    has_code = any(map(is_code, Snapshot.take(store.repo, targets).baseline))
    if "run" not in domain.config and not is_promptfoo and (has_code or code.calls_with(targets)):
        domain.notes.append(
            'Your code is not run: hyperagents makes its own request, to the config\'s "model". To measure the code, '
            'give the domain "run": "MODULE:FUNCTION".'
        )
    if scoring == "exact" and not any(task.get("expected") or task.get("assertions") for task in tasks):
        domain.notes.append('The tasks have no answers. Name their key in "fields", or a function in "scoring".')
    if len(tasks) > _MOST_TASKS:
        domain.config["max_tasks"] = _MOST_TASKS
        domain.notes.append(f'A sample of {_MOST_TASKS} of the {len(tasks):,} tasks is used. See "max_tasks".')
    return domain


def scoring_for(tasks: Sequence[TaskData]) -> str:
    """The scorer that suits the tasks' answers."""
    assertions = [each for task in tasks for each in task.get("assertions") or ()]
    if any(not isinstance(each, dict) or each.get("type", JUDGED[0]) in JUDGED for each in assertions):
        return "judge"
    if not any(map(reply_code.problem, tasks[:20])):
        return "code"
    expected = [task["expected"] for task in tasks if task.get("expected") is not None]
    if not expected:
        return "exact"
    if any(map(_is_call, expected)) and not any(problem("tool", each, 0) for each in expected):
        return "tool"
    if all(isinstance(each, dict) for each in expected):
        return "json"
    texts = list(map(as_text, expected))
    is_final = [
        answers.as_number(text) is not None or answers.marked_answer(text) or _CLOSED_ANSWER.fullmatch(text)
        for text in texts
    ]
    are_labels = len(texts) < 10 or len(set(texts)) <= 0.8 * len(texts)
    return (
        "answer"
        if sum(map(bool, is_final)) > len(texts) / 2 or not are_labels or any(map(answers.options_of, tasks))
        else "exact"
    )


def _is_call(expected: object) -> bool:
    call = expected[0] if isinstance(expected, list) and expected else expected
    if not isinstance(call, dict):
        return False
    has_arguments = call.keys() & ARGUMENT_KEYS
    return "function" in call or "tool" in call or ("name" in call and bool(has_arguments))


def _input_template(tasks: Sequence[TaskData], prompt: str) -> str | None:
    """One that sends the context and the choices that all tasks have, unless the prompt has places of its own."""
    shared = set.intersection(*(set(task) for task in tasks))
    if "test_list" in shared and "{" not in prompt:  # or the model could not know what to call its function
        return "{{ input }}\nYour code should pass this test:\n{{ test_list[0] }}"
    before = [f"{{{key}}}" for key in _CONTEXT_KEYS if key in shared]
    after = [f"{{{key}}}" for key in ("choices", "options") if key in shared and answers.options_of(tasks[0])]
    if not (before or after) or "vars" in shared or re.search(r"\{\s*[A-Za-z_%]", prompt):
        return None
    return "\n\n".join([*before, "{input}", *after])


def _likely_tasks(store: ProjectStore) -> str | None:
    """A task list that the `prompt` domain could score as it is."""
    files = store.repo.files()
    tables = [name for name in files if name.endswith((".jsonl", ".csv", ".parquet", ".jsonl.gz"))]
    likely = sorted(likely_task_files(files), key=lambda name: (name.count("/"), name))
    for name in likely + (tables if len(tables) == 1 else []):
        try:
            tasks = read_tasks(store.root / name, name, fields={})
        except InputError:
            continue
        scoring = scoring_for(tasks).replace("judge", "exact")
        if scoring == "code" or all(
            task.get("input") and not problem(scoring, task.get("expected"), 0) for task in tasks
        ):
            return name
    return None
