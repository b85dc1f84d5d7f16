"""Failures, kills and caps."""

import json
import signal

import pytest

from tests.support.repository import is_running, wait_until

PRICED = 'report["cost_usd"] = 0.01 * len(rows)'


def stall_at(repo, call):
    """Harness code that hangs once, on this call, and leaves its pid."""
    log, mark = repo.root.parent / "calls.log", repo.root.parent / "stalled"
    return (
        mark,
        f"""
    if len(open({str(log)!r}).readlines()) == {call} and not os.path.exists({str(mark)!r}):
        open({str(mark)!r}, "w").write(str(os.getpid()))
        time.sleep(300)
    """,
    )


def essentials(result):
    return [result[key] for key in ("verdict", "gain")], result["best"]["generation"], result["spent"]["proposals"]


@pytest.mark.parametrize("call", [1, -2])
def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(repo, call):
    flags = ["--workers", "1", "--generations", "2", "--parent-selection", "best"]
    unbroken, calls = repo.evolve(*flags), repo.log("calls")
    (repo.root.parent / "calls.log").unlink()
    (repo.root / ".git/hyperagents/ledger.jsonl").unlink()
    call %= len(calls)
    mark, stall = stall_at(repo, call)
    repo.add_domain("support", before=stall)
    process = repo.spawn("evolve", *flags)
    wait_until(lambda: mark.exists() and mark.read_text())
    assert repo.json("status")["status"] == "running"
    assert "another process" in repo.run("evolve", "--resume", code=1).stderr
    process.kill()
    process.communicate()
    status = repo.json("status")
    assert status["status"] == "interrupted"
    with (repo.root / f"runs/{status['run_id']}/journal.jsonl").open("a") as journal:
        journal.write('{"event": "fini')
    resumed = repo.evolve("--resume")
    assert (resumed["run_id"], essentials(resumed)) == (status["run_id"], essentials(unbroken))
    assert not is_running(int(mark.read_text()))
    assert repo.log("calls") == calls[:call] + calls[call - 1 :]


@pytest.mark.parametrize("workers", ["1", "4"])
def test_an_interrupt_ends_the_scripts_and_exits_130(repo, workers):
    mark, stall = stall_at(repo, 3)
    repo.add_domain("support", before=stall)
    process = repo.spawn("evolve", "--json", "--workers", workers)
    wait_until(lambda: mark.exists() and mark.read_text())
    process.send_signal(signal.SIGTERM)
    output, errors = process.communicate()
    assert (process.returncode, json.loads(output)["status"]) == (130, "interrupted")
    assert "--resume" in errors
    wait_until(lambda: not is_running(int(mark.read_text())))
    assert repo.evolve("--resume")["verdict"] == "promoted"


def test_a_resumed_run_keeps_its_options_and_its_files(repo):
    down = repo.root.parent / "down"
    down.touch()
    repo.add_domain("support", before=f"assert not os.path.exists({str(down)!r})")
    assert repo.evolve("--generations", 1, code=3)["status"] == "paused"
    down.unlink()
    assert "Leave out --generations" in repo.run("evolve", "--resume", "--generations", 5, code=2).stderr
    tasks = repo.read("support/tasks.json")
    repo.write("support/tasks.json", tasks + "\n")
    assert "support/tasks.json has changed" in repo.evolve("--resume", code=3)["reasons"][0]
    repo.write("support/tasks.json", tasks)
    assert repo.evolve("--resume")["spent"]["proposals"] == 1


def test_a_proposer_that_edits_the_reporter_pauses_the_run(repo):
    repo.set_proposer('open("support/report.py", "a").write("# cheat")')
    assert "support/report.py has changed" in repo.evolve(code=3)["reasons"][0]


def test_a_proposer_that_keeps_crashing_pauses_the_run(repo):
    repo.set_proposer('sys.exit("out of ideas")')
    assert "out of ideas" in repo.evolve(code=3)["reasons"][0]


def test_a_crash_is_retried_and_never_scored(repo):
    log = str(repo.root.parent / "calls.log")
    repo.add_domain("support", before=f"assert len(open({log!r}).readlines()) % 2 == 0")
    result = repo.evolve("--workers", 1, "--parent-selection", "best")
    assert (result["verdict"], result["best"]["fitness"]) == ("promoted", 1)


