"""What needs no repository."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.agents.claude_code import login
from hyperagents.api.project import Project
from hyperagents.authoring.demo import FULL, QUICK, make_demo
from hyperagents.commands.results.previews import Skipped
from hyperagents.commands.results.runs import ComparisonSummary
from hyperagents.formats import inspection
from hyperagents.models.catalog import has_api_key
from hyperagents.models.local import SMOLLM3, is_downloaded, require_installed
from hyperagents.models.routing import OPENAI_KEY
from hyperagents.spec.cost import Spent


@dataclass(frozen=True)
class DemoProject:
    project: Project
    options: Mapping[str, Any]
    notice: str  # what it does, and what it downloads


def make_demo_project(folder: Path | None, *, quick: bool) -> DemoProject:
    demo = QUICK if quick else FULL
    require_installed(demo.model)
    download = "It has been downloaded already" if is_downloaded(demo.model) else "It is downloaded now"
    notice = f"{demo.about}\nThe model takes {demo.download}. {download}."
    return DemoProject(Project(make_demo(folder, demo=demo)), demo.options, notice)


def make_example(folder: Path | None, name: str) -> Project:
    return Project(make_demo(folder, name))


def inspect_file(file: Path) -> dict[str, Any]:
    """Its keys depend on what the file turns out to be."""
    return inspection.inspect(file, str(file))


def advice_on_models() -> list[str]:
    """Empty if there is a key or a login."""
    if has_api_key() or os.environ.get(OPENAI_KEY) or login.exists():
        return []
    return [
        f"Set ANTHROPIC_API_KEY or {OPENAI_KEY}, or log in to Claude Code.",
        f'To try it with no key, add "model": "{SMOLLM3}" to the config.',
    ]


def ci_summary(runs: Sequence[ComparisonSummary], skipped: Sequence[Skipped], spent: Spent) -> str:
    """Comparisons as Markdown, for a CI job's page."""
    from hyperagents.commands import report

    return report.ci_summary(runs, skipped, spent)
