import threading
import time
from random import Random

import numpy as np
import pytest

import hyperagents as ha
from tests.support.repository import Repository, make_tasks
from tests.support.server import edits


def evaluate(files, task):
    return ha.Score(float(f"Handle {task['topic']}." in files["agent.md"]), "say more", cost_usd=0.01, output="hm")


def mutate(files, examples):
    failed = [example for example in examples if example.score < 1]
    assert (failed[0].feedback, failed[0].output) == ("say more", "hm")
    return ha.Proposal({"agent.md": files["agent.md"] + f"Handle {failed[0].task['topic']}.\n"}, cost_usd=0.10)


@pytest.fixture
def optimize(tmp_path):
    usual = {"files": {"agent.md": "Be kind.\n"}, "tasks": make_tasks(90), "evaluate": evaluate, "mutate": mutate}
    return lambda **changes: ha.optimize(**usual | {"root": tmp_path, "max_cost_usd": 6} | changes)


@pytest.mark.parametrize("strategy", ["pooled", "generational"])
def test_a_run_needs_no_repository_and_can_be_reviewed(optimize, strategy, monkeypatch):
    result = optimize(strategy=strategy, files={"agent.md": "Be kind.\n", "sub/other.md": "Stay."})
    assert (result.verdict, result.baseline.fitness, result.best.fitness) == ("promoted", 0, 1)
    assert result.best.files["sub/other.md"] == "Stay."
    spent = result.summary["spent"]
    assert spent["usd"] == pytest.approx(spent["task_runs"] / 100 + spent["proposals"] / 10) and spent["usd"] <= 6
    monkeypatch.chdir(result.repository)
    shown = Repository(result.repository).run("diff").stdout
    assert "+Handle refunds." in shown
    hunks = Repository(result.repository).json("diff")["hunks"]
    assert [hunk["low"] < 1 / 3 < hunk["high"] for hunk in hunks] == [True] * (3 if strategy == "pooled" else 0)


def test_a_seed_repeats_a_run_and_a_shared_root_raises_the_bar(optimize):
    first, second = optimize(), optimize()
    assert (first.best.files, first.summary["spent"]) == (second.best.files, second.summary["spent"])
    assert (first.summary["level"], second.summary["level"]) == (0.05, 0.025)


@pytest.mark.parametrize("workers", [1, 4])
def test_workers_bound_all_calls_and_the_cap_holds(optimize, workers):
    lock, calls = threading.Lock(), {"now": 0, "peak": 0, "usd": 0.0}

    def counted(function, usd):
        def call(*arguments):
            with lock:
                calls.update(now=calls["now"] + 1, peak=max(calls["peak"], calls["now"] + 1), usd=calls["usd"] + usd)
            time.sleep(0.002)
            with lock:
                calls["now"] -= 1
            return function(*arguments)

        return call

    tasks = make_tasks(150, topics=[f"topic{n}" for n in range(40)])
    result = optimize(tasks=tasks, evaluate=counted(evaluate, 0.01), mutate=counted(mutate, 0.1), workers=workers)
    assert (result.verdict, calls["peak"]) == ("promoted", workers) and 5 < calls["usd"] <= 6 + 1e-9


def test_plain_numbers_and_dicts_will_do(optimize):
    result = optimize(
        evaluate=lambda files, task: np.bool_("Yes" in files["agent.md"]),
        mutate=lambda files, examples: {"agent.md": "Yes."},
        max_cost_usd=None,
    )
    assert (result.verdict, result.summary["spent"]["usd"]) == ("promoted", None)


def test_a_call_that_raises_is_tried_again_and_never_scored(optimize):
    rng = Random(0)

    def flaky(files, task):
        if rng.random() < 0.1:
            raise ConnectionError
        return evaluate(files, task)

    assert optimize(evaluate=flaky).best.fitness == 1


def test_a_function_that_always_raises_pauses_with_its_error(optimize):
    with pytest.raises(ha.Paused, match=r"KeyError\('nope'\) at .*test_library\.py"):
        optimize(evaluate=lambda files, task: task["nope"])


def test_without_mutate_a_model_proposes(optimize, server, monkeypatch):
    with pytest.raises(ha.InputError, match="ANTHROPIC_API_KEY"):
        optimize(mutate=None)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    server.answers(edits(("", "Handle refunds."), path="agent.md"))
    assert optimize(mutate=None, model="claude-sonnet-5-6", generations=1).verdict == "promoted"


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"files": {"../x.md": "Hi"}}, "not a plain relative path"),
        ({"files": {"x.md": b"Hi"}}, "path to text"),
        ({"tasks": []}, "no tasks"),
        ({"tasks": [{"input": "x"}, {"question_id": 1, "input": "y"}]}, "question_id"),
        ({"tasks": [{"question_id": 1, "input": {1}}]}, "JSON"),
        ({"workers": 0}, "workers"),
        ({"max_cost_usd": float("nan")}, "max_cost_usd"),
        ({"max_task_runs": 5}, "minimum"),
        ({"bar": {"min_gian": 1}}, "min_gain"),
        ({"bar": {"review": "default"}}, "needs a repository"),
        ({"evaluate": lambda files, task: 85}, "outside 0 to 1"),
        ({"evaluate": lambda files, task: "1"}, "not a finite number"),
        ({"evaluate": lambda files, task: float("nan")}, "not a finite number"),
        ({"mutate": lambda files, examples: "text"}, "must return a Proposal"),
    ],
)
def test_bad_input_is_named(optimize, changes, why):
    with pytest.raises(ha.InputError, match=why):
        optimize(**changes)
