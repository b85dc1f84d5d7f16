"""What a front end asks for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hyperagents.spec.config import Effort


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    targets: Sequence[str] = ()  # by default the config's
    domains: Sequence[str] = ()  # by default all that test the targets
    folder: Path | None = None  # where paths are looked for, before the repository's root
    options: Mapping[str, Any] = field(default_factory=dict)  # the fields of `Options` that the user set


@dataclass(frozen=True, kw_only=True)
class EvolveRequest(RunRequest):
    objective: str | None = None
    background: str | None = None
    mutator: str | None = None  # to begin with: a folder, or a run that improved one
    self_improve: bool = False

    @property
    def purpose(self) -> dict[str, str]:
        """What it says in place of the config. An empty text takes the config's away."""
        texts = {"objective": self.objective, "background": self.background}
        return {key: text for key, text in texts.items() if text is not None}


@dataclass(frozen=True, kw_only=True)
class CompareRequest(RunRequest):
    versions: Sequence[str] = ()
    models: Sequence[str] = ()
    efforts: Sequence[Effort] = ()
    baselines: Sequence[str] = ()
    repeats: int | None = None
    judges: int | None = None
    split: str | None = None
    sections: bool = False


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest(RunRequest):
    revision: str | None = None
    split: str = "select"
    repeats: int = 1


@dataclass(frozen=True, kw_only=True)
class FunctionRequest:
    """A search on files and functions that are not in any repository."""

    files: Mapping[str, str]
    tasks: Sequence[Mapping[str, Any]]
    evaluate: Callable[..., Any]
    mutate: Callable[..., Any] | None
    model: str | Mapping[str, Any] | Callable[[str], Any] | None
    judge: str | Mapping[str, Any] | None
    domain: Mapping[str, Any]  # keys of its one domain
    max_task_cost_usd: float | None
    max_proposal_cost_usd: float | None
    settings: Mapping[str, Any]  # other keys of the config
    options: Mapping[str, Any]
    mutator: Mapping[str, str] | None = None  # its files
    self_improve: bool = False
    root: Path | None
    resume: bool
