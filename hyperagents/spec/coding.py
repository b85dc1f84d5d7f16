"""The keys of a task that is work on a project: its starting state, `setup`, and the test of its end, `verify`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from hyperagents.spec.config import Section, Text, parse_section


class Setup(Section):
    """How a task's checkout is prepared, in this order."""

    revision: Text | None = None
    patch: Text | None = None  # a file, or the patch itself
    script: Text | None = None  # a file, which bash runs
    command: Text | None = None
    committed: bool | None = None  # whether the changes are part of the checkout's one commit

    @property
    def patch_file(self) -> str | None:
        return self.patch if self.patch and "\n" not in self.patch else None


class Verify(Section):
    """The command that says whether the work is done."""

    command: Text
    files: list[Text] | dict[Text, Text] = Field(default=[])  # unseen by the agent. A mapping says where each goes.
    revision: Text | None = None  # that has those files. By default they are on disk.
    passing: list[Text] = Field(default=[])  # the tests that must pass, in the command's JUnit report
    editable: list[Text] = Field(default=[])  # globs of tests and their settings that the agent may change
    timeout: float = Field(default=600.0, gt=0, le=86_400)

    @property
    def sources(self) -> dict[str, str]:
        """By its place in the checkout, the name of each file."""
        return self.files if isinstance(self.files, dict) else {name: name for name in self.files}


def setup_of(task: Mapping[str, Any]) -> Setup:
    """Raises `InputError` if it is malformed. A text is a command, and "commit" is short for a revision."""
    written = task.get("setup") or {}
    setup = parse_section(Setup, {"command": written} if isinstance(written, str) else written, '"setup"')
    if task.get("commit") and not setup.revision:
        return setup.model_copy(update={"revision": str(task["commit"])})
    return setup


def verify_of(task: Mapping[str, Any]) -> Verify | None:
    """Raises `InputError` if it is malformed. A text is a command."""
    written = task.get("verify")
    if not written:
        return None
    return parse_section(Verify, {"command": written} if isinstance(written, str) else written, '"verify"')


def files_for_work(task: Mapping[str, Any]) -> list[str]:
    """The files on disk that a task's `setup` and `verify` name."""
    setup = setup_of(task)
    verify = verify_of(task)
    hidden = verify.sources.values() if verify and not verify.revision else []
    return [name for name in (setup.patch_file, setup.script, *hidden) if name]


def runs_commands(task: Mapping[str, Any]) -> bool:
    setup = setup_of(task)
    return bool(setup.script or setup.command or task.get("verify"))


def turns_of(task: Mapping[str, Any]) -> list[str] | None:
    """What the user says after the first reply. None if a task's "turns" are not texts."""
    turns = task.get("turns") or []
    is_texts = isinstance(turns, list) and all(isinstance(turn, str) and turn.strip() for turn in turns)
    return turns if is_texts else None
