"""The sequential test, driven with no I/O."""

from random import Random

import pytest

from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.spec.config import Bar
from hyperagents.spec.events import Claimed
from hyperagents.spec.scores import SequentialTest
from hyperagents.spec.tasks import Splits
from hyperagents.verdict.plan import VerdictPlan
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.sequential import sequential_estimate, spent_share
from hyperagents.verdict.size import next_look, reserved_runs
from hyperagents.verdict.stats import Sample
from tests.verdict.test_rule import drive, tasks


def play(score, earlier=None, **sizes):
    splits = {name: Splits(sealed=tasks(name, size)) for name, size in sizes.items()}
    planned = earlier.planned if earlier else sum(sizes.values())
    claim = Claimed(generation=1, rank=1, finalists=1, earlier=[], test=earlier)
    limits = dict.fromkeys(splits, BatchLimits(20))
    plan = VerdictPlan(Rule(Bar(), splits, planned=planned), limits, "old", "new", claim)
    judged, trials = drive(plan, score, Random(0))
    test = SequentialTest(runs=["first"], rank=1, planned=planned, pairs=plan.results())
    return judged.verdict, test, sum(len(trial.tasks) for trial in trials)


def wins_every(nth):
    return lambda trial, key: float(trial.cell.variant == "new" and int(key[1:]) % nth == 0)


@pytest.mark.parametrize(("nth", "tested"), [(2, 20), (5, 40), (10, 60)])
def test_the_clearer_the_gain_the_sooner_it_is_proven(nth, tested):
    verdict, _, runs = play(wins_every(nth), a=100)
    assert (verdict.outcome, verdict.gain.tasks, runs) == ("promoted", tested, 2 * tested)
    assert verdict.gain.p <= verdict.level and "stopped early" in verdict.reasons[-1]


def test_it_gives_up_on_a_finalist_that_changes_nothing():
    verdict, _, runs = play(lambda trial, key: 1.0, a=100)
    assert (verdict.outcome, runs) == ("rejected", 80) and "out of reach" in verdict.reasons[-1]


def test_it_does_not_stop_while_a_domain_may_have_fallen():
    def score(trial, key):
        is_new = trial.cell.variant == "new"
        return float(is_new if trial.domain == "a" else not (is_new and int(key[1:]) >= 20))

    assert play(score, a=60, b=60)[0].outcome == "rejected"


def test_a_later_run_goes_on_with_added_tasks_and_repeats_none():
    first, test, _ = play(wins_every(6), a=20)
    assert first.outcome == "inconclusive" and first.proof.new_tasks == first.more_tasks > 0
    second, _, runs = play(wins_every(6), test, a=80)
    assert second.outcome == "promoted" and runs == 2 * (second.gain.tasks - 20)


def test_looking_again_and_again_at_coin_tosses_passes_within_the_level(monkeypatch):
    monkeypatch.setattr("hyperagents.verdict.sequential.DRAWS", 499)
    monkeypatch.setattr("hyperagents.verdict.stats.DRAWS", 9)
    passes = 0
    for seed in range(1000):
        rng = Random(seed)
        samples = [Sample("d", str(n), [rng.randrange(2)], [rng.randrange(2)], look=n // 10) for n in range(120)]
        passes += sequential_estimate(samples, planned=40, level=0.05).p <= 0.05
    assert 25 <= passes <= 70


def test_the_level_is_never_spent_in_full():
    shares = [spent_share(progress / 10) for progress in range(1, 1000)]
    assert shares == sorted(shares) and shares[0] > 0 and shares[-1] < 1


def test_near_duplicates_come_in_one_look_whichever_domain_they_are_in():
    twin = tasks("b", 60)[-1].model_copy(update={"cluster": "a0"})
    splits = {"a": Splits(sealed=tasks("a", 60)), "b": Splits(sealed=[*tasks("b", 59), twin])}
    assert next_look(splits, set())["b"] == [f"b{n}" for n in (*range(20), 59)]


@pytest.mark.parametrize(("capped_runs", "reserved"), [(100, 40), (1000, 150), (3000, 200), (float("inf"), 200)])
def test_a_small_run_keeps_back_only_part_of_the_verdict(capped_runs, reserved):
    assert reserved_runs({"d": Splits(sealed=tasks("d", 100))}, capped_runs) == {"d": reserved}
