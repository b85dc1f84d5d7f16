from typing import get_args

import pytest

from hyperagents.builtin.scoring import SCORERS, problem
from hyperagents.spec.scorers import Scoring


@pytest.mark.parametrize(
    ("scoring", "output", "expected", "score"),
    [
        ("exact", ' "Billing."\n', "billing", 1),
        ("exact", "not billing", "billing", 0),
        ("exact", "b", ["a", "b"], 1),
        ("contains", "It is\nNew  York", "new york", 1),
        ("contains", "a", ["a", "b"], 0),
        ("regex", "ref 12-AB", r"\d+-[A-Z]{2}$", 1),
        ("regex", "ref", r"\d", 0),
        ("number", "3 boxes cost $1,200.50.", 1200.5, 1),
        ("number", "It is -$5", "5", 0),
        ("number", "none", 0, 0),
        ("json", 'Sure:\n```json\n{"a": 1, "b": 3, "c": 0}\n```', {"a": 1, "b": 2}, 0.5),
        ("json", '{"a": true}', '{"a": 1}', 0),
        ("json", "[1, 2]", [1, 2], 1),
        ("json", "{", {"a": 1}, 0),
    ],
)
def test_scores(scoring, output, expected, score):
    got, feedback = SCORERS[scoring](output, expected, {})
    assert (got, bool(feedback)) == (score, score < 1)


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [("contains", ""), ("contains", []), ("exact", None), ("regex", "("), ("number", "many"), ("json", "{"), ("x", 1)],
)
def test_a_task_that_cannot_be_scored_is_caught_before_any_call(scoring, expected):
    assert problem(scoring, expected, 0)


def test_the_config_offers_every_scorer():
    assert set(get_args(Scoring)) == {*SCORERS, "judge", "code"}
