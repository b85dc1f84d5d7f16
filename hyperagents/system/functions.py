"""Calling a user's Python function in a child process, with their own Python and packages."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

STANDALONE = Path(__file__).with_name("standalone")
VIRTUAL_ENVIRONMENTS = (".venv", "venv")


@dataclass(frozen=True)
class Arguments:
    """What a function may be given: a parameter takes the value of its name, or else the one at its place."""

    named: dict[str, Any]
    in_order: list[Any]
    aliases: dict[str, Any] = field(default_factory=dict)  # as `named`, but they yield to a default, except the first's
    main_names: list[str] = field(default_factory=list)  # if no parameter has one, the first takes the first value


@dataclass(frozen=True)
class Returned:
    """How one call ended."""

    began: float
    ended: float
    used: list[str] = field(default_factory=list)  # the names of the parameters that were given
    value: Any = None
    error: str | None = None
    is_assertion: bool = False


def project_python(root: Path) -> str:
    """The Python of the project's own virtual environment, or else the one on the PATH."""
    in_project = (root / name / "bin" / "python" for name in VIRTUAL_ENVIRONMENTS)
    return next((str(path) for path in in_project if path.exists()), shutil.which("python3") or sys.executable)


class FunctionJob:
    """Some calls of one function. Run `argv`, and then read the `results`."""

    def __init__(self, python: str, function: str, calls: Sequence[Arguments], folder: Path) -> None:
        job = folder / "calls.json"
        job.write_text(json.dumps({"function": function, "calls": [vars(call) for call in calls]}))
        self._results = folder.resolve() / "returned.jsonl"
        self._results.write_text("")
        self.argv = [python, str(STANDALONE / "call_function.py"), str(job), str(self._results)]

    def results(self) -> list[Returned]:
        """Those of the calls that ended, in order. The function may have spoiled the file, and then there are none."""
        if self._results.resolve() != self._results or not self._results.is_file():
            return []
        try:
            return TypeAdapter(list[Returned]).validate_python(lines_in(self._results))
        except ValueError:
            return []


def lines_in(path: Path) -> list[dict[str, Any]]:
    """The whole lines of JSON that a child wrote. One that was stopped may have left half of another."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]
