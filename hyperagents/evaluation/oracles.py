"""Whether what a task expects is still true of the project's files."""

from __future__ import annotations

import re
from typing import Any

from hyperagents.judging.assertions import PATH
from hyperagents.spec.tasks import as_text, task_input
from hyperagents.system.git import Repo

_NAMED = re.compile(rf"({PATH})(?::(\d{{1,9}}))?")


def stale(task: dict[str, Any], repo: Repo, is_about_project: bool) -> list[str]:
    """A path that the task itself names may be meant to be missing, or to be made.

    Any other missing path counts if the repository once had it, or if a task about the project cites a line of it.
    """
    found = []
    evidence = task.get("evidence")
    for own in (own for own in evidence if isinstance(own, dict)) if isinstance(evidence, list) else ():
        text = _text(repo, str(own.get("path")))
        value = " ".join(str(own.get("value", "")).split())
        if text is None or value not in " ".join(text.split()):
            found.append(f"{own.get('path')} {'does not exist' if text is None else f'does not say {value[:60]!r}'}")
    assertions = task.get("assertions") if isinstance(task.get("assertions"), list) else []
    wanted = [" ".join(map(as_text, own.values())) if isinstance(own, dict) else own for own in assertions or []]
    sentences = (own for text in (task.get("expected") or "", *wanted) for own in re.split(r"\. |\n", as_text(text)))
    said = " ".join(own for own in sentences if not re.search(r"\b(not?|never)\b|n't", own, re.IGNORECASE))
    for path, line in dict.fromkeys(_NAMED.findall(said)) if not task.get("outcome") else ():
        if "/" not in path or path.startswith("/") or ".." in path or path in task_input(task):
            continue
        if (text := _text(repo, path)) is not None:
            found += [f"{path} has no line {line}"] * bool(line and int(line) > len(text.splitlines()))
        elif (is_about_project and line) or repo.once_had(path.removeprefix("./")):
            found.append(f"{path} does not exist")
    return found


def _text(repo: Repo, name: str) -> str | None:
    try:
        path = (repo.root / name).resolve()
        if not path.is_relative_to(repo.root) or not path.exists():
            return None
        return path.read_bytes().decode("utf-8", "replace") if path.is_file() else ""
    except (OSError, ValueError, RuntimeError):
        return None
