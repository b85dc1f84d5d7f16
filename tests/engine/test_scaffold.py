"""`init`, `domain add`, `domain list` and `domain check`."""

import pytest

from tests.support.repository import make_tasks


def test_init_finds_the_prompt_and_the_tasks(bare, server, monkeypatch):
    bare.write("README.md", "About prompts")
    bare.write("prompts/support.md", "Be kind.")
    bare.write(".claude/agents/finder.md", "Find.")
    bare.write("evals/tasks.json", make_tasks(6))
    written = bare.json("init")
    assert (written["target"], list(written["other_targets"])) == ("prompts/support.md", [".claude/agents/finder.md"])
    assert '"model": "local"' in bare.run("evolve", "--dry-run", code=2).stderr
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a key for the test server")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    assert bare.json("domain", "check")["ok"] and len(server.requests) == 3
    plan = bare.run("evolve", "--dry-run").stdout
    assert "claude-sonnet-5-6" in plan and "cap of $10" in plan
    assert "is there already" in bare.run("init").stdout


def test_scaffolded_scripts_work_as_they_are_and_replace_the_starter(bare):
    bare.write("prompt.md", "The planet nearest to the sun is Mercury.\n")
    bare.run("init")
    bare.run("domain", "add", "mine", "--score-key", "accuracy", "--splits", "a,b", "--max-workers", 2)
    (listed,) = bare.json("domain", "list")["domains"]
    assert (listed["name"], listed["splits"], listed["max_workers"], listed["tasks"]["learn"]) == (
        "mine",
        ["a", "b"],
        2,
        3,
    )
    assert [task["score"] for task in bare.json("domain", "check")["domains"][0]["tasks"]] == [1, 0, 0]
    assert "already has" in bare.run("domain", "add", "mine", code=2).stderr
    assert "cannot name a domain" in bare.run("domain", "add", "../x", code=2).stderr


def test_existing_scripts_are_registered_from_any_folder(repo, monkeypatch):
    monkeypatch.chdir(repo.root / "support")
    assert repo.json("domain", "add", "again", "--harness", "harness.py", "--reporter", "report.py")["files"] == [
        ".hyperagents/config.json"
    ]
    assert repo.config["domains"]["again"]["tasks"] == "support/tasks.json"
    assert "again: ok" in repo.run("domain", "check", "again").stdout


def test_a_bad_option_writes_nothing(repo):
    assert "staged_eval_fraction" in repo.run("domain", "add", "new", "--staged-eval-fraction", 2, code=2).stderr
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ('tasks = json.load(open("support/tasks.json"))', "", "tasks that it was not given"),
        ('tasks = json.load(open("support/tasks.json"))[: int(sys.argv[8])]', "", "tasks that it was not given"),
        ("", 'report = {"score": sum(scores.values()) / 90}', "divides by a fixed number"),
        ('answer = lambda t: t["expected"]', 'report = {"score": sum(scores.values()) / 90}', "divides by a fixed"),
        ("", 'report = {"score": int(100 * sum(scores.values()) / 90) / 100}', "divides by a fixed number"),
        ("tasks = tasks[1:]", "", "no prediction for 1 of 3"),
        ('sys.exit("no module named agent")', "", "no module named agent"),
        ("", 'report = {"accuracy": 1}', 'no "score"'),
        ("", 'report["score"] = 85', "score_range"),
        ("", 'report["score"] = None', "null"),
    ],
)
def test_check_explains_a_break_of_the_contract(repo, before, after, words):
    repo.add_domain("support", before=before, after=after)
    assert words in repo.run("domain", "check", code=2).stdout


def test_check_notices_a_harness_that_reads_the_prompt_from_the_repository(repo):
    repo.write("support/harness.py", repo.read("support/harness.py").replace("sys.argv[4]", '"prompt.md"'))
    assert "ignores the prompt" in repo.run("domain", "check", code=2).stdout
    assert "never opened --agent-path" in repo.evolve("--generations", 0)["warnings"][0]
