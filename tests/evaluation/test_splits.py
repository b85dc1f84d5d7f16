import json
from random import Random

import pytest

from hyperagents.evaluation.splits import load, resolve
from hyperagents.spec.config import DomainConfig
from tests.support.repository import make_tasks


@pytest.fixture
def split(tmp_path):
    def split(splits=None, **domains):
        listings = {}
        for name, tasks in domains.items():
            (tmp_path / name).write_text(json.dumps(tasks))
            listings[name] = load(tmp_path, DomainConfig(builtin="prompt", tasks=name, splits=splits))
        found = resolve(listings)
        return {name: {role: {task.input for task in tasks} for role, tasks in own} for name, own in found.items()}

    return split


@pytest.mark.parametrize(
    ("count", "splits", "sizes"),
    [
        (90, None, [30, 30, 30]),
        (60, None, [20, 20, 20]),
        (59, None, [59, 59, 0]),
        (40, ["train", "val"], [20, 20, 20]),
        (90, ["only"], [90, 90, 0]),
        (1, None, [1, 1, 0]),
    ],
)
def test_sizes(split, count, splits, sizes):
    found = split(splits, d=make_tasks(count))["d"]
    assert [len(found[role]) for role in ("learn", "select", "sealed")] == sizes
    assert not found["sealed"] & (found["learn"] | found["select"])


def test_order_does_not_matter_and_new_tasks_move_few_old_ones(split):
    tasks = make_tasks(330)
    before = split(d=tasks[:300])
    assert split(d=Random(0).sample(tasks[:300], 300)) == before
    assert len(before["d"]["sealed"] & split(d=tasks)["d"]["sealed"]) >= 90


@pytest.mark.parametrize("seed", range(5))
def test_an_input_is_never_sealed_in_one_domain_and_seen_in_another(split, seed):
    tasks, rng = make_tasks(200), Random(seed)
    shouted = [task | {"input": task["input"].upper() + "!"} for task in rng.sample(tasks, 120)]
    found = split(a=rng.sample(tasks, 150), b=shouted, c=rng.sample(tasks, 10))
    sealed, seen = (
        {text.lower().rstrip("!") for own in found.values() for role in roles for text in own[role]}
        for roles in (["sealed"], ["learn", "select"])
    )
    assert len(sealed) > 40 and not sealed & seen


def test_a_tasks_own_split_wins(split):
    tasks = [task | {"split": "test"} if n < 25 else task | {"split": "train"} for n, task in enumerate(make_tasks(30))]
    assert split(d=tasks)["d"]["sealed"] == {task["input"] for task in tasks[:25]}


def test_ids_may_repeat_between_split_files(repo):
    for name, topic in (("train", "refunds"), ("val", "shipping")):
        repo.write(f"{name}.json", make_tasks(3, topics=[topic]))
    repo.write("prompt.md", "Handle refunds.\n")
    repo.configure(
        domains={"d": repo.config["domains"]["support"] | {"tasks": {"train": "train.json", "val": "val.json"}}}
    )
    result = repo.json("evaluate", "--split", "all")
    assert (result["fitness"], result["tasks"]) == (0.5, 6)
