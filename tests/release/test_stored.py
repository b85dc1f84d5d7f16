"""What users stored with the release opens whole, and a run that it left unfinished ends as it would have then."""

import json
import shutil

import pytest

from hyperagents.engine.choices import resolve_config
from hyperagents.engine.preparing import prepare_context
from hyperagents.spec.events import Event
from hyperagents.spec.ledger_events import LedgerEvent
from hyperagents.store.journal import Journal
from hyperagents.store.project import ProjectStore
from tests.engine import test_confirm
from tests.release import scenarios
from tests.release.surface import FIXTURES, keys, lost, recorded
from tests.support.server import edits

RESULTS = recorded("results")
ARCHIVES = sorted(path.name.removesuffix(".tar.gz") for path in FIXTURES.glob("*.tar.gz"))


def assert_same_ending(result, name):
    """Commits that are made now have another time, and so another id. A pooled search goes on by today's policy."""
    then = {key: value for key, value in RESULTS[name].items() if (name, key) != ("pooled-killed", "spent")}
    sides = {side: {"fitness": then[side]["fitness"]} for side in ("baseline", "best") if side in then}
    same = {key: then[key] for key in ("run_id", "verdict", "gain", "level", "spent", "decision") if key in then}
    assert lost(same | sides, result) == []


@pytest.mark.parametrize("name", ARCHIVES)
def test_no_stored_key_is_lost_in_reading(stored, name):
    root = stored(name).root
    files = dict.fromkeys(root.rglob("journal.jsonl"), Event) | dict.fromkeys(root.rglob("ledger.jsonl"), LedgerEvent)
    assert files
    for path, kinds in files.items():
        written = [json.loads(line) for line in path.read_bytes().splitlines()[1:]]
        assert lost(written, [event.model_dump(mode="json") for event in Journal(path, kinds).read()]) == []


@pytest.mark.parametrize("name", ["pooled", "generational"])
def test_a_finished_run_is_shown_accepted_and_reverted(stored, name):
    repo = stored(name)
    assert lost(RESULTS[name], repo.json("status")) == []
    assert "+Handle refunds." in repo.run("diff").stdout
    repo.run("accept", "--yes")
    assert repo.read("prompt.md") == repo.git("show", f"{RESULTS[name]['promoted_branch']}:prompt.md")
    repo.run("revert")
    assert repo.read("prompt.md") == scenarios.BASELINE


@pytest.mark.parametrize("name", ["pooled-killed", "generational-killed", "verdict-killed"])
def test_a_killed_run_resumes(stored, name):
    repo = stored(name)
    assert repo.json("status")["status"] == "interrupted"
    assert_same_ending(repo.json("evolve", "--resume"), name)
    repo.run("accept", "--yes")
    assert "Handle refunds." in repo.read("prompt.md")


def test_a_run_that_paused_at_a_models_proposal_resumes(stored, keyed):
    keyed.answer = scenarios.model
    assert_same_ending(stored("reflect-paused").json("evolve", "--resume"), "reflect-paused")


def test_a_stored_look_counts_against_the_next_and_the_notes_carry_over(stored):
    repo = stored("pooled")
    result = repo.json("evolve", *scenarios.EVOLVE)
    assert (result["level"], result["cumulative_risk"]) == (0.025, pytest.approx(0.075))
    then, now = (repo.events(run["run_id"], "run_started")[0] for run in (RESULTS["pooled"], result))
    assert (now["conditions"], now["splits"]) == (then["conditions"], then["splits"])
    assert repo.events(result["run_id"], "run_started")[0]["memory"] == "One topic at a time works."


def test_what_a_stored_search_saw_is_not_sealed_once_its_tasks_are_reworded(stored):
    repo = stored("pooled")
    (run,) = ProjectStore.find(repo.root).runs()
    ((name, blob),) = run.journal.read()[0].splits.items()
    sealed = {task["data"]["question_id"] for task in json.loads(run.blobs.get(blob))["sealed"]}
    path = f"{name}/tasks.json"
    repo.write(path, [task | {"input": f"Q: {task['input']}"} for task in json.loads(repo.read(path))])
    store = ProjectStore.find(repo.root)
    context = prepare_context(store, resolve_config(store, [], [], None, "better"))
    assert {task.data["question_id"] for task in context.splits[name].sealed} == sealed