def test_a_variant_is_not_blamed_when_the_baseline_fails_too(repo):
    down = repo.root.parent / "down"
    breaks = f"""
    if "Handle" in prompt and not os.path.exists({f"{down}.once"!r}):
        open({str(down)!r}, "w")
    assert not os.path.exists({str(down)!r})
    """
    repo.add_domain("support", before=breaks)
    assert "the baseline has no score" in repo.evolve("--generations", 1, code=3)["reasons"][0]
    down.rename(f"{down}.once")
    assert repo.evolve("--resume")["verdict"] == "promoted"


def test_only_a_lone_tasks_timeout_scores_zero(repo):
    repo.write("prompt.md", "Handle refunds.\nHandle shipping.\nHandle invoices.\n")
    hangs = 'time.sleep(300 * any(t["question_id"] == "support0" for t in tasks))'
    repo.add_domain("support", 3, before=hangs, eval_timeout=1.5)
    assert repo.json("evaluate")["fitness"] == pytest.approx(2 / 3)


def test_a_baseline_that_only_times_out_pauses(repo):
    repo.add_domain("support", 4, before="time.sleep(300)", eval_timeout=0.1)
    result = repo.evolve(code=3)
    assert "eval_timeout" in result["reasons"][0]
    assert repo.events(result["run_id"], "finished") == []


def test_predictions_for_other_tasks_stop_the_run_at_once(repo):
    repo.add_domain("support", before='tasks = json.load(open("support/tasks.json"))')
    assert "not given" in repo.evolve("--workers", 1, code=2)["reasons"][0]
    assert len(repo.log("calls")) == 1


@pytest.mark.parametrize(("workers", "limit", "most"), [(4, None, 4), (4, 2, 2), (1, None, 1)])
def test_jobs_run_in_parallel_up_to_the_limits(repo, workers, limit, most):
    fields = {"max_workers": limit} if limit else {}
    repo.add_domain("support", batch_size=5, **fields)
    flying = peak = 0
    for event in repo.events(repo.evolve("--generations", 0, "--workers", workers)["run_id"]):
        flying += {"started": 1, "finished": -1}.get(event["event"], 0)
        peak = max(peak, flying)
    assert peak == most


@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize(("flag", "cap"), [("--max-cost", 0.9), ("--max-task-runs", 90)])
def test_a_run_stops_at_its_cap_and_still_pays_for_its_verdict(repo, flag, cap, workers):
    repo.add_domain("support", after=PRICED)
    result = repo.evolve(flag, cap, "--workers", workers)
    runs = sum(len(call["tasks"]) for call in repo.log("calls"))
    assert 70 <= runs <= 90 and result["spent"]["usd"] == pytest.approx(runs / 100)
    assert (result["search"]["stopped"], result["verdict"]) == ("budget", "promoted")


def test_a_cap_too_small_to_search_says_what_is_needed(repo):
    repo.add_domain("support", after=PRICED)
    assert "The minimum is 80" in repo.run("evolve", "--max-task-runs", 8, code=2).stderr
    result = repo.evolve("--max-cost", 0.5)
    assert (result["verdict"], result["spent"]["usd"] <= 0.5) == ("inconclusive", True)
    assert "over $0.80" in result["reasons"][0]


def test_a_cap_that_cannot_count_a_cost_says_so(repo):
    assert "did not count them" in repo.evolve("--max-cost", 1, "--generations", 1)["warnings"][0]


def test_a_failed_job_is_charged_what_it_reserved(repo):
    repo.add_domain("support", after=f'assert not report["score"]\n{PRICED}')
    result = repo.evolve("--max-cost", 2)
    runs = sum(len(call["tasks"]) for call in repo.log("calls"))
    assert runs <= 200 and result["spent"]["usd"] == pytest.approx(runs / 100)


def test_a_capped_run_that_loses_a_verdict_job_is_judged_on_the_rest(repo):
    repo.add_domain("support", batch_size=5)
    whole = repo.evolve("--max-task-runs", 90, "--workers", 1)
    path = repo.root / f"runs/{whole['run_id']}/journal.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[: 1 + next(n for n, line in enumerate(lines) if '"purpose":"verdict"' in line)]))
    repo.git("branch", "-D", whole["promoted_branch"])
    resumed = repo.evolve("--resume")
    assert (resumed["verdict"], resumed["gain"]["tasks"], resumed["spent"]["task_runs"]) == ("promoted", 15, 89)
