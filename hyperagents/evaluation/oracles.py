"""Whether what a task expects is still true of the project's files."""

from __future__ import annotations

import re
from typing import Any

from hyperagents.judging.assertions import PATH
from hyperagents.spec.tasks import as_text, task_input
from hyperagents.system.git import Repo

_NAMED = re.compile(rf"({PATH})(?::(\d{{1,9}}))?")
_DENIAL = re.compile(r"\b(not?|never)\b|n't", re.IGNORECASE)


def stale(task: dict[str, Any], repo: Repo, is_about_project: bool) -> list[str]:
    """Each way in which the project's files no longer bear the task out.

    A path that the task itself names may be meant to be missing, or to be made. Any other missing path counts if the
    repository once had it, or if a task about the project cites a line of it.
    """
    reasons = _stale_evidence(task, repo)
    if task.get("outcome"):
        return reasons
    for path, line in dict.fromkeys(_NAMED.findall(_claims_of(task))):
        if "/" not in path or path.startswith("/") or ".." in path or path in task_input(task):
            continue
        text = _text(repo, path)
        if text is None:
            if (is_about_project and line) or repo.once_had(path.removeprefix("./")):
                reasons.append(f"{path} does not exist")
        elif line and int(line) > len(text.splitlines()):
            reasons.append(f"{path} has no line {line}")
    return reasons


def _stale_evidence(task: dict[str, Any], repo: Repo) -> list[str]:
    """What is wrong with each quotation in the task's "evidence" that its file no longer holds."""
    evidence = task.get("evidence")
    if not isinstance(evidence, list):
        return []
    reasons = []
    for quotation in evidence:
        if not isinstance(quotation, dict):
            continue
        path = quotation.get("path")
        text = _text(repo, str(path))
        value = " ".join(str(quotation.get("value", "")).split())
        if text is None:
            reasons.append(f"{path} does not exist")
        elif value not in " ".join(text.split()):
            reasons.append(f"{path} does not say {value[:60]!r}")
    return reasons


def _claims_of(task: dict[str, Any]) -> str:
    """The sentences of what the task expects and asserts, less those that deny something."""
    texts = [task.get("expected") or ""]
    assertions = task.get("assertions")
    if isinstance(assertions, list):
        for assertion in assertions:
            texts.append(" ".join(map(as_text, assertion.values())) if isinstance(assertion, dict) else assertion)
    sentences = [sentence for text in texts for sentence in re.split(r"\. |\n", as_text(text))]
    return " ".join(sentence for sentence in sentences if not _DENIAL.search(sentence))


def _text(repo: Repo, name: str) -> str | None:
    """The text of a file in the repository. It is empty for a folder, and none where nothing can be read."""
    try:
        path = (repo.root / name).resolve()
        if not path.is_relative_to(repo.root) or not path.exists():
            return None
        return path.read_bytes().decode("utf-8", "replace") if path.is_file() else ""
    except (OSError, ValueError, RuntimeError):
        return None
