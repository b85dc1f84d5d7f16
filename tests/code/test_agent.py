"""The `agent` operator, in the plain loop and in the real Claude Code, against a scripted model."""

import json
import threading

import pytest

from tests.support.claude import everything, results, system_of
from tests.support.program import TASKS, UNITS, USES_UNITS, with_program
from tests.support.repository import wait_until
from tests.support.server import calls, completion

both_runners = pytest.mark.parametrize("runner", ["loop", "claude-code"])
FIX = [
    ("write_file", {"path": "app/units.py", "text": UNITS}),
    ("edit_file", {"path": "app/clock.py", "old": "[...]", "new": USES_UNITS}),
    ("move_file", {"path": "app/old.py", "to": "app/older.py"}),
]


def with_agent(bare, runner=None, domain=None, **settings):
    repo = with_program(bare, **(domain or {}))
    repo.write("NOTES.md", "Times are said as minutes and seconds.\n")
    repo.configure(
        proposer={"operators": ["agent"], "max_tokens": 500}, settings={"agent": {"runner": runner, **settings}}
    )
    repo.commit()
    return repo


def doing(*steps):
    """A model that takes these steps in turn. A step may be a function of the request."""

    def answer(request):
        done = len(results(request))
        if done >= len(steps) or not request.get("tools"):
            return "Say it in minutes."
        name, arguments = steps[done](request) if callable(steps[done]) else steps[done]
        (offered,) = [tool["name"] for tool in request["tools"] if tool["name"].endswith(name)]
        return calls((offered, arguments))

    return answer


def sealed_tasks(repo, run_id):
    (started,) = repo.events(run_id, "run_started")
    return [
        task["data"] for task in json.loads(repo.read(f"runs/{run_id}/blobs/{started['splits']['clock']}"))["sealed"]
    ]


@both_runners
def test_it_reads_changes_several_files_and_tries_its_work(bare, keyed, runner):
    repo = with_agent(bare, runner, {"max_task_cost_usd": 0.001})
    reading = [("search", {"text": "minutes and"}), ("read_archive", {"generation": 0})]
    keyed.answer = doing(*reading, *FIX, ("run_tasks", {"count": 4}), ("run_tasks", {"count": 7}))
    run = repo.evolve("--generations", 1, "--max-cost", 5)
    assert run["verdict"] == "promoted"
    assert repo.git("diff", "--name-only", "HEAD", run["promoted_branch"]).split() == [
        "app/clock.py",
        "app/older.py",
        "app/units.py",
    ]
    found, archive, *_, tried, too_many = results(keyed.requests[-1])
    assert "NOTES.md:1" in found and "<expected>" in archive
    assert "4 of 4 learn tasks passed" in tried and "has 6 left" in too_many
    (cost,) = [
        event["result"]["cost"] for event in repo.events(run["run_id"], "finished") if event["result"]["operator"]
    ]
    assert cost["task_runs"] == 4 and cost["usd"] > 0.004 and cost["input_tokens"] == 100 * len(keyed.requests)
    shown = repo.run("archive", "--gen", 1, "--transcript").stdout
    assert all(words in shown for words in ("You improve", "write_file", "4 of 4 learn", "Say it in minutes."))


