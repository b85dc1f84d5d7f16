"""Who is in a run's review team."""

from __future__ import annotations

from pathlib import Path

from hyperagents.formats.files import read_json
from hyperagents.judging.team import DEFAULT
from hyperagents.models.catalog import resolved, with_shared_model
from hyperagents.spec.config import Config, Reviewer, TeamFile, parse_section


def reviewers_of(root: Path, config: Config) -> list[Reviewer]:
    """One that names no model has the judge's."""
    if not (name := config.bar.review):
        return []
    team = [Reviewer(name=key, perspective=text) for key, text in DEFAULT.items()]
    if name != "default":
        team = parse_section(TeamFile, read_json(root / name, name), name).reviewers
    return [resolved(with_shared_model(own, config.judge), config.model, own.role) for own in team]
