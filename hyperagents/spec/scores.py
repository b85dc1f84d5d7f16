"""Measurements, from one task's outcome to a verdict. A change here is a change of the journal format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import Literal

from pydantic import Field

from hyperagents.spec.needs import Piece
from hyperagents.spec.records import Record

PASSING = ("promoted", "provisional")  # the verdicts that get a promotion
STOLEN = "stolen"
OVER_TEMPLATING = "over-templating"
# Measures, from 0 to 1, whose rise is a veto.
HARMS = {STOLEN: "takes work that belongs to a sibling", OVER_TEMPLATING: "fills in a template that does not fit"}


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
    files: dict[str, str] = Field(default_factory=dict)  # that an agent made, each with where it is kept under `runs`


def all_scored(*runs: Outcome) -> bool:
    """Whether every run has a score. A run that is left out on one side of a comparison is left out on both."""
    return not any(run.left_out for run in runs)


class Scores(Record):
    """A variant's scores on one set of tasks. Scores on different splits are never compared."""

    fitness: float
    domains: dict[str, float]
    split: str
    tasks: int
    measures: dict[str, dict[str, float]] = Field(default_factory=dict)  # by domain
    confusion: dict[str, dict[str, dict[str, int]]] = Field(default_factory=dict)  # by domain, owner and taker

    def with_details(self, runs: Iterable[tuple[str, Outcome]]) -> Scores:
        """A copy with `measures` and `confusion`, worked out from each run behind it and that run's domain."""
        values: dict[str, dict[str, list[float]]] = {}
        confusion: dict[str, dict[str, Counter[str]]] = {}
        for domain, run in runs:
            for name, value in run.measures.items():
                values.setdefault(domain, {}).setdefault(name, []).append(value)
            if run.route:
                confusion.setdefault(domain, {}).setdefault(run.route[0], Counter())[run.route[1]] += 1
        measures = {domain: {name: fmean(by_name[name]) for name in by_name} for domain, by_name in values.items()}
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
    pieces: list[Piece] = Field(default_factory=list)  # of a hunk that is in several places


class Pair(Record):
    """Every verdict run of one task."""

    domain: str
    task: str
    baseline: list[Outcome]
    finalist: list[Outcome]
    look: int = 0  # of a sequential test: the one that took it in

    def scored(self, *, at_worst: bool = False) -> Pair | None:
        """This pair without the runs that either side left out, or none if no run remains.

        With `at_worst`, runs that only the finalist left out are kept, and count as 0.
        """
        runs = zip(self.baseline, self.finalist, strict=True)
        kept = [(old, new) for old, new in runs if not old.left_out and (at_worst or not new.left_out)]
        sides = {"baseline": [old for old, _ in kept], "finalist": [new for _, new in kept]}
        return self.model_copy(update=sides) if kept else None


class SequentialTest(Record):
    """Where a sequential test stands, so that a later run can go on with it."""

    runs: list[str]  # those that have added to it. The first names the test.
    rank: int  # which fixes its level
    planned: int  # the sealed tasks that there were when it began
    pairs: list[Pair]


class Proof(Record):
    """About what it would take to settle an inconclusive verdict."""

    tasks: int
    new_tasks: int  # how many of those the user has yet to add
    task_runs: int
    usd: float | None


class Verdict(Record):
    """Whether a finalist is promoted, with the reasons and the figures behind them."""

    outcome: Literal["promoted", "provisional", "inconclusive", "rejected"]
    reasons: list[str]
    generation: int | None = None  # the finalist
    baseline: Scores | None = None
    best: Scores | None = None
    gain: Gain | None = None
    level: float | None = None  # the level that the test was held to
    cumulative_risk: float | None = None
    more_tasks: int | None = None
    proof: Proof | None = None
