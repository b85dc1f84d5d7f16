"""Plain data that a run stores: tasks, jobs, results and verdicts. A change here is a change of the journal format."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hyperagents.config import Effort, Operator
from hyperagents.errors import FailureKind
from hyperagents.variant import digest_of

Purpose = Literal["learn", "staged", "full", "gate", "verdict", "evaluate", "compare", "control"]
Role = Literal["learn", "select", "sealed"]
# How an agent is given a task: as the whole session, or by a parent. Or else the parent, or Explore, does without it.
Dispatch = Literal["direct", "delegated", "inline", "explore"]
Goal = Literal["better", "cheaper"]
ParentSelection = Literal["random", "latest", "best", "score_prop", "score_child_prop", "pareto"]

DEFAULT_GENERATIONS = 20
ADJUSTABLE = ("workers", "patience", "cluster", "no_sandbox")  # the options that a resumed run may change
STOLEN, OVER_TEMPLATING = "stolen", "over-templating"
# Measures, from 0 to 1, whose rise is a veto.
HARMS = {STOLEN: "takes work that belongs to a sibling", OVER_TEMPLATING: "fills in a template that does not fit"}
GROWN_FROM, MODEL_LABELLED = "grown_from", {"labelled_by": "model"}  # in a task
COMBINE = "combine"  # the operator of a mix that the search made itself


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def task_input(data: dict[str, Any]) -> str:
    """What a task asks. A task with no `input` asks whatever its other keys say."""
    if data.get("input") not in (None, ""):
        return as_text(data["input"])
    return as_text({k: v for k, v in sorted(data.items()) if k not in ("question_id", "split", "must_pass")})


def origin_of(data: dict[str, Any]) -> str:
    """What a task that was grown from this one calls it. Ids would not do, since they repeat."""
    return digest_of(re.findall(r"\w+", task_input(data).casefold()))[:16]


class Task(Record):
    key: str  # from the content, because ids repeat between splits
    cluster: str  # shared by near-duplicates, in any domain
    data: dict[str, Any]  # as the user wrote it

    @property
    def id(self) -> str:
        return str(self.data["question_id"]).strip()

    @property
    def input(self) -> str:
        return task_input(self.data)

    @property
    def expected(self) -> str | None:
        return None if self.data.get("expected") is None else as_text(self.data["expected"])


class Splits(Record):
    """One domain's tasks by role. `learn` and `select` may overlap; `sealed` and `gates` overlap nothing."""

    learn: list[Task] = []
    select: list[Task] = []
    sealed: list[Task] = []
    gates: list[Task] = []

    @property
    def deciding(self) -> list[Task]:
        """The tasks of the verdict: the sealed ones or, failing that, the known ones."""
        return self.sealed or self.select

    @property
    def by_key(self) -> dict[str, Task]:
        return {task.key: task for task in (*self.learn, *self.select, *self.sealed, *self.gates)}


class Options(Record):
    generations: int | None = Field(default=None, ge=0)  # by default 20 or, for `pooled`, what a cap allows
    stall: int = 10
    max_cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_task_runs: int | None = Field(default=None, ge=1)
    max_unpriced_runs: int | None = None  # stands in for the dollar cap where nobody reports a cost
    workers: int = Field(default=4, ge=1)
    patience: float = Field(default=60.0, ge=0, allow_inf_nan=False)  # seconds to wait out an outage before pausing
    cluster: str | None = None
    no_cache: bool = False
    no_sandbox: bool = False
    seed: int = 0
    strategy: Literal["generational", "pooled"] = "pooled"
    goal: Goal = "better"
    parent_selection: ParentSelection = "score_child_prop"
    skip_staged: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.goal == "cheaper" and self.strategy != "pooled":
            raise ValueError('the goal "cheaper" needs the strategy "pooled"')
        return self


