import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from hyperagents.verdict.stats import Sample, estimate, more_tasks, more_tasks_for_no_worse, no_worse

scores = st.sampled_from([0.0, 0.25, 1.0])


def paired(wins, losses, ties, domain="d"):
    rows = [(0, 1)] * wins + [(1, 0)] * losses + [(1, 1)] * ties
    return [Sample(domain, f"{domain}{n}", [old], [new]) for n, (old, new) in enumerate(rows)]


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (8, 2), (30, 20), (1, 6)])
def test_binary_scores_give_the_sign_test(wins, losses):
    exact = binomtest(wins, wins + losses, alternative="greater").pvalue
    assert estimate(paired(wins, losses, 10)).p == pytest.approx(exact, abs=0.01)


def test_each_domain_counts_alike_whatever_its_size():
    assert estimate(paired(10, 0, 90, "large") + paired(0, 5, 5, "small")).mean == pytest.approx(-0.2)


def test_copies_of_one_input_are_no_more_proof_than_one():
    assert estimate([Sample("d", "same", [0], [1])] * 50).p == pytest.approx(0.5, abs=0.02)


def test_one_known_task_is_judged_by_its_runs():
    assert estimate([Sample("d", "t", [0] * 5, [1] * 5, known=True)]).p == pytest.approx(1 / 252, abs=0.002)
    assert estimate([Sample("d", "t", [0, 1, 0, 1, 0], [1, 1, 0, 1, 1], known=True)]).p > 0.2


def test_tasks_that_all_agree_still_leave_doubt():
    gain = estimate(paired(0, 0, 20))
    assert gain.low < -0.05 and gain.high > 0.05 and gain.p == 1


@given(st.lists(st.tuples(st.sampled_from("ab"), scores, scores), min_size=1, max_size=30))
def test_swapping_the_sides_mirrors_the_estimate(rows):
    forth = estimate([Sample(domain, str(n), [old], [new]) for n, (domain, old, new) in enumerate(rows)])
    back = estimate([Sample(domain, str(n), [new], [old]) for n, (domain, old, new) in enumerate(rows)])
    assert forth.low <= forth.mean + 1e-9 and forth.mean <= forth.high + 1e-9
    assert (back.mean, back.low) == pytest.approx((-forth.mean, -forth.high))
    assert forth.p + back.p > 0.97


def test_the_tasks_asked_for_do_bring_the_power_promised():
    first = estimate(paired(9, 5, 26))
    tasks = 40 + more_tasks(first, first.mean, 0.05)
    draws = np.random.default_rng(1).multinomial(tasks, [9 / 40, 5 / 40, 26 / 40], 200)
    assert 0.7 < np.mean([estimate(paired(*draw)).p <= 0.05 for draw in draws]) < 0.95


@pytest.mark.parametrize("tasks", [30, 55])
def test_ties_prove_no_loss_only_with_as_many_tasks_as_are_asked_for(tasks):
    needed = tasks + more_tasks_for_no_worse(paired(0, 0, tasks), 0.05, 0.05)
    assert no_worse(paired(0, 0, tasks), 0.05).p > 0.05 >= no_worse(paired(0, 0, needed), 0.05).p
    assert 0.95**needed < 0.05 and needed < 80
