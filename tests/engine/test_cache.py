"""What is never paid for twice, and what is always measured afresh."""

import json
from collections import Counter

import pytest

from tests.support.repository import make_tasks

ONE = "--generations", 1, "--workers", 1, "--strategy", "generational"


def runs(repo):
    """The task runs since the last look."""
    found = [(call["prompt"], task["input"]) for call in repo.log("calls") for task in call["tasks"]]
    (repo.root.parent / "calls.log").unlink(missing_ok=True)
    return Counter(found)


def test_a_second_run_buys_nothing_again_and_finds_the_same(repo):
    repo.add_domain("support", after='report["cost_usd"] = 0.01 * len(rows)')
    first, bought = repo.evolve(*ONE), runs(repo).total()
    second = repo.evolve(*ONE)
    assert (runs(repo).total(), second["spent"]["cached"]) == (0, bought - 40)
    assert second["best"]["fitness"] == first["best"]["fitness"]
    afresh = repo.evolve(*ONE, "--no-cache")  # a second test, whose stricter level takes 10 more tasks
    assert (runs(repo).total(), afresh["spent"]["cached"]) == (bought + 20, 0)


def test_cached_results_teach_the_budget_what_the_verdict_will_cost(repo):
    repo.add_domain("support", after='report["cost_usd"] = 0.01 * len(rows)')
    repo.evolve(*ONE)
    result = repo.evolve("--max-cost", 0.5, "--workers", 1, "--strategy", "generational")
    assert (result["verdict"], result["spent"]["proposals"]) == ("inconclusive", 0)


def test_a_failure_is_not_cached_and_a_true_zero_is(repo):
    down = repo.root.parent / "down"
    down.touch()
    repo.add_domain("support", before=f"assert not os.path.exists({str(down)!r})")
    repo.evolve("--generations", 0, code=3)
    down.unlink()
    runs(repo)
    assert repo.evolve("--resume")["baseline"]["fitness"] == 0 and runs(repo).total() == 30
    assert repo.evolve("--generations", 0)["baseline"]["fitness"] == 0 and not runs(repo)


@pytest.mark.parametrize("edited", ["support/report.py", "support/helper.py", "app/imported.py"])
def test_ids_may_repeat_and_changed_code_empties_the_cache(repo, edited):
    files = {split: f"{split}.json" for split in ("train", "val")}
    for split, name in files.items():
        repo.write(name, [make_tasks(1, split)[0] | {"question_id": "0"}])
    repo.write("support/helper.py", "")
    repo.write("app/imported.py", "")
    repo.add_domain("support", 1)
    repo.configure(domains={"support": repo.config["domains"]["support"] | {"tasks": files}})
    repo.commit()
    counts = []
    for change in ("", "", "# changed"):
        repo.write(edited, repo.read(edited) + change)
        repo.evolve("--generations", 0)
        counts.append(len(runs(repo)))
    assert counts == [2, 0, 2]


def test_another_environment_has_other_results(repo, monkeypatch):
    counts = []
    for name, value in [("MODEL", "big"), ("OLDPWD", "elsewhere"), ("MODEL", "small"), (".env", "MODEL=other")]:
        repo.write(name, value) if name == ".env" else monkeypatch.setenv(name, value)
        counts.append(repo.evolve("--generations", 0)["spent"]["cached"])
    assert counts == [0, 30, 0, 0]


@pytest.mark.parametrize("left", ["# changed", ""])
def test_results_from_code_that_changed_under_the_run_are_not_kept(repo, left):
    repo.write("app/imported.py", "")
    repo.add_domain("support", 3, before=f'open("app/imported.py", "w").write({left!r})')
    repo.commit()
    for _ in range(2):
        assert repo.evolve("--generations", 0)["spent"]["cached"] == 0
        repo.write("app/imported.py", "")


def test_each_repeat_is_a_fresh_call(repo):
    log = str(repo.root.parent / "calls.log")
    repo.add_domain("support", 1, before=f'answer = lambda t: t["expected"] * (len(open({log!r}).readlines()) % 2)')
    for _ in range(2):
        result = repo.json("evaluate", "--repeats", 4, "--workers", 1)
        assert (runs(repo).total(), result["fitness"]) == (4, 0.5)
        assert result["flaky"] == [{"domain": "support", "question_id": "support0"}]


def test_a_cached_result_keeps_its_output_and_feedback(repo):
    explains = 'report["scores"] = {i: {"score": s, "feedback": "got X"} for i, s in scores.items()}'
    repo.add_domain("support", 3, before='answer = lambda t: "X" * 5000', after=explains)
    repo.evolve(*ONE)
    assert repo.evolve(*ONE)["spent"]["cached"]
    shown = [(e["feedback"], e["output"]) for feedback in repo.log("feedback") for e in feedback["examples"]]
    assert shown == [("got X", "X" * 5000)] * 6


def test_scores_of_blocks_are_cached_as_blocks(repo):
    repo.write("prompt.md", "Handle refunds.\n")
    repo.add_domain("support", 60, after='report = {"score": report["score"] ** 2}')
    first, second = (repo.evolve("--generations", 0, "--workers", 1) for _ in range(2))
    assert (second["baseline"]["fitness"], second["spent"]["task_runs"]) == (first["baseline"]["fitness"], 0)


def test_a_damaged_cache_is_only_a_lost_cache(repo):
    repo.evolve("--generations", 0)
    (repo.root / ".git/hyperagents/cache-1.sqlite").write_bytes(b"not a database" * 100)
    assert [repo.evolve("--generations", 0)["spent"]["cached"] for _ in range(2)] == [0, 30]


@pytest.mark.parametrize(
    ("after", "why"),
    [
        *(
            (f'report = {{"score": json.loads({json.dumps(v)!r})}}', why)
            for v, why in [
                (float("nan"), "NaN"),
                (float("inf"), "Infinity"),
                (True, "true"),
                (None, "null"),
                (85, "outside 0 to 1"),
            ]
        ),
        ('report["scores"] = {rows[0]["question_id"]: 1.0}', "no score for task"),
        pytest.param(
            'report["scores"] = {i: {"reason": "hm"} for i in scores}; report["score"] = None',
            "null",
            id="no score at all",
        ),
    ],
)
def test_what_is_not_a_score_is_retried_and_never_counted(repo, after, why):
    repo.add_domain("support", 3, after=after)
    result = repo.evolve(code=3)
    assert why in result["reasons"][0] and len(repo.log("calls")) == 3 and result["baseline"]["fitness"] is None
