from random import Random

import pytest

from benchmarks.power import simulated, spread_of
from hyperagents.spec.config import Bar
from hyperagents.verdict.power import detectable
from tests.support.repository import make_tasks


@pytest.fixture
def healthy(repo):
    repo.write("prompt.md", "Handle refunds.\n")
    return repo


def examined(repo):
    (report,) = repo.json("doctor")["targets"]
    return report, [fault["check"] for fault in report["findings"]]


def test_a_sound_benchmark_has_no_finding(healthy):
    report, found = examined(healthy)
    assert (report["worth_it"], found, report["blank"], report["noise"]) == (True, [], 0, 0)
    assert 0.15 < report["detectable_gain"] < 0.25 and report["tasks_needed"]["tasks"] > 90
    assert report["spent"]["task_runs"] == 3 * 30
    assert "worth a run? yes" in healthy.run("doctor").stdout


def test_a_harness_that_ignores_the_prompt(healthy):
    healthy.add_domain("support", before='prompt = "Handle refunds."')
    report, found = examined(healthy)
    assert (report["worth_it"], found) == (False, ["ignores_prompt"])


def test_a_saturated_benchmark(repo):
    repo.write("prompt.md", "Handle refunds. Handle shipping. Handle invoices.")
    report, found = examined(repo)
    assert (report["worth_it"], found) == (False, ["saturated"])


def test_a_stale_oracle_which_evolve_warns_of_too(healthy):
    healthy.write("src/old.py", "")
    healthy.add_domain("support", [*make_tasks(90), make_tasks(1, "x")[0] | {"expected": "See src/old.py, and/or.so"}])
    healthy.commit()
    assert examined(healthy)[1] == []
    healthy.git("rm", "-q", "src/old.py")
    healthy.commit()
    assert examined(healthy)[1] == ["stale_oracle"]
    assert "x0: src/old.py does not exist" in healthy.json("evolve", "--dry-run")["warnings"][0]


def test_a_test_task_that_is_repeated_in_train(healthy):
    train, test = make_tasks(60, "b")[30:], make_tasks(30, "b")
    healthy.write("train.json", [*train, test[0] | {"question_id": "copy", "input": test[0]["input"].upper() + "?"}])
    healthy.write("test.json", test)
    domain = healthy.config["domains"]["support"] | {"tasks": {"train": "train.json", "test": "test.json"}}
    healthy.configure(domains={"support": domain})
    report, found = examined(healthy)
    assert found == ["leak"] and "b0 is like support copy" in report["findings"][0]["message"]


def test_too_few_tasks(healthy):
    healthy.add_domain("support", 6)
    assert examined(healthy)[1] == ["too_few_tasks"]


def test_a_role_with_no_model_or_a_bad_key(healthy, server):
    healthy.configure(proposer=None)
    assert examined(healthy)[1] == ["model"]
    healthy.configure(proposer={"model": "claude-sonnet-5-6", "base_url": server.url})
    server.answers_probes = False
    server.answers(401)
    report, found = examined(healthy)
    assert (report["worth_it"], found) == (False, ["run"]) and "401" in report["findings"][0]["message"]


@pytest.mark.parametrize(("tasks", "is_noisy"), [(30, False), (60, True)])
def test_the_detectable_gain_is_within_a_fifth_of_the_simulated_one(tasks, is_noisy):
    gain = detectable([spread_of(tasks, is_noisy)], Bar())
    assert (
        simulated(0.8 * gain, tasks, is_noisy, 200, Random(0))
        < 0.8
        < simulated(1.25 * gain, tasks, is_noisy, 200, Random(0))
    )
