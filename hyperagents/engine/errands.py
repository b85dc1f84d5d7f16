"""One question to a model, outside any run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from hyperagents.config import JudgeConfig, Price
from hyperagents.engine.estimate import DEFAULT_CAP_USD
from hyperagents.judging.judge import Judge
from hyperagents.masking import Secrets
from hyperagents.models.catalog import Catalog
from hyperagents.models.meter import Allowance, Meter, Waiting
from hyperagents.models.prices import Tariff
from hyperagents.process import Children

PATIENCE = 10.0  # seconds: someone is watching
Shape = TypeVar("Shape", bound=BaseModel)


def ask_once(
    choice: JudgeConfig, prices: Mapping[str, Any], instructions: str, parts: Mapping[str, str], shape: type[Shape]
) -> Shape:
    from anthropic import transform_schema

    children, endpoint = Children(Secrets(filter(None, [choice.api_key_env]))), Catalog().get(choice)
    tariff = Tariff(choice, {name: Price(**price) for name, price in prices.items()})
    waiting = Waiting(choice.timeout, PATIENCE, children.cancelled)
    try:
        endpoint.model.prepare(children)
        judge = Judge(Meter(endpoint, choice.effort, tariff, Allowance(DEFAULT_CAP_USD), waiting), choice, children)
        return judge.ask(instructions, parts, transform_schema(shape), shape.model_validate, None)
    finally:
        children.cancel()