def test_a_comparison_is_shown_and_one_made_now_has_the_keys_of_its_benchmark(stored):
    repo = stored("comparison")
    assert lost(RESULTS["comparison"], repo.json("status")) == []
    then = json.loads(repo.read(f"runs/{RESULTS['comparison']['run_id']}/benchmark.json"))
    now = json.loads(repo.read(f"runs/{repo.json('compare', 'better.md', '--repeats', 1)['run_id']}/benchmark.json"))
    assert now["version"] == 1 and lost(keys(then), keys(now)) == []


def test_a_killed_comparison_resumes(stored):
    assert_same_ending(stored("comparison-killed").json("compare", "--resume"), "comparison-killed")


def test_harvested_tasks_are_read(stored):
    repo = stored("comparison")
    repo.write(".claude/agents/finder.md", "---\nname: finder\ndescription: Finds things.\n---\nLook.\n")
    repo.commit()
    mined = repo.json("tasks", "mine", "finder", "--print")["tasks"]
    assert mined == [{"input": "Where is postage set?", "report": "In the basket module."}]


def test_a_library_run_is_shown(stored, monkeypatch):
    repo = stored("library")
    monkeypatch.chdir(repo.root / "hyperagents-repository")
    assert lost(RESULTS["library"], repo.json("status")) == []


def test_a_stopped_library_run_resumes(stored):
    assert_same_ending(scenarios.optimize(stored("library-stopped").root).summary, "library-stopped")


def test_a_journal_of_format_2_keeps_what_was_left_out_and_resumes(stored, keyed):
    repo = stored("left-out-paused")
    keyed.answer = scenarios.model
    result = repo.json("evolve", "--resume")
    assert (result["verdict"], result["gain"]["tasks"]) == ("promoted", RESULTS["reflect-paused"]["gain"]["tasks"])
    assert "left out" in result["warnings"][0] and "Route tickets" in str(keyed.requests)
    assert repo.events(result["run_id"], "evaluated")[0]["standing"]["tasks"] == 24


def test_a_run_with_new_files_a_mutator_and_corrections_is_read_and_resumes(stored, keyed):
    repo = stored("mutator-paused")
    assert "Handle shipping." in repo.json("archive", "--gen", 1, "--transcript")["turns"][-1]["text"]
    assert "+Name the topic." in repo.run("mutator", "diff", "--version", 1).stdout
    mended = edits(("", "Handle refunds."), path="prompts/main.md")
    keyed.answer = lambda request: mended if "output_config" in request else scenarios.model(request)
    assert repo.json("evolve", "--resume")["verdict"] == "promoted"
    repo.run("accept")
    assert repo.read("prompts/note0.md").strip() == "Handle shipping."
    assert sum(repo.json("domain", "list")["domains"][0]["tasks"].values()) == len(scenarios.tasks()) - 1


def test_a_run_made_with_a_plugin_is_read_and_accepted_without_it(stored):
    repo = stored("plugin")
    assert 'no kind of domain "mentions"' in repo.run("evolve", code=2).stderr
    status = repo.json("status")
    assert (status["verdict"], status["baseline"]["fitness"], status["best"]["fitness"]) == ("promoted", 0, 1)
    assert status["spent"]["task_runs"] == 206
    (note,) = repo.events(status["run_id"], "strategy_note")
    assert note["strategy"] == "climb"
    assert "+- see refunds desk" in repo.run("diff").stdout
    assert 'append "- see refunds desk"' in repo.run("archive").stdout
    assert "Verdict: promoted" in repo.json("report")["markdown"]
    repo.run("accept", "--yes")
    assert repo.read("prompt.md") == repo.git("show", f"{status['promoted_branch']}:prompt.md")


def test_a_stored_sequential_test_goes_on(stored):
    repo = stored("unproven")
    repo.write("support/tasks.json", test_confirm.tasks(160))
    result = repo.json("confirm")
    assert (result["verdict"], result["level"]) == ("promoted", 0.05)
    (claimed,) = repo.events(result["run_id"], "claimed")
    assert len(claimed["test"]["pairs"]) == 24 < result["gain"]["tasks"]


def test_a_stored_task_history_outlives_its_run(stored):
    repo = stored("unproven")
    shutil.rmtree(repo.root / "runs")
    (tasks,) = ProjectStore.find(repo.root).past_tasks()
    assert {task.id for task in tasks if task.seen} == {f"t{number}" for number in range(40)}
