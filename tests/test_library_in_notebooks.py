"""What the library offers to someone at a notebook."""

import asyncio
import json

import pytest

import hyperagents
from tests.support.repository import make_tasks
from tests.support.server import edits, message

TASKS = [{"input": task["input"], "expected": task["expected"]} for task in make_tasks(75)]
FIX = "<b>Answer</b> well."


def answer(files, task):
    return task["expected"] if FIX in files["prompt.md"] else "no idea"


def optimize(tmp_path, **arguments):
    usual = {"files": {"prompt.md": "Help.\n"}, "tasks": TASKS, "generations": 1, "strategy": "generational"}
    return hyperagents.optimize(root=tmp_path, **usual | arguments)


def fix(files, examples):
    return {"prompt.md": f"Help.\n{FIX}\n"}


def test_async_functions_a_callable_model_and_a_built_in_scorer_work_inside_a_running_loop(tmp_path, capsys):
    prompts, steps = [], []

    async def evaluate(files, task):
        await asyncio.sleep(0)
        return answer(files, task)

    async def model(prompt):
        prompts.append(prompt)
        return [edits(("", FIX))]

    async def cell():
        return optimize(
            tmp_path, evaluate=evaluate, model=model, scoring="exact", progress=True, on_progress=steps.append
        )

    result = asyncio.run(cell())
    assert result.verdict == "promoted"
    assert "The whole reply should be" in prompts[-1]
    assert all(step.message in capsys.readouterr().err for step in steps[-1:])
    assert steps[-1].message.startswith("Testing gen 1")
    assert steps[-1].task_runs > steps[0].task_runs
    baseline, child = result.candidates
    assert (baseline.parent, child.parent, child.files) == (None, 0, result.best.files)
    assert (set(baseline.scores.values()), set(child.scores.values())) == ({0}, {1})
    assert len(baseline.scores | child.scores) <= 50  # no sealed task
    assert f"+{FIX}" in result.diff
    page = result._repr_html_()
    assert "<svg" in page
    assert "+&lt;b&gt;Answer" in page


def test_any_range_of_scores_and_lower_may_be_better(tmp_path, capsys):
    def errors(files, task):
        return 2.5 if answer(files, task) == task["expected"] else 10

    result = optimize(tmp_path, evaluate=errors, mutate=fix, score_range=(10, 0))
    assert (result.verdict, result.baseline.fitness, result.best.fitness) == ("promoted", 0, 0.75)
    assert capsys.readouterr().err == ""
    with pytest.raises(hyperagents.InputError, match="give score_range"):
        optimize(tmp_path, evaluate=errors, mutate=fix)


@pytest.mark.parametrize("limit", [{"locked": ["Help.\n"]}, {"max_chars": 8}])
def test_locks_and_sizes_are_kept(tmp_path, limit):
    result = optimize(tmp_path, evaluate=answer, mutate=lambda *_: {"prompt.md": FIX}, scoring="exact", **limit)
    assert (len(result.candidates), result.diff) == (1, "")


def test_a_judge_is_priced_by_the_argument_and_its_cost_is_added_to_the_functions(tmp_path, server):
    verdicts = {"verdicts": [{"id": "a1", "reason": "It does not.", "quote": "", "verdict": "FAIL"}]}
    server.answers(message(json.dumps(verdicts), input_tokens=1000, output_tokens=0))
    given = {
        "evaluate": lambda files, task: hyperagents.Score(None, output="no idea", cost_usd=0.01),
        "mutate": fix,
        "tasks": TASKS[:4],
        "scoring": "judge",
        "judge": {"model": "ours", "base_url": server.url},
        "max_cost_usd": 5,
    }
    with pytest.raises(hyperagents.InputError, match="Give prices="):
        optimize(tmp_path, **given)
    cost = optimize(tmp_path, **given, prices={"ours": {"input": 1, "output": 1}}).summary["spent"]
    assert cost["usd"] == pytest.approx(0.011 * cost["task_runs"])


def test_an_error_in_the_callback_stops_the_run_so_that_it_can_be_resumed(tmp_path):
    def stop(progress):
        if progress.message.startswith("gen 1"):
            raise KeyboardInterrupt

    given = {"evaluate": answer, "mutate": fix, "scoring": "exact"}
    with pytest.raises(KeyboardInterrupt):
        optimize(tmp_path, **given, on_progress=stop)
    assert optimize(tmp_path, **given, resume=True).verdict == "promoted"
    assert len(list(tmp_path.glob("*/runs/*/journal.jsonl"))) == 1
