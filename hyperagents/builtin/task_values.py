"""What a template or a user's function may be given of a task, and what is then left unused."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from hyperagents.formats.evals import ANSWERS, PROMPTS
from hyperagents.formats.fields import OUTPUTS
from hyperagents.formats.suites import without_last_line_ends
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.tasks import GROWN_FROM, MODEL_LABELLED, Task, as_text

_OURS = {
    *(
        "question_id",
        "split",
        "must_pass",
        "scoring",
        "tolerance",
        "assertions",
        "outcome",
        "missing",
        "labels",
        "kind",
    ),
    *("vars", "threshold", GROWN_FROM, *MODEL_LABELLED, *ANSWERS),
}
_NOTES = {
    *OUTPUTS,
    "code",
    "id",
    "name",
    "description",
    "note",
    "notes",
    "comment",
    "source",
    "tags",
    "metadata",
    "canonical_solution",
}


def values_of(task: Task, config: DomainConfig) -> dict[str, Any]:
    """A task's keys and variables, but never its answer. Its input goes by each of its usual names."""
    data = task.data
    variables: dict[str, Any] | None = data["vars"] if isinstance(data.get("vars"), dict) else None
    keys = {key: value for key, value in data.items() if key not in _OURS}
    if variables is not None:
        keys.pop("options", None)
        if config.template == "promptfoo":
            variables = without_last_line_ends(variables)
        return keys | config.vars | variables
    return dict.fromkeys(PROMPTS, data.get("input")) | config.vars | keys


def input_names(task: Task, config: DomainConfig) -> set[str]:
    """The names under which a template gets what the task asks."""
    if isinstance(task.data.get("vars"), dict):
        return {"input", *task.data["vars"]}
    return {name for name, value in values_of(task, config).items() if value == task.data.get("input")}


def unused_keys(tasks: Iterable[Task], config: DomainConfig, used: Collection[str]) -> list[str]:
    """The keys that may be part of the question, and that nothing sends."""
    unused: dict[str, None] = {}
    for task in tasks:
        variables = task.data.get("vars")
        if isinstance(variables, dict):
            checks = as_text(task.data.get("assertions", ""))
            keys = (
                []
                if "input" in used
                else [key for key in variables if as_text(variables[key]) not in checks and key not in checks]
            )
        else:
            asked = input_names(task, config)
            keys = [key for key, value in task.data.items() if key not in asked and value not in (None, "", [])]
        unused |= dict.fromkeys(key for key in keys if key not in used and key not in _OURS | _NOTES)
    return list(unused)
