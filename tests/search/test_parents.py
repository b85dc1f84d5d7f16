import math

import pytest

from hyperagents.search.parents import Parent, weights
from hyperagents.spec.archive import Archive
from hyperagents.spec.events import Dropped, Evaluated, Proposed
from hyperagents.spec.scores import Scores

PARENTS = [
    Parent(0.25, 0, [0, 0, 0, 1]),
    Parent(0.75, 8, [1, 1, 1, 0]),
    Parent(0.5, 0, [1, 1, 0, 0]),
    Parent(0.25, 0, [1, 0, 0, 0]),
]
LOGISTIC = [1 / (1 + math.exp(-10 * (parent.fitness - 0.5))) for parent in PARENTS]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("random", [1, 1, 1, 1]),
        ("latest", [0, 0, 0, 1]),
        ("best", [0, 1, 0, 0]),
        ("score_prop", LOGISTIC),
        ("score_child_prop", [LOGISTIC[0], LOGISTIC[1] / math.e, *LOGISTIC[2:]]),
        ("pareto", [1, 3, 0, 0]),
    ],
)
def test_weights(method, expected):
    assert weights(method, PARENTS) == pytest.approx(expected)


def test_a_lone_parent_with_many_children_can_still_be_chosen():
    assert weights("score_child_prop", [Parent(0.5, 500, [])]) == [0.5]


def test_three_of_three_staged_never_outranks_45_of_50():
    archive = Archive("baseline")
    archive.tell(Evaluated(generation=0, standing=Scores(fitness=0.9, domains={}, split="select", tasks=50)))
    archive.tell(Proposed(generation=1, parent=0, variant="lucky", operator="command", summary=""))
    lucky = Scores(fitness=1.0, domains={}, split="staged", tasks=3)
    archive.tell(Dropped(generation=1, stage="budget", reason="", standing=lucky))
    assert [entry.generation for entry in archive.ranked] == [0]