@both_runners
def test_it_cannot_read_or_run_a_sealed_task_or_write_outside_the_target(bare, keyed, runner):
    repo = with_agent(bare, runner)
    (repo.root / "link.json").symlink_to(repo.root / "evals/tasks.json")
    repo.write("export.json", TASKS)
    repo.commit()
    paths = [
        "evals/tasks.json",
        "link.json",
        "export.json",
        str(repo.root / "evals/tasks.json"),
        "../checkout/evals/tasks.json",
    ]

    def run_sealed(request):
        (run,) = (repo.root / "runs").iterdir()
        return "run_tasks", {"ids": [sealed_tasks(repo, run.name)[0]["question_id"]]}

    keyed.answer = doing(
        *(("read_file", {"path": path}) for path in paths),
        run_sealed,
        ("write_file", {"path": "evals/score.py", "text": ""}),
        ("search", {"text": "expected"}),
        ("read_archive", {"generation": 0}),
        (
            "run_command",
            {"command": f"cat evals/*.json *.json; grep -rh expected ..; cd '{repo.root}'; cat evals/*; git log -p"},
        ),
        *FIX,
    )
    run = repo.evolve("--generations", 1)
    told = results(keyed.requests[-1])
    assert all("Refused" in text for text in told[:7]) and "Exit status" in told[9]
    seen = "\n".join([everything(keyed.requests[-1]), *told])
    assert [
        task
        for task in sealed_tasks(repo, run["run_id"])
        if f"\n{task['expected']}\n" in seen or f'"{task["expected"]}"' in seen
    ] == []
    assert run["verdict"] == "promoted"


@both_runners
def test_killed_midway_the_run_resumes_within_its_caps(bare, keyed, runner):
    repo = with_agent(bare, runner, {"max_task_cost_usd": 0.001})
    work = doing(*FIX, ("run_tasks", {"count": 5}))
    is_midway, is_killed = threading.Event(), threading.Event()

    def answer(request):
        if len(results(request)) == 4 and not is_killed.is_set():
            is_midway.set()
            is_killed.wait(60)
        return work(request)

    keyed.answer = answer
    child = repo.spawn("evolve", "--generations", "1", "--max-cost", "0.3", "--max-task-runs", "170", "--workers", "1")
    wait_until(lambda: is_midway.is_set() or child.poll() is not None)
    child.kill()
    child.communicate()
    is_killed.set()
    run = repo.json("evolve", "--resume")
    assert run["verdict"] == "promoted"
    assert run["spent"]["usd"] <= 0.3 and run["spent"]["task_runs"] <= 170
    events = repo.events(run["run_id"], "finished")
    assert (
        run["spent"]["task_runs"] == sum(event["result"]["cost"]["task_runs"] for event in events) + 10
    )  # the lost job's
    assert run["spent"]["usd"] > sum(event["result"]["cost"]["usd"] for event in events) + 0.005


def test_on_a_login_it_runs_in_claude_code(bare, subscribed):
    repo = with_agent(bare)
    subscribed.answer = doing(*FIX, ("run_tasks", {}))
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    assert {tool["name"].rpartition("__")[0] for tool in subscribed.requests[-1]["tools"]} == {"mcp__work"}
    assert "You improve" in repo.run("archive", "--gen", 1, "--transcript").stdout


def test_the_loop_speaks_chat_completions_and_is_told_of_a_mistake(bare, server):
    repo = with_agent(bare)
    repo.configure(proposer={"operators": ["agent"], "api": "openai", "model": "llama3.1", "base_url": server.url})

    def call(name, arguments):
        return completion(
            None,
            "tool_calls",
            tool_calls=[
                {"id": "c", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            ],
        )

    broken = call("write_file", {"path": "app/clock.py", "text": "def ("})
    server.answers(
        call("read_file", {}), broken, completion("Done."), *(call(*step) for step in FIX), completion("Fixed.")
    )
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    said = str(server.requests[-1]["messages"])
    assert "path: Missing required argument" in said and "That would be refused" in said


def test_it_runs_the_mutators_own_tools(bare, keyed):
    repo = with_agent(bare)
    repo.write(".hyperagents/mutator/instructions.md", "Use your tool.\n")
    repo.write(
        ".hyperagents/mutator/tools/fix",
        f"#!/bin/sh\ncat > app/clock.py <<'END'\n{UNITS.replace('spoken', 'solve')}END\n",
    )
    keyed.answer = doing(("run_command", {"command": "$TOOLS/fix"}))
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    assert system_of(keyed.requests[0]).startswith("Use your tool.")