class Cost(Record):
    usd: float = 0.0
    task_runs: int = 0
    proposals: int = 0
    unpriced: int = 0  # task runs and proposals whose cost nobody reported, and which `usd` leaves out
    assumed_usd: float = 0.0  # the part of `usd` that was not measured: bounds, for calls lost or not reported
    cached: int = 0  # results from the cache, which are not in `task_runs`
    saved_usd: float = 0.0  # what those cost when they were bought
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: int = 0  # replies that ended at their token limit
    refused: int = 0  # replies in which the model refused

    def __add__(self, other: Cost) -> Cost:
        return Cost(**{name: getattr(self, name) + getattr(other, name) for name in _COST_FIELDS})

    @property
    def usual_usd(self) -> float:
        """What the same work would cost if no call were lost."""
        measured = self.usd - self.assumed_usd
        return measured if measured > 1e-12 else self.usd

    @property
    def usd_a_run(self) -> float:
        """For the costs of trials alone. It is 0 until one is known."""
        return self.usual_usd / self.task_runs if self.task_runs else self.saved_usd / max(1, self.cached)


_COST_FIELDS = tuple(Cost.model_fields)


class Outcome(Record):
    """A real measurement of one task, unless it is `left_out`."""

    score: float  # 0 to 1
    output: str = ""
    output_blob: str | None = None  # the whole output, where `output` is only its start
    feedback: str = ""
    trace: str = ""
    cost_usd: float | None = None
    block: str | None = None  # set where `score` is that of a whole block of tasks
    timed_out: bool = False
    ending: Literal["cut off", "refused"] | None = None  # of a reply that the model did not finish
    left_out: bool = False  # it could not be scored, `feedback` says why, and `score` must not be counted
    seconds: float | None = None
    measures: dict[str, float] = Field(default_factory=dict)  # reported beside the score, each as a mean
    passed: list[float] = Field(default_factory=list)  # for each assertion, the share of judges that passed it
    route: tuple[str, str] | None = None  # who should have been given the task, and who was


def all_scored(*runs: Outcome) -> bool:
    """A run that is left out on one side of a comparison is left out on both."""
    return not any(run.left_out for run in runs)


class Failure(Record):
    kind: FailureKind
    message: str


class Cell(Record):
    """What runs. An unset model or effort is the domain's own."""

    variant: str
    model: str | None = None
    effort: Effort | None = None
    dispatch: Dispatch | None = None
    vote: str | None = None  # how an ensemble's members chose its answers
    copy_number: int | None = None  # tells apart cells that are otherwise the same

    @property
    def key(self) -> str:
        """For a cell that is only a variant, that variant."""
        return " ".join(str(value) for _, value in self if value is not None)


class Entrant(Record):
    name: str
    version: str
    model: str | None
    effort: Effort | None
    cell: Cell


class Matrix(Record):
    """What a comparison runs. The first entrant is the incumbent."""

    entrants: list[Entrant]
    tasks: dict[str, list[str]]
    repeats: int
    evidence: str  # whether the tasks are sealed or known

    @property
    def task_runs(self) -> int:
        return len(self.entrants) * self.repeats * sum(map(len, self.tasks.values()))

    def named(self, name: str) -> Entrant:
        return next(own for own in self.entrants if own.name == name)


class Choice(Record):
    outcome: Literal["adopt", "keep", "inconclusive"]
    cell: str
    reasons: list[str]


class Trial(Record):
    kind: Literal["trial"] = "trial"
    cell: Cell
    domain: str
    tasks: list[str]
    purpose: Purpose
    repeat: int = 0
    as_block: bool = False
    final: bool = False  # paid from the verdict's share of the budget
    given: dict[str, Outcome] | None = None  # by task, an output that is only to be scored


class Example(Record):
    domain: str
    task: str
    outcome: Outcome


class Proposal(Record):
    kind: Literal["proposal"] = "proposal"
    generation: int
    parent: int
    variant: str  # the parent's
    operators: list[Operator]  # the first that has anything to offer is used
    examples: list[Example]
    tried: list[str]  # what was tried before, and how it ended
    memory: str = ""  # the proposer's own notes, as it last wrote them
    seen: list[str]  # variants that must not be proposed again
    then_runs: dict[str, int]  # task runs, by domain, without which the proposal would be wasted
    seed: int
    hunks: list[str] = []  # the parent's, in a pooled search
    final: Literal[False] = False


