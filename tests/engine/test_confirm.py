"""A finalist that is not proven: its branch, `confirm`, and `accept --unproven`."""

import pytest

import hyperagents as ha
from tests.support.repository import make_tasks
from tests.support.service import ended, serving

PRICED = 'report["cost_usd"] = 0.01 * len(rows)'


def tasks(sealed, wins=8):
    """The edit helps on every open task, and on one sealed task in `wins`. Sealed ones come last."""
    made = make_tasks(40 + sealed, topics=["refunds"])
    for number, task in enumerate(made):
        if number >= 40 and number % wins:
            task["topic"] = "other"
        task["split"] = "test" if number >= 40 else ("train", "val")[number % 2]
    return made


def run_sealed(repo):
    return [task["question_id"] for call in repo.log("calls") for task in call["tasks"] if task["split"] == "test"]


@pytest.fixture
def unproven(repo):
    repo.add_domain("support", tasks(24), after=PRICED)
    repo.commit()
    result = repo.evolve("--generations", 1)
    assert (result["verdict"], result["promoted_branch"]) == ("inconclusive", None)
    return result


def test_it_has_a_branch_and_says_what_proof_would_cost(repo, unproven):
    assert "Handle refunds." in repo.git("show", f"{unproven['unproven_branch']}:prompt.md")
    proof = unproven["proof"]
    assert proof["new_tasks"] == proof["tasks"] > 0 and proof["usd"] == pytest.approx(proof["task_runs"] / 100)
    shown = repo.run("status").stdout
    assert f"${proof['usd']:.2f}" in shown and "add tasks, then hyperagents confirm" in shown
    assert "hyperagents confirm" in repo.run("report", "--markdown").stdout


def test_confirm_needs_new_tasks_and_then_goes_on_with_the_same_test(repo, unproven):
    assert "Add about" in repo.run("confirm", code=2).stderr
    repo.write("support/tasks.json", tasks(160))
    assert repo.json("confirm", "--dry-run")["tasks_left"] == 136
    result = repo.json("confirm", unproven["run_id"])
    assert (result["verdict"], result["level"], result["spent"]["proposals"]) == ("promoted", 0.05, 0)
    assert len(set(run_sealed(repo))) == result["gain"]["tasks"]
    assert all(run_sealed(repo).count(f"t{number}") == 2 for number in range(40, 64))
    assert len(repo.json("diff")["fixed"]) == round(result["gain"]["mean"] * result["gain"]["tasks"])
    assert "promoted already" in repo.run("confirm", code=2).stderr
    assert f"{result['run_id']} promoted it" in repo.run("confirm", unproven["run_id"], code=2).stderr
    assert "running" not in repo.run("archive").stdout
    repo.run("accept")
    assert "Handle refunds." in repo.read("prompt.md")


def test_the_same_run_again_is_refused_a_second_test(repo, unproven):
    again = repo.evolve("--generations", 1)
    assert (again["verdict"], again["gain"], again["proof"]) == ("inconclusive", None, unproven["proof"])
    assert "not tested again" in again["reasons"][0] and len(run_sealed(repo)) == 48
    assert "Add about" in repo.run("confirm", code=2).stderr
    assert "+Handle refunds." in repo.run("diff").stdout


def test_proof_can_be_bought_a_little_at_a_time(repo):
    repo.add_domain("support", tasks(120), after=PRICED, batch_size=5)
    results = [repo.evolve("--max-cost", 1, "--workers", 1)]
    while results[-1]["verdict"] == "inconclusive":
        results.append(repo.json("confirm", "--max-cost", 0.2))
        assert 0 < results[-1]["spent"]["usd"] <= 0.2 + 1e-9
    assert len(results) > 1 and (results[-1]["verdict"], results[-1]["cumulative_risk"]) == ("promoted", 0.05)


def test_a_changed_script_starts_the_test_again_at_a_stricter_level(repo, unproven):
    repo.add_domain("support", tasks(160), after=PRICED + "  # changed")
    result = repo.json("confirm")
    assert result["level"] == 0.025 and "starts again" in result["warnings"][0]


@pytest.mark.parametrize("changed", ["A tracked file", "A task that it was tested on"])
def test_changed_code_or_a_corrected_task_starts_it_again_too(repo, unproven, changed):
    more = tasks(160)
    if changed == "A tracked file":
        repo.write("app.py", "MODEL = 'another'")
    else:
        more[40]["expected"] = "no idea"
    repo.write("support/tasks.json", more)
    repo.commit()
    result = repo.json("confirm")
    assert result["level"] == 0.025 and result["warnings"][0].startswith(changed)


@pytest.mark.parametrize("cap", [("--max-cost", 0.15), ("--max-task-runs", 7)])
def test_a_cap_that_would_buy_no_pair_is_refused(repo, unproven, cap):
    repo.write("support/tasks.json", tasks(160))
    assert "The minimum is 32 task runs, for about $0.32" in repo.run("confirm", *cap, code=2).stderr


