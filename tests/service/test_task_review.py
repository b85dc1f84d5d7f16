"""Browsing and correcting tasks, and what stays hidden meanwhile."""

from tests.support.repository import make_tasks

TASKS = "/api/domains/support/tasks"


def shown(client):
    pages = (client.get(TASKS, params={"page": page}).json() for page in range(2))
    return {task["question_id"]: task["key"] for page in pages for task in page["tasks"]}


def test_no_task_that_a_run_seals_is_listed_whatever_other_targets_share(repo, client):
    repo.write("other.md", "Another.\n")
    repo.add_domain("support", make_tasks(90))
    repo.add_domain("other", make_tasks(160)[45:], target="other.md")
    listed = shown(client)
    repo.json("evaluate", "--domain", "support", "--split", "sealed", "--yes")
    sealed = {task["question_id"] for call in repo.log("calls") for task in call["tasks"]}
    assert (len(listed), len(sealed)) == (60, 30) and sealed.isdisjoint(listed)


def test_dropping_a_task_does_not_show_the_sealed_ones_and_decisions_outlive_the_domain(repo, client):
    repo.add_domain("support", make_tasks(60))
    before = shown(client)
    first, second, *_ = before.values()
    assert "too few tasks" in client.post(f"{TASKS}/{first}", json={"decision": "dropped"}).json()["notes"][0]
    assert shown(client) == before
    repo.run("domain", "edit", "support", "--unset", "corrections")
    client.post(f"{TASKS}/{second}", json={"decision": "approved"})
    assert first in repo.read(repo.config["domains"]["support"]["corrections"])


def test_a_correction_reaches_the_key_that_a_script_reads(repo, client):
    repo.write("support/tasks.json", [{"question_id": n, "input": f"q{n}", "topic": "t", "label": "a"} for n in (1, 2)])
    client.post(f"{TASKS}/{shown(client)['1']}", json={"decision": "corrected", "expected": "b"})
    repo.json("evaluate", "--yes")
    assert {task["question_id"]: task["label"] for task in repo.log("calls")[-1]["tasks"]} == {1: "b", 2: "a"}


def test_a_crash_on_sealed_tasks_is_not_quoted_until_they_are_opened(repo, client):
    repo.add_domain("support", 60, before="sys.exit('cannot parse ' + open(sys.argv[2]).read()[-80:])")
    repo.run("evaluate", "--split", "sealed", "--yes", code=3)
    (run,) = (path.name for path in repo.root.glob("runs/*"))
    assert "cannot parse" not in client.get(f"/api/runs/{run}/jobs").text
    client.post(f"/api/runs/{run}/sealed")
    assert "cannot parse" in client.get(f"/api/runs/{run}/jobs").text


def test_marking_a_change_as_accepted_neither_writes_nor_commits(repo, client):
    run = repo.evolve("--generations", 1)
    head = repo.git("rev-parse", "HEAD")
    accept = f"/api/promotions/{run['run_id']}/accept"
    assert client.post(accept, json={"only_record": True}).status_code == 409
    repo.write("prompt.md", repo.git("show", f"{run['promoted_branch']}:prompt.md"))
    assert client.post(accept, json={"only_record": True}).json()["decision"] == "accepted"
    assert repo.git("rev-parse", "HEAD") == head


def test_a_config_with_a_null_model_and_a_capital_letter_can_be_edited(repo, client):
    config = repo.config
    repo.write(".hyperagents/config.json", {"model": None, "Domains": config.pop("domains"), **config})
    assert client.get("/api/domains").json()["domains"][0]["name"] == "support"
    assert client.patch("/api/settings", json={"model": "haiku"}).json()["changed"] == ["model.model"]
