"""What setting a project up has written."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Written:
    """The files and domains that a set-up command wrote, for it to report."""

    files: list[str] = field(default_factory=list)
    target: str | list[str] | None = None
    other_targets: dict[str, str] = field(default_factory=dict)
    tasks: str | None = None
    sample_tasks: bool = False
    domains: dict[str, str] = field(default_factory=dict)  # those for Claude Code, each with what it tests
    unused_tasks: list[str] = field(default_factory=list)  # files that do not say whom they are for
    notes: list[str] = field(default_factory=list)  # what was chosen for the user
    removed: list[str] = field(default_factory=list)  # domains that held only our samples
