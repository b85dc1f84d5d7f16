"""Who is in a run's review team."""

from __future__ import annotations

from pathlib import Path

from hyperagents.config import Config, ModelChoice, Reviewer, TeamFile, parse_section
from hyperagents.formats.files import read_json
from hyperagents.judging.team import DEFAULT
from hyperagents.models.catalog import resolved


def reviewers_of(root: Path, config: Config) -> list[Reviewer]:
    """One that names no model has the judge's."""
    if not (name := config.bar.review):
        return []
    team = [Reviewer(name=key, perspective=text) for key, text in DEFAULT.items()]
    if name != "default":
        team = parse_section(TeamFile, read_json(root / name, name), name).reviewers
    shared = config.judge.model_dump(include=set(ModelChoice.model_fields))
    return [resolved(own if own.model else own.model_copy(update=shared), config.model, own.role) for own in team]