class Check(Record):
    """A run of the bar's `check` command."""

    kind: Literal["check"] = "check"
    variant: str
    final: bool = False


class Probe(Record):
    """Shows that a role works, before the baseline is paid for."""

    kind: Literal["probe"] = "probe"
    role: str
    final: Literal[False] = False


class Judgement(Record):
    """One judge's opinion: of two outputs, whether the first is better; of one, whether it passes."""

    kind: Literal["judgement"] = "judgement"
    domain: str
    task: str
    shown: list[Outcome]
    about: tuple[str, ...]  # for the plan that asks. The judge never sees it.
    final: Literal[False] = False


class Inspection(Record):
    """One reviewer's reading of a change."""

    kind: Literal["inspection"] = "inspection"
    reviewer: str
    before: str
    variant: str
    final: Literal[True] = True


class Remark(Record):
    reviewers: list[str]
    quote: str
    problem: str
    blocking: bool


Job = Annotated[Trial | Proposal | Check | Probe | Judgement | Inspection, Field(discriminator="kind")]


class Result(Record):
    cost: Cost = Cost()
    seconds: float = 0.0
    failure: Failure | None = None
    outcomes: dict[str, Outcome] = {}  # a trial's, by task key
    variant: str | None = None  # a proposal's
    operator: Operator | None = None
    summary: str = ""
    memory: str | None = None  # the proposer's notes, if it rewrote them
    refusal: str | None = None  # why a proposal was refused, or a check failed
    opinion: float | None = None  # a judgement's
    remarks: list[Remark] = Field(default_factory=list)  # an inspection's
    warnings: list[str] = []


class Standing(Record):
    """A variant's scores on one set of tasks. Standings on different splits are never compared."""

    fitness: float
    domains: dict[str, float]
    split: str
    tasks: int
    measures: dict[str, dict[str, float]] = Field(default_factory=dict)  # by domain
    confusion: dict[str, dict[str, dict[str, int]]] = Field(default_factory=dict)  # by domain, owner and taker

    def with_details(self, runs: Iterable[tuple[str, Outcome]]) -> Standing:
        """Given each run behind it, with its domain."""
        values: dict[str, dict[str, list[float]]] = {}
        confusion: dict[str, dict[str, Counter[str]]] = {}
        for domain, run in runs:
            for name, value in run.measures.items():
                values.setdefault(domain, {}).setdefault(name, []).append(value)
            if run.route:
                confusion.setdefault(domain, {}).setdefault(run.route[0], Counter())[run.route[1]] += 1
        measures = {domain: {name: fmean(own[name]) for name in own} for domain, own in values.items()}
        return self.model_copy(update={"measures": measures, "confusion": confusion})


class Gain(Record):
    """Finalist minus baseline, with a 95% interval and the one-sided p-value."""

    mean: float
    low: float
    high: float
    tasks: int
    p: float


class HunkEffect(Record):
    """What a search believes that one hunk adds to fitness, with a 95% interval."""

    id: str
    path: str
    old: str
    new: str
    generation: int
    mean: float
    low: float
    high: float
    fixed: list[tuple[str, str]]  # domain and task
    broken: list[tuple[str, str]]


class Pair(Record):
    """Every verdict run of one task."""

    domain: str
    task: str
    baseline: list[Outcome]
    finalist: list[Outcome]

    def scored(self, *, at_worst: bool = False) -> Pair | None:
        """Without the runs that either side left out, if any remain. At worst, the finalist's alone count, as 0."""
        runs = zip(self.baseline, self.finalist, strict=True)
        kept = [(old, new) for old, new in runs if not old.left_out and (at_worst or not new.left_out)]
        sides = {"baseline": [old for old, _ in kept], "finalist": [new for _, new in kept]}
        return self.model_copy(update=sides) if kept else None


class Verdict(Record):
    outcome: Literal["promoted", "provisional", "inconclusive", "rejected"]
    reasons: list[str]
    generation: int | None = None  # the finalist
    baseline: Standing | None = None
    best: Standing | None = None
    gain: Gain | None = None
    level: float | None = None  # the level that the test was held to
    cumulative_risk: float | None = None
    more_tasks: int | None = None
