"""What the routes under `/api` take, and the replies that are theirs alone. These names are in `/openapi.json`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from hyperagents.api import names
from hyperagents.api.results import DamagedRun, DomainInfo, RunStatus, SearchStatus

Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=250)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
StrategyName = Annotated[str, Field(json_schema_extra={"enum": [*names.strategies()]})]
KindName = Annotated[str, Field(json_schema_extra={"enum": [*names.domain_kinds()]})]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Launch(Body):
    targets: list[Name] = []
    domains: list[Name] = []
    generations: Count | None = None
    max_cost_usd: Annotated[float, Field(ge=0, le=1e6)] | None = None
    max_task_runs: Count | None = None
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    seed: Annotated[int, Field(ge=0, le=2**31)] | None = None
    strategy: StrategyName | None = None
    goal: Literal["better", "cheaper"] | None = None


class NewDomain(Body):
    name: Name
    harness: Name | None = None
    reporter: Name | None = None
    builtin: KindName | None = None
    tasks: Name | None = None
    targets: list[Name] = []
    score_key: Name | None = None


class Acceptance(Body):
    hunks: list[int] | None = Field(default=None, description="Their places in the evidence. By default, all.")
    even_if_stale: bool = False
    unproven: bool = Field(default=False, description="Take an inconclusive finalist as it is.")


class Confirmation(Body):
    max_cost_usd: Annotated[float, Field(ge=0, le=1e6)] | None = None
    max_task_runs: Count | None = None


class Note(Body):
    note: str = Field(default="", max_length=4000)


class RunId(BaseModel):
    run_id: str


class RunList(BaseModel):
    runs: list[RunStatus | DamagedRun]


class PromotionList(BaseModel):
    promotions: list[SearchStatus]


class DomainList(BaseModel):
    domains: list[DomainInfo]
