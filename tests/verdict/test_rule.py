from random import Random

import pytest

from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.search.generational import Generational
from hyperagents.search.strategy import SearchContext
from hyperagents.spec.config import Bar
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Claimed, Decision, Finished, Judged, SearchEnded, Started
from hyperagents.spec.jobs import JobResult, Trial
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Signal
from hyperagents.spec.scores import Outcome, Pair
from hyperagents.spec.tasks import Splits, Task
from hyperagents.verdict.plan import VerdictPlan
from hyperagents.verdict.rule import Rule


def tasks(name, count):
    return [Task(key=f"{name}{n}", cluster=f"{name}{n}", data={"question_id": n}) for n in range(count)]


def judge(rank=1, known=(), **domains):
    """Each domain is (wins, losses, ties)."""
    splits, pairs = {}, []
    for name, (wins, losses, ties) in domains.items():
        own, runs = tasks(name, wins + losses + ties), 5 if name in known else 1
        splits[name] = Splits(select=own) if name in known else Splits(sealed=own)
        for task, sides in zip(own, [(0, 1)] * wins + [(1, 0)] * losses + [(1, 1)] * ties, strict=True):
            old, new = ([Outcome(score=score)] * runs for score in sides)
            pairs.append(Pair(domain=name, task=task.key, baseline=old, finalist=new))
    return Rule(Bar(), splits, rank, rank).judge(pairs)


@pytest.mark.parametrize(
    ("domains", "outcome"),
    [
        ({"a": (10, 1, 19)}, "promoted"),
        ({"a": (5, 0, 95)}, "promoted"),
        ({"a": (5, 2, 23)}, "inconclusive"),
        ({"a": (8, 0, 192)}, "inconclusive"),
        ({"a": (8, 0, 992)}, "rejected"),
        ({"a": (3, 3, 24)}, "rejected"),
        ({"a": (25, 0, 5), "b": (0, 10, 20)}, "rejected"),
        ({"a": (25, 0, 5), "b": (1, 4, 25)}, "inconclusive"),
        ({"a": (25, 0, 5), "b": (1, 2, 27)}, "promoted"),
        ({"known": ["a"], "a": (1, 0, 2)}, "provisional"),
        ({"known": ["a"], "a": (3, 0, 0), "b": (1, 1, 28)}, "provisional"),
        ({"known": ["a"], "a": (0, 0, 3), "b": (15, 1, 14)}, "promoted"),
        ({"rank": 2, "a": (5, 0, 25)}, "inconclusive"),
    ],
)
def test_outcomes(domains, outcome):
    verdict = judge(**domains)
    assert (verdict.outcome, bool(verdict.more_tasks)) == (outcome, outcome == "inconclusive")


def drive(plan, score, rng):
    """Run a plan with no I/O, and return its last decision and its trials."""
    trials, decision = [], None
    for number in range(10_000):
        step = plan.ask(rng)
        if step is Signal.DONE:
            return decision, trials
        if isinstance(step, Decision):
            plan.tell(decision := step)
            continue
        result = JobResult(variant=f"v{number}")
        if isinstance(step, Trial):
            trials.append(step)
            result = JobResult(outcomes={key: Outcome(score=score(step, key)) for key in step.tasks})
        plan.tell(Started(id=number, job=step, reserved=Cost()))
        plan.tell(Finished(id=number, result=result))
    raise AssertionError("the plan never ended")


def match(splits):
    claim = Claimed(generation=1, rank=1, finalists=1, earlier=[])
    return VerdictPlan(Rule(Bar(), splits), dict.fromkeys(splits, BatchLimits(20)), "old", "new", claim)


@pytest.mark.parametrize(("falls_in", "outcome"), [({0}, "promoted"), ({0, 1, 2}, "inconclusive")])
def test_a_domain_that_seems_to_fall_gets_more_runs(falls_in, outcome):
    def score(trial, key):
        new = trial.cell.variant == "new"
        return float(new if trial.domain == "a" else not (new and key in ("b0", "b1") and trial.repeat in falls_in))

    judged, trials = drive(match({name: Splits(sealed=tasks(name, 20)) for name in "ab"}), score, Random(0))
    assert (judged.verdict.outcome, [trial.domain for trial in trials].count("b")) == (outcome, 6)
    assert judged.verdict.gain.mean == pytest.approx(0.45)


def test_fair_coins_are_promoted_within_the_stated_rate():
    keys, sealed = [f"t{n}" for n in range(12)], {"d": Splits(sealed=tasks("d", 30))}
    finalists = promotions = 0
    for seed in range(1000):
        rng = Random(seed)
        options = Options(generations=3, seed=seed)
        context = SearchContext(
            "old",
            {"d": keys},
            {"d": keys},
            {"d": 12},
            {"d": BatchLimits(20)},
            options,
            Bar(),
            {"command": 1.0},
            None,
            {},
            {},
        )
        coin = lambda trial, key, rng=rng: float(rng.random() < 0.5)  # noqa: E731
        ended, _ = drive(Generational(context), coin, rng)
        assert isinstance(ended, SearchEnded)
        if ended.finalists:
            judged, _ = drive(match(sealed), coin, rng)
            assert isinstance(judged, Judged)
            finalists, promotions = finalists + 1, promotions + (judged.verdict.outcome == "promoted")
    assert finalists > 500  # the search is fooled most of the time
    assert 0 < promotions <= 0.05 * finalists