def test_a_bad_first_call_of_confirm_is_made_again(repo, tmp_path):
    fault = tmp_path / "fault"
    harness = f"""
        if tasks[0]["split"] == "test":
            answer = lambda task: task["expected"]
        if "Handle" not in prompt and os.path.exists({str(fault)!r}):
            os.remove({str(fault)!r})
            answer = lambda task: "Sorry, something went wrong."
    """
    repo.add_domain("support", tasks(0), before=harness)
    assert repo.evolve("--generations", 1)["verdict"] == "provisional"
    repo.write("support/tasks.json", tasks(60))
    fault.touch()
    assert repo.json("confirm")["verdict"] == "rejected"


def test_an_outage_ends_the_test_and_uses_up_no_task(repo, tmp_path):
    (outage := tmp_path / "outage").touch()
    harness = f'if os.path.exists({str(outage)!r}) and tasks[0]["split"] == "test": answer = lambda task: ""'
    repo.add_domain("support", tasks(60, wins=1), before=harness)
    assert repo.evolve("--generations", 1)["verdict"] == "inconclusive"
    assert len(set(run_sealed(repo))) == 20
    outage.unlink()
    result = repo.json("confirm")
    assert (result["verdict"], result["level"]) == ("promoted", 0.05)


def test_a_finalist_that_confirm_rejected_is_not_accepted_from_its_first_run(repo):
    harness = 'if "Handle" not in prompt: answer = lambda task: task["expected"] if task["topic"] == "harm" else "no"'
    repo.add_domain("support", tasks(24), before=harness)
    first = repo.evolve("--generations", 1)
    repo.write("support/tasks.json", tasks(24) + [task | {"topic": "harm"} for task in tasks(80)[64:]])
    assert repo.json("confirm")["verdict"] == "rejected"
    assert "and rejected it" in repo.run("accept", first["run_id"], "--unproven", "--yes", code=1).stderr


def test_it_is_accepted_only_as_unproven_and_can_still_be_confirmed(repo, unproven):
    assert "--unproven" in repo.run("accept", "--yes", code=2).stderr
    repo.run("accept", "--unproven")
    message = repo.git("log", "-1", "--format=%B")
    assert message.startswith("Change prompt.md, unproven") and "Verdict: inconclusive" in message
    repo.write("support/tasks.json", tasks(160))
    assert repo.json("confirm")["verdict"] == "promoted"
    repo.run("revert", unproven["run_id"])
    assert "Handle" not in repo.read("prompt.md")


def test_a_rejected_finalist_is_neither_confirmed_nor_accepted(repo):
    repo.add_domain("support", tasks(24, wins=1000))
    assert repo.evolve("--generations", 1)["verdict"] == "rejected"
    assert "no finalist that more tasks could prove" in repo.run("confirm", code=2).stderr
    assert "rejected" in repo.run("accept", "--unproven", code=2).stderr


def test_a_provisional_result_is_promoted_on_tasks_added_since(repo):
    repo.add_domain("support", 30)
    assert repo.evolve("--generations", 1)["verdict"] == "provisional"
    repo.write("support/tasks.json", make_tasks(40, "support"))
    assert "Add about" in repo.run("confirm", code=2).stderr
    repo.write("support/tasks.json", make_tasks(60, "support"))
    result = repo.json("confirm")
    assert (result["verdict"], result["best"]["split"]) == ("promoted", "sealed")


def test_the_service_confirms_and_accepts_unproven(repo, unproven):
    repo.write("support/tasks.json", tasks(160))
    path = f"/api/promotions/{unproven['run_id']}"
    with serving(repo) as client:
        page = client.get(f"/runs/{unproven['run_id']}/review").text
        assert "Test it further" in page and "Accept it unproven" in page
        assert client.post(f"{path}/confirm/estimate", json={}).json()["task_runs"] == 272
        assert ended(client, client.post(f"{path}/confirm", json={}).json()["run_id"])["verdict"] == "promoted"
        assert client.post(f"{path}/accept", json={"even_if_stale": True}).status_code == 400
        assert client.post(f"{path}/accept", json={"unproven": True, "even_if_stale": True}).json()["commit"]


def test_the_library_confirms(tmp_path):
    def evaluate(files, task):
        return float(f"Handle {task['topic']}." in files["p.md"])

    def mutate(files, examples):
        return {"p.md": "Handle refunds.\n"}

    first = ha.optimize(
        files={"p.md": "Hello.\n"}, tasks=tasks(24), evaluate=evaluate, mutate=mutate, generations=1, root=tmp_path
    )
    assert (first.verdict, first.best.files) == ("inconclusive", {"p.md": "Handle refunds.\n"})
    with pytest.raises(ha.InputError, match="Add about"):
        ha.confirm(first.repository, evaluate=evaluate)
    second = ha.confirm(first.repository, evaluate=evaluate, tasks=tasks(160))
    assert (second.verdict, second.best.files, second.summary["level"]) == ("promoted", first.best.files, 0.05)
