"""A kind of domain that needs no model: a task passes if the prompt mentions its expected text."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from hyperagents.api.plugins import (
    Domain,
    DomainConfig,
    DomainKind,
    DomainTraits,
    Outcome,
    Snapshot,
    Task,
    TrialContext,
)


class Settings(BaseModel, extra="forbid"):
    match_case: bool = False


class Mentions(Domain[str]):
    batch_size = 20
    new_mix_runs = 0.0

    def __init__(self, settings: Settings) -> None:
        self._fold = str if settings.match_case else str.casefold

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> str:
        return "\n".join(context.workspace.variant.texts.values())

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: str) -> dict[str, Outcome]:
        return {task.key: self._outcome(task.expected or "", outputs) for task in tasks}

    def _outcome(self, expected: str, prompt: str) -> Outcome:
        if self._fold(expected) in self._fold(prompt):
            return Outcome(score=1.0)
        return Outcome(score=0.0, feedback=f"The prompt should mention: {expected}")


class MentionsKind(DomainKind):
    settings = Settings

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(is_free=True)

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> Mentions:
        return Mentions(Settings.model_validate(config.settings or {}))
