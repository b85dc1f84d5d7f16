"""Nothing lost and nothing paid twice, however a run is stopped."""

import errno
import json
import multiprocessing
import os
import signal
from collections import Counter
from random import Random

import pytest

import hyperagents as ha
from hyperagents.engine import executor
from hyperagents.store.journal import Journal
from tests.support import dying
from tests.support.repository import is_running, make_tasks, wait_until

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["tests.support.dying", "hyperagents.library", "hyperagents.search.pooled.strategy", "git"]
)


def kill(*arguments):
    process = FORKS.Process(target=dying.die_in, args=arguments)
    process.start()
    process.join()
    return process.exitcode == -signal.SIGKILL


def events(result):
    lines = (result.repository / "runs" / result.summary["run_id"] / "journal.jsonl").read_text().splitlines()
    return list(map(json.loads, lines[1:]))


def story(result):
    """Every decision and every score, in order."""
    kept = [e for e in events(result) if e["event"] not in ("run_started", "started", "resumed", "committed", "tally")]
    return [e["result"]["outcomes"] if "result" in e else e | {"at": 0} for e in kept]


@pytest.mark.parametrize("strategy", ["pooled", "generational"])
def test_killed_at_25_points_a_run_resumes_to_the_result_of_an_unbroken_one(tmp_path, strategy):
    """Five runs are killed five times each, some of them in the middle of a line. One proposal is refused."""
    whole, rng = dying.optimize(tmp_path / "whole", strategy, 1), Random(strategy)
    assert whole.summary["gain"] and whole.summary["spent"]["proposals"] == 5
    for run in range(5):
        root = tmp_path / str(run)
        for _ in range(5):
            assert kill(root, strategy, 1, rng.randint(1, len(events(whole)) // 5), rng.choice([0, 0.5, 1]))
        resumed = dying.optimize(root, strategy, 1)
        assert story(resumed) == story(whole) and resumed.best.files == whole.best.files


def test_with_many_workers_no_recorded_result_is_lost_or_bought_twice(tmp_path):
    rng, kept = Random(0), b""
    for _ in range(6):
        assert kill(tmp_path, "pooled", 8, rng.randint(20, 60), 0.5)
        (journal,) = tmp_path.glob("*/runs/*/journal.jsonl")
        assert journal.read_bytes().startswith(kept)
        kept = journal.read_bytes().rpartition(b"\n")[0]
    result, jobs, finished = dying.optimize(tmp_path, "pooled", 8), {}, Counter()
    for event in events(result):
        if event["event"] == "started" and (job := event["job"])["kind"] == "trial":
            jobs[event["id"]] = [(job["cell"]["variant"], job["repeat"], task) for task in job["tasks"]]
            assert not any(finished[run] for run in jobs[event["id"]])
        elif event["event"] == "finished":
            finished.update(jobs.get(event["id"], []))
    calls = len((tmp_path / "calls").read_text().splitlines())
    assert max(finished.values()) == 1 and finished.total() <= calls <= result.summary["spent"]["task_runs"]


def test_a_library_run_is_not_resumed_with_other_arguments(tmp_path):
    given = {"files": {"p": "x"}, "tasks": make_tasks(3), "mutate": lambda *_: {}, "root": tmp_path, "resume": True}
    with pytest.raises(ha.Paused):
        ha.optimize(**given, evaluate=lambda *_: 1 / 0)
    with pytest.raises(ha.InputError, match="other tasks"):
        ha.optimize(**given | {"tasks": make_tasks(4)}, evaluate=lambda *_: 1)


def test_a_resumed_run_buys_nothing_again(repo):
    down = repo.root.parent / "down"
    down.touch()
    repo.set_proposer(f'assert not os.path.exists({str(down)!r})\ntext += "Handle refunds."')
    repo.evolve("--generations", 1, "--no-cache", code=3)
    down.unlink()
    before = len(repo.log("calls"))
    assert repo.evolve("--resume", "--workers", 2)["verdict"] == "promoted"
    runs = [
        {(call["prompt"], task["input"]) for call in calls for task in call["tasks"]}
        for calls in (repo.log("calls")[:before], repo.log("calls")[before:])
    ]
    assert len(runs[0]) >= 30 and not runs[0] & runs[1]


def test_every_changed_file_is_named(repo):
    repo.write("support/helper.py", "")
    repo.set_proposer("sys.exit(1)")
    repo.evolve(code=3)
    repo.configure(bar={"min_gain": 0.2})
    for name in (names := [".hyperagents/config.json", "support/helper.py", "support/tasks.json"]):
        repo.write(name, repo.read(name) + "\n")
    assert f"{', '.join(names)} have changed" in repo.evolve("--resume", code=3)["reasons"][0]


def test_resuming_ends_what_the_dead_run_left_going_and_nothing_else(repo):
    pids, down = repo.root.parent / "pids", repo.root.parent / "down"
    down.touch()
    hangs = f"""
    if os.path.exists({str(down)!r}):
        import subprocess
        away = subprocess.Popen(["/bin/sleep", "300"], start_new_session=True, env={{}})
        open({str(pids)!r}, "a").write(f"{{os.getpid()}} {{away.pid}} ")
        os.execve("/bin/sleep", ["sleep", "300"], {{}})
    """
    repo.add_domain("support", before=hangs)
    processes = []
    for count in (2, 4):
        processes.append(repo.spawn("evolve", "--workers", "1", "--generations", "1"))
        wait_until(lambda count=count: pids.exists() and len(pids.read_text().split()) == count)
    processes[0].kill()
    down.unlink()
    dead = repo.json("status", "--all")["runs"][0]["run_id"]
    repo.write(f".git/refs/heads/hyperagents/{dead}/gen-1.lock", "")
    processes[0].wait()
    resumed = repo.evolve("--resume")
    assert (resumed["run_id"], resumed["verdict"]) == (dead, "promoted")
    assert [is_running(int(pid)) for pid in pids.read_text().split()] == [False, False, True, True]
    processes[1].terminate()
    for process in processes:
        process.communicate()
    wait_until(lambda: not any(is_running(int(pid)) for pid in pids.read_text().split()))


def test_two_runs_at_once_in_one_repository_both_finish(repo):
    processes = [repo.spawn("evolve", "--json", "--generations", "1", "--seed", str(seed)) for seed in range(2)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert len({result["promoted_branch"] for result in results} & set(repo.branches())) == 2
    assert not repo.git("status", "--porcelain")


def test_a_full_disk_pauses_and_loses_nothing(repo, monkeypatch):
    append, room = Journal.append, iter(range(8, -99, -1))

    def filling(self, event, sync=True):
        if next(room) > 0:
            return append(self, event, sync)
        with self.path.open("ab") as file:
            file.write(b'{"at')
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", filling)
        assert "the disk is full" in repo.evolve("--generations", 1, code=3)["reasons"][0]
    assert repo.evolve("--resume")["verdict"] == "promoted"


def test_status_from_a_tally_is_status_from_every_event(repo, monkeypatch):
    monkeypatch.setattr(executor, "JOBS_A_CHECKPOINT", 4)
    repo.add_domain("support", after='report["cost_usd"] = 0.01 * len(rows)', batch_size=10)
    run = repo.evolve("--generations", 1)["run_id"]
    path = repo.root / f"runs/{run}/journal.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    tallies = [n for n, line in enumerate(lines) if '"event":"tally"' in line]
    assert len(tallies) > 1
    for end in (tallies[0] + 1, tallies[-1] + 2, len(lines)):
        path.write_text("".join(lines[:end]))
        quick = repo.json("status")
        path.write_text("".join(line for n, line in enumerate(lines[:end]) if n not in tallies))
        assert quick == repo.json("status")


def test_a_change_to_code_that_the_scripts_may_import_is_warned_of(repo):
    down = repo.write("app/down.py", "")
    repo.add_domain("support", before='assert not os.path.exists("app/down.py")')
    repo.commit()
    repo.evolve("--generations", 1, code=3)
    down.unlink()
    assert "changed while the run was stopped" in repo.evolve("--resume")["warnings"][0]
    assert "sealed_scored" not in repo.read(".git/hyperagents/ledger.jsonl")
