"""What the rest of the product may know about a domain, whatever its kind."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DomainTraits:
    """What a domain needs and does, as its kind declares."""

    uses_model: bool = False  # its tasks call a model, so it is given a meter
    has_judges: bool = False
    runs_scripts: bool = False  # the user's own, which may read anything in the repository or the environment
    picks_models: bool = False  # its program calls whichever models it likes, through the gateway
    runs_code: bool = False  # its targets are programs, and not prompts
    runs_agent: bool = False  # an agent does each task, with tools
    is_free: bool = False  # a task run never costs money
    is_routing: bool = False  # it tests who is given a task, so its model is the parent's
    is_always_loaded: bool = False  # its target is in every request, so each passage must earn its place
    untested_part: Literal["description", "body"] | None = None  # of an agent or a skill
    takes_drafted_tasks: bool = False  # a model can write tasks that it could score

    @property
    def needs_project_copy(self) -> bool:
        return self.runs_agent or self.runs_code
