"""Later releases add keys, events and names. None of that may change or hide what is stored."""

import json

import pytest
from pydantic import Field

from hyperagents.spec.config import DomainConfig
from hyperagents.spec.records import Record
from hyperagents.spec.tasks import Splits
from hyperagents.store import upgrades
from hyperagents.store.project import ProjectStore
from hyperagents.store.upgrades import scoring_settings, stored_config
from tests.release import scenarios
from tests.release.surface import lost
from tests.release.test_stored import ARCHIVES, RESULTS

SCRIPTS = {"harness": "a/harness.py", "reporter": "a/report.py"}


def journal_of(repo):
    (path,) = repo.root.glob("runs/*/journal.jsonl")
    return path


def append(path, event):
    path.write_text(path.read_text() + json.dumps(event) + "\n")


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_new_config_key_counts_towards_a_digest_only_once_it_is_set(monkeypatch):
    class Later(DomainConfig):
        retries: int = 0

    monkeypatch.setitem(upgrades._DIGESTED_KEYS, Later, upgrades._DIGESTED_KEYS[DomainConfig])
    today = scoring_settings(DomainConfig(**SCRIPTS))
    assert scoring_settings(Later(**SCRIPTS)) == scoring_settings(Later(**SCRIPTS, retries=0)) == today
    assert scoring_settings(Later(**SCRIPTS, retries=2)) == today | {"retries": 2}


@pytest.mark.parametrize("name", [name for name in ARCHIVES if "library" not in name])
def test_a_stored_config_and_its_splits_lose_no_key(stored, name):
    (run,) = ProjectStore.find(stored(name).root).runs()
    started = run.journal.read()[0]
    assert lost(started.config, stored_config(started, run.journal.path).model_dump()) == []
    for blob in map(run.blobs.get, started.splits.values()):
        assert lost(json.loads(blob), Splits.model_validate_json(blob).model_dump()) == []


def test_a_renamed_config_key_is_upgraded_and_an_unknown_one_is_blamed_on_the_journal(stored, monkeypatch):
    repo = stored("pooled")
    rewrite(journal_of(repo), '"deciding_kinds"', '"kinds"')
    error = repo.run("diff", code=2).stderr
    assert "journal.jsonl" in error and "config.json" not in error
    monkeypatch.setitem(upgrades.RENAMED_KEYS, "kinds", "deciding_kinds")
    assert "+Handle refunds." in repo.run("diff").stdout


def test_a_renamed_field_keeps_its_stored_key():
    class Renamed(Record):
        runs: int = Field(default=0, alias="task_runs")

    assert Renamed.model_validate({"task_runs": 3}).runs == 3
    assert Renamed(runs=3).model_dump() == {"task_runs": 3}


@pytest.mark.parametrize(
    "event",
    [{"at": 1.0, "event": "looked"}, {"at": 1.0, "event": "started", "id": 99, "job": {"kind": "new"}, "reserved": {}}],
)
def test_an_unknown_event_is_passed_over_in_showing_a_run_and_refused_in_resuming_it(stored, event):
    repo = stored("pooled-killed")
    append(journal_of(repo), event)
    assert repo.json("status")["status"] == "interrupted"
    assert "newer hyperagents" in repo.run("evolve", "--resume", code=2).stderr


def test_an_unknown_event_in_the_ledger_stops_no_run(stored):
    repo = stored("pooled")
    append(repo.root / ".git/hyperagents/ledger.jsonl", {"at": 1.0, "event": "looked"})
    assert lost(RESULTS["pooled"], repo.json("status")) == []
    assert repo.json("evolve", *scenarios.EVOLVE)["level"] == 0.025


def test_hunk_ids_of_a_later_version_are_not_resumed(stored):
    repo = stored("pooled-killed")
    rewrite(journal_of(repo), '"event":"run_started",', '"event":"run_started","hunk_ids":3,')
    assert "hunk ids of version 3" in repo.run("evolve", "--resume", code=2).stderr


def test_status_names_the_revision_that_was_scored_and_an_older_run_does_not_call_it_the_baseline(repo):
    first = repo.git("rev-parse", "HEAD").strip()
    repo.write("prompt.md", "Handle refunds.\n")
    repo.commit()
    run_id = repo.json("evaluate", "HEAD~1")["run_id"]
    status = repo.json("status", run_id)
    assert (status["revision"], status["baseline"]["commit"], status["baseline"]["fitness"]) == ("HEAD~1", first, 0)
    shown = repo.run("status", run_id).stdout
    assert "HEAD~1" in shown and "baseline" not in shown

    rewrite(journal_of(repo), '"scored":', '"not_stored_then":')
    status = repo.json("status", run_id)
    assert (status["revision"], status["baseline"]["commit"]) == ("another revision", None)
