"""What the routes under `/api` take, and the replies that are theirs alone. These names are in `/openapi.json`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from hyperagents.api import names
from hyperagents.api.results import DamagedRun, DomainInfo, RunStatus, SearchStatus
from hyperagents.spec.config import Effort

Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=250)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
StrategyName = Annotated[str, Field(json_schema_extra={"enum": [*names.strategies()]})]
KindName = Annotated[str, Field(json_schema_extra={"enum": [*names.domain_kinds()]})]


Words = Annotated[str, Field(max_length=4000)]
Dollars = Annotated[float, Field(ge=0, le=1e6)]
Terms = Annotated[str | None, Field(description="An estimate's. It is refused if the run would now be another.")]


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
    objective: Words | None = None
    self_improve: bool = False
    mutator: Annotated[str, Field(pattern=r"^[\d-]+(/mutator-\d{1,6})?$")] | None = Field(
        default=None, description="A run."
    )
    terms: Terms = None


class DomainKeys(Body):
    """The config keys that can be set here. None of them is a command, an address or the name of a key's variable."""

    harness: Name | None = None
    reporter: Name | None = None
    builtin: KindName | None = None
    tasks: Name | None = None
    targets: list[Name] = []
    score_key: Name | None = None
    tests: Name | None = None
    triggers: Name | None = None
    run: Name | None = None
    scoring: Name | None = None
    model: Name | None = None
    effort: Effort | None = None
    max_tokens: Count | None = None
    eval_timeout: Annotated[float, Field(gt=0, le=86_400)] | None = None
    max_task_cost_usd: Dollars | None = None
    must_pass: bool | None = None
    gateway: bool | None = None
    isolate: Literal[True] | None = Field(default=None, description="It cannot be taken away here.")


class NewDomain(DomainKeys):
    name: Name


class Setup(Body):
    targets: list[Name] = []
    tasks: Name | None = None
    model: Name | None = None


class Settings(Body):
    """A key that is left out stays as it is. One that is null is taken away."""

    targets: list[Name] = []
    objective: Words | None = None
    model: Name | None = None
    judge_model: Name | None = None
    proposer_model: Name | None = None
    proposer_command: Name | None = Field(default=None, description="A script in the repository.")
    proposer_operators: list[Name] | None = None
    proposer_other_models: list[Name] | None = None
    proposer_self_improve: bool | None = None


class TaskDecision(Body):
    decision: Literal["approved", "corrected", "dropped", "undecided"]
    expected: Annotated[str, Field(max_length=20_000)] | None = None


class Acceptance(Body):
    hunks: list[int] | None = Field(default=None, description="Their places in the evidence. By default, all.")
    even_if_stale: bool = False
    unproven: bool = Field(default=False, description="Take an inconclusive finalist as it is.")
    only_record: bool = Field(default=False, description="Write and commit nothing: the files must have it already.")
    stale: list[str] | None = Field(default=None, description="The evidence's. It is refused if there are others now.")


class Mix(Body):
    hunks: list[int]
    terms: Terms = None


class PullRequestWanted(Body):
    remote: Name | None = None
    base: Name | None = None
    even_if_stale: bool = False
    unproven: bool = False


class MutatorChoice(Body):
    even_if_stale: bool = False


class Confirmation(Body):
    max_cost_usd: Annotated[float, Field(ge=0, le=1e6)] | None = None
    max_task_runs: Count | None = None
    terms: Terms = None


class Note(Body):
    note: str = Field(default="", max_length=4000)


class OutputNote(Note):
    generation: int


class RunIds(BaseModel):
    run_ids: list[str]


class RunId(BaseModel):
    run_id: str


class RunList(BaseModel):
    runs: list[RunStatus | DamagedRun]


class PromotionList(BaseModel):
    promotions: list[SearchStatus]


class DomainList(BaseModel):
    domains: list[DomainInfo]
