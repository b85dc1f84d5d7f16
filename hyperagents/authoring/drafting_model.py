"""A few questions to the proposer's model, outside any run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict

from hyperagents.engine.budget import DEFAULT_CAP_USD
from hyperagents.judging.judge import Judge
from hyperagents.models.catalog import Catalog, on_shared_server, payer, resolved
from hyperagents.models.meter import Allowance, Meter, Waiting
from hyperagents.models.prices import Pricing
from hyperagents.spec.config import Config, JudgeConfig, ModelChoice
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import Secrets

PATIENCE = 30.0  # seconds: someone is watching
_REPLY_TOKENS = 16_000
_ROLE = "the drafter"


class ReplyModel(BaseModel):
    """What a reply must be."""

    model_config = ConfigDict(extra="forbid")


Reply = TypeVar("Reply", bound=ReplyModel)


class DraftingModel:
    """The proposer's model, under a cap on its cost. Enter it before asking."""

    def __init__(self, config: Config, model: str | None, cap: float | None = None) -> None:
        proposer_settings = config.proposer.model_dump(include={*ModelChoice.model_fields, "timeout"})
        choice = on_shared_server(JudgeConfig(**proposer_settings, max_tokens=_REPLY_TOKENS), config.model)
        self.choice = resolved(choice.model_copy(update={"model": model or choice.model}), config.model, _ROLE)
        self.cap = DEFAULT_CAP_USD if cap is None else cap
        self._processes = ProcessManager(Secrets(filter(None, [self.choice.api_key_env])))
        waiting = Waiting(self.choice.timeout, PATIENCE, self._processes.cancelled)
        pricing = Pricing(self.choice, config.prices)
        self._meter = Meter(Catalog().get(self.choice), self.choice.effort, pricing, Allowance(self.cap), waiting)

    def __enter__(self) -> Self:
        self._meter.model.prepare(self._processes)
        return self

    def __exit__(self, *error: object) -> None:
        self._processes.cancel()

    @property
    def terms(self) -> str:
        """What a person is asked to agree to."""
        cap = f"with a cap of ${self.cap:g}" if self._meter.priced else "at an unknown price"
        return f"{self.choice.model}, billed to {payer(self.choice)}, {cap}"

    @property
    def usd(self) -> float | None:
        """What it has cost so far, or none if its price is unknown."""
        return self._meter.cost.usd if self._meter.priced else None

    def ask(self, instructions: str, parts: Mapping[str, str], shape: type[Reply], folder: Path | None = None) -> Reply:
        """Ask for a reply of this shape. With a `folder`, the model may look things up there."""
        from anthropic import transform_schema

        judge = Judge(self._meter, self.choice, self._processes, role=_ROLE)
        return judge.ask(instructions, parts, transform_schema(shape), shape.model_validate, folder)
