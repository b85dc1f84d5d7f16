from random import Random

import pytest

from hyperagents.comparing.decision import Rival, dearer, decide, holm, too_little
from hyperagents.comparing.plan import ComparisonPlan
from hyperagents.comparing.tables import Tables
from hyperagents.comparing.voting import vote
from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.spec.cells import Cell, Entrant, Matrix
from hyperagents.spec.config import parse_config
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Finished, Started
from hyperagents.spec.jobs import JobResult
from hyperagents.spec.plan import Signal
from hyperagents.spec.scores import Gain, Outcome
from hyperagents.spec.tasks import Splits, Task

INCUMBENT = Rival("now", 0.5, usd=1.0)


def rival(name, mean, p=0.001, width=0.03, usd=1.0, **fields):
    return Rival(
        name, 0.5 + mean, Gain(mean=mean, low=mean - width, high=mean + width, tasks=50, p=p), usd=usd, **fields
    )


@pytest.mark.parametrize(
    ("rivals", "outcome", "cell"),
    [
        ([rival("new", 0.05, is_new_version=True)], "adopt", "new"),
        ([rival("new", 0.049, is_new_version=True)], "keep", "now"),
        ([rival("new", 0.2, p=0.06)], "inconclusive", "now"),
        ([rival("new", -0.2, p=1)], "keep", "now"),
        ([rival("new", 0.0, p=0.5, usd=0.1, is_new_version=True)], "adopt", "new"),
        ([rival("new", 0.0, p=0.5, model="haiku", usd=0.97, is_new_version=True)], "keep", "now"),
        ([rival("dear", 0.04, usd=3)], "keep", "now"),
        ([rival("dear", 0.1, usd=3)], "adopt", "dear"),
        ([rival("cheap", -0.01, p=0.7, usd=0.1)], "adopt", "cheap"),
        ([rival("cheap", -0.02, p=0.7, usd=0.1)], "keep", "now"),
        ([rival("lucky", 0.0, p=0.5, usd=0.8, usd_error=0.1)], "keep", "now"),
        ([rival("cheap", 0.0, p=0.5, usd=0.1), rival("unproven", 0.25, p=0.03)], "inconclusive", "now"),
        ([rival("as dear", 0.0, p=0.5, usd=0.97)], "keep", "now"),
        ([rival("a", 0.2, p=0.03), rival("b", 0.0, p=0.5)], "inconclusive", "now"),
        ([rival("a", 0.2, p=0.02), rival("b", 0.0, p=0.5)], "adopt", "a"),
        (
            [rival("dear", 0.2, usd=5), rival("middle", 0.16, usd=2), rival("cheap", 0.0, 0.5, usd=0.1)],
            "adopt",
            "middle",
        ),
        ([rival("dear", 0.2, usd=5), rival("middle", 0.15, usd=2)], "adopt", "dear"),
        ([rival("a", 0.2, vetoes=["Over-templating rose."])], "keep", "now"),
        ([rival("a", 0.2, doubts=["A domain may have fallen."])], "inconclusive", "now"),
        ([rival("a", 0.3, vetoes=["No."]), rival("b", 0.1)], "adopt", "b"),
    ],
)
def test_the_decision(rivals, outcome, cell):
    choice = decide(INCUMBENT, rivals, 0.05, 0.05)
    assert (choice.outcome, choice.cell) == (outcome, cell)


@pytest.mark.parametrize(
    ("cheap", "dear"),
    [
        ({"usd": 1, "model": "opus"}, {"usd": 2, "model": "haiku"}),
        ({"model": "claude-haiku-5-5", "effort": "max"}, {"model": "claude-sonnet-5-6", "effort": "low"}),
        ({"usd": 0, "model": "local:SmolLM2-360M"}, {"usd": 0, "model": "llama3.1:8b"}),
        ({"effort": "high", "seconds": 9}, {"effort": "xhigh", "seconds": 1}),
        ({"seconds": 1}, {"seconds": 2}),
    ],
)
def test_which_is_cheaper(cheap, dear):
    a, b = Rival("a", 0, **cheap), Rival("b", 0, **dear)
    assert (dearer(a, b), dearer(b, a), dearer(a, a)) == (-1, 1, 0)


def test_holm_stops_at_the_first_that_fails():
    assert holm({"a": 0.016, "b": 0.026, "c": 0.03}, 0.05) == {"a"}
    assert holm({"a": 0.016, "b": 0.025, "c": 0.05}, 0.05) == {"a", "b", "c"}


def test_too_few_runs_or_judges():
    assert [bool(too_little(*given)) for given in ((2, None), (3, 1), (3, 2), (3, None))] == [True, True, False, False]


def compared(outcome, tasks, cells, sealed):
    own = [Task(key=str(n), cluster=str(n), data={"question_id": n}) for n in range(tasks)]
    splits = {"d": Splits(sealed=own) if sealed else Splits(select=own)}
    entrants = [
        Entrant(name=f"v{n}", version="", model=None, effort=None, cell=Cell(variant=f"v{n}")) for n in range(cells)
    ]
    matrix = Matrix(entrants=entrants, tasks={"d": [task.key for task in own]}, repeats=3, evidence="known")
    contest, number = ComparisonPlan(matrix, {"d": BatchLimits(50)}, splits, [], 1), 0
    while (job := contest.ask(None)) is not Signal.DONE:
        contest.tell(Started(id=(number := number + 1), job=job, reserved=Cost()))
        contest.tell(
            Finished(id=number, result=JobResult(outcomes={key: outcome(job.cell.variant) for key in job.tasks}))
        )
    config = parse_config({"domains": {"d": {"builtin": "prompt", "tasks": "t.json"}}})
    return Tables(contest, config, splits, 1).choice({})


@pytest.mark.parametrize(("tasks", "cells", "sealed"), [(30, 2, True), (20, 4, True), (4, 3, False)])
def test_coin_flips_are_seldom_adopted(tasks, cells, sealed):
    rng = Random(0)
    choices = [compared(lambda _: Outcome(score=rng.random() < 0.5), tasks, cells, sealed) for _ in range(150)]
    assert sum(choice.outcome == "adopt" for choice in choices) <= 150 * 0.05 + 2 * (150 * 0.05 * 0.95) ** 0.5


@pytest.mark.parametrize(("templated", "outcome"), [(0.0, "adopt"), (0.01, "keep")])
def test_any_rise_in_over_templating_keeps_the_incumbent(templated, outcome):
    runs = {"v0": Outcome(score=0), "v1": Outcome(score=1, measures={"over-templating": templated})}
    assert compared(runs.get, 20, 2, True).outcome == outcome


def test_votes():
    answers = [Outcome(score=0, output=text) for text in ("a", "B", " b", "c")]
    assert [vote(answers, weights).output for weights in ([1] * 4, [3, 1, 1, 1], [2, 1, 1, 2])] == ["B", "a", "a"]
    assert vote([Outcome(score=0), Outcome(score=0), answers[0]], [1] * 3).output == "a"
