"""Each example under `domains/`, from `evolve` to a verdict."""

import re

from tests.support.claude import asked, everything, results, scripted, system_of
from tests.support.server import calls


def test_the_agent_example(example, keyed):
    def work(request):
        if not results(request):
            word = asked(request).split()[2]
            return calls(("Grep", {"pattern": f"def {word}", "output_mode": "content", "-n": True}))
        cited = re.search(r"shop/basket\.py:\d+", results(request)[0])[0]
        return f"It is at {cited}." if "Cite each path and line" in system_of(request) else "It is in the basket."

    repo, path = example("claude-agent"), ".claude/agents/finder.md"
    changes = (
        ("Helps with the shop.", "Use to: find code. Not for reasons."),
        ("repository.", "repository. Cite each path and line."),
    )
    keyed.answer = scripted(work, (path, *changes))
    result = repo.evolve("--generations", 1, "--strategy", "generational", "--skip-staged")

    assert result["verdict"] == "provisional"
    assert result["best"]["domains"] == {"finder": 1.0, "finder.routing": 1.0}
    assert round(result["baseline"]["domains"]["finder.routing"], 3) == round((2 + 4 + 4) / 15, 3)
    assert result["baseline"]["confusion"]["finder.routing"]["finder"] == {"(nobody)": 5}
    assert result["best"]["confusion"]["finder.routing"]["finder"] == {"finder": 5}
    assert 'description: "Use to: find code. Not for reasons."\n' in repo.git(
        "show", f"{result['promoted_branch']}:{path}"
    )
    assert {r["model"] for r in keyed.requests if "You look things up" in system_of(r)} == {"claude-haiku-5-5"}
    assert result["billed"]["finder"] == "the key in ANTHROPIC_API_KEY"
    assert "meant for \\ given to" in repo.run("status").stdout
    assert repo.git("status", "--porcelain") == ""


def test_the_skill_example(example, keyed):
    def work(request):
        if not results(request):
            return calls(("Read", {"file_path": "evals/files/changes.txt"}))
        assert "gift wrapping" in results(request)[0]
        return "## Added\nGift wrap\n## Fixed\nA crash" if "by kind of change" in everything(request) else "Stuff."

    repo, path = example("claude-skill"), ".claude/skills/release-notes/SKILL.md"
    changes = ("Writes things up.", "Use to prepare release notes."), ("program.", "program, by kind of change.")
    keyed.answer = scripted(work, (path, *changes))
    result = repo.evolve("--generations", 1, "--strategy", "generational", "--skip-staged")

    assert result["verdict"] == "provisional"
    assert result["best"]["domains"] == {"release-notes": 1.0, "release-notes.routing": 1.0}
    assert result["baseline"]["domains"]["release-notes.routing"] == 0.5
    assert result["baseline"]["measures"]["release-notes"]["correctness"] == 0.5


def test_the_hook_example(example):
    repo = example("claude-hook")
    result = repo.evolve("--generations", 4)

    assert result["verdict"] == "promoted"
    assert result["baseline"]["measures"]["guard"]["false negatives"] > 0.3
    measures = result["best"]["measures"]["guard"]
    assert (measures["false negatives"], measures["false positives"]) == (0, 0) and measures["seconds"] > 0
    assert result["spent"]["usd"] == 0


def test_the_code_example(example):
    repo = example("code-quality")
    config = repo.config
    config["domains"]["stock"]["weights"] = {"types": 0}  # the slowest; `test_code` has it
    repo.configure(**config)
    result = repo.evolve("--generations", 1, "--strategy", "generational", "--skip-staged")

    assert result["verdict"] == "provisional"
    assert result["baseline"]["measures"]["stock"] == {"lint": 4, "complexity": 3, "pass rate": 1}
    assert result["best"]["measures"]["stock"] == {"lint": 0, "complexity": 2, "pass rate": 1}
