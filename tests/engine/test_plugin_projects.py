"""Repositories that keep skills, agents, commands and hooks outside `.claude`, and what transcripts show of them."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.claude import agent_file

GATE = 'import sys, time\ntime.sleep(0.2)\nsys.exit(2 if "rm" in sys.stdin.read().split("command")[1] else 0)\n'


def evals(name):
    return {"skill_name": name, "evals": [{"id": 1, "prompt": f"Do some {name}", "expected_output": "It is done."}]}


@pytest.fixture
def market(bare):
    """Two plugins, each with an agent called `reviewer`."""
    hook = {"type": "command", "command": 'python3 "${CLAUDE_PLUGIN_ROOT}/hooks/gate.py"'}
    files = {
        "plugins/kitchen/skills/baking/SKILL.md": "---\ndescription: Use to bake cakes, pastry, pies.\n---\nBake.\n",
        "plugins/kitchen/skills/baking/evals/evals.json": evals("baking"),
        "plugins/kitchen/skills/baking/references/prompt.md": "Weights are in grams.\n",
        "plugins/kitchen/skills/cakes/SKILL.md": "---\ndescription: Use to bake cakes and pastry.\n---\nBake.\n",
        "plugins/kitchen/commands/menu.md": "Plan a menu for $ARGUMENTS\n",
        "plugins/kitchen/hooks/hooks.json": {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}},
        "plugins/kitchen/hooks/gate.py": GATE,
        "app/commands/README.md": "These are the application's own commands.\n",
        "CLAUDE.md": "Be kind.\n",
    }
    for plugin in ("kitchen", "garden"):
        files[f"plugins/{plugin}/.claude-plugin/plugin.json"] = {"name": plugin}
        files[f"plugins/{plugin}/agents/reviewer.md"] = agent_file("reviewer", f"Inspects the {plugin}.")
    for name, content in files.items():
        bare.write(name, content)
    bare.commit()
    return bare


@pytest.fixture
def used(market):
    """The market with one session's transcript, in which a command, a skill, an agent and Bash are used."""

    def row(role, content, **fields):
        message = {"content": content, "id": str(len(rows)), "model": "claude-sonnet-5-6"}
        message["usage"] = {"input_tokens": fields.pop("tokens", 10), "output_tokens": 0}
        rows.append({"type": role, "cwd": str(market.root), "message": message, **fields})

    def call(tool, given, result="Done.", **fields):
        row("assistant", [{"type": "tool_use", "id": "t", "name": tool, "input": given}])
        row("user", [{"type": "tool_result", "tool_use_id": "t", "content": result, **fields}], toolUseResult={})

    rows = []
    row(
        "user",
        "<command-message>menu</command-message>\n<command-name>/kitchen:menu</command-name>\n"
        "<command-args>four guests</command-args>",
    )
    row("user", "Plan a menu for four guests", isMeta=True)
    row("assistant", "Soup, then fish.", attributionSkill="kitchen:menu", tokens=100_000)
    row("user", "Bake me a loaf")
    call("Skill", {"skill": "kitchen:baking"})
    call("Agent", {"subagent_type": "garden:reviewer", "prompt": "Inspect the roses"})
    call("Bash", {"command": f"ls {market.root}/src"})
    call("Bash", {"command": "rm -rf src"}, "PreToolUse:Bash hook error: no", is_error=True)
    call("Read", {"file_path": "a"})
    row("assistant", "It is in the oven.", attributionSkill="kitchen:baking", tokens=1000)
    folder = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", re.sub(r"[^A-Za-z0-9]", "-", str(market.root)))
    folder.mkdir(parents=True)
    (folder / "session.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    return market


def test_init_finds_a_plugins_parts_and_can_be_run_again(market):
    first = market.json("init")
    assert list(first["domains"]) == ["baking"] and not first["unused_tasks"]
    assert sorted(first["other_targets"].values()) == sorted(
        ["claude-agent", "claude-agent", "claude-skill", "claude-skill", "claude-hook", "claude-session"]
    )
    market.configure(bar={"min_gain": 0.2})
    assert market.json("init")["files"] == []
    market.write("plugins/kitchen/skills/cakes/evals/evals.json", evals("cakes"))
    market.run("init")
    market.run("init", "--target", "plugins/kitchen/commands/menu.md", "--target", "plugins/kitchen/agents/reviewer.md")
    domains = market.config["domains"]
    assert list(domains) == ["baking", "cakes", "menu"] and market.config["bar"] == {"min_gain": 0.2}
    assert (domains["menu"]["builtin"], len(domains["menu"]["target"])) == ("claude-skill", 2)


def test_an_application_with_a_claude_md_is_still_about_its_prompt(bare):
    bare.write("prompts/system.md", "Answer.\n")
    bare.write("CLAUDE.md", "Be kind.\n")
    assert bare.json("init")["target"] == "prompts/system.md"


def test_importing_a_skills_own_evals_registers_its_domain(market):
    market.run("tasks", "import", "plugins/kitchen/skills/baking/evals/evals.json")
    assert market.config["domains"]["baking"]["tasks"] == "plugins/kitchen/skills/baking/evals/evals.json"


def test_a_target_of_the_wrong_kind_is_refused_and_nothing_is_written(market):
    said = market.run("domain", "add", "x", "--builtin", "claude-agent", "--target", "CLAUDE.md", code=2).stderr
    assert "Its kind is claude-session" in said and not market.git("status", "--porcelain")


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("menu", [{"input": "four guests", "report": "Soup, then fish."}]),
        ("kitchen:baking", [{"input": "Bake me a loaf", "report": "It is in the oven."}]),
        ("garden:reviewer", [{"input": "Inspect the roses", "report": ""}]),
        ("kitchen-reviewer", []),
    ],
)
def test_commands_skills_and_a_plugins_agents_are_mined_by_name(used, name, tasks):
    assert json.loads(used.run("tasks", "mine", name, "--print").stdout)["tasks"] == tasks


def test_a_name_that_two_plugins_share_is_refused(market):
    assert "garden-reviewer, kitchen-reviewer" in market.run("tasks", "mine", "reviewer", code=2).stderr


def test_a_plugins_hook_is_mined_and_its_time_can_count(used):
    assert used.json("tasks", "mine", "gate")["added"] == 2
    tasks = json.loads(used.read(".hyperagents/domains/gate/mined.json"))
    assert {task["input"]["tool_input"]["command"]: task["expected"] for task in tasks} == {
        "rm -rf src": "block",
        "ls src": "allow",
    }
    assert used.json("evaluate")["fitness"] == 1
    used.configure(domains={"gate": used.config["domains"]["gate"] | {"target_seconds": 0.02}})
    assert 0.5 < used.json("evaluate")["fitness"] <= 0.55  # it sleeps for ten times that


def test_doctor_ranks_by_cost_and_names_overlaps_with_no_tasks_and_no_model(used):
    found = {Path(each["targets"][0]).stem: each for each in used.json("doctor")["targets"]}
    assert list(found)[:4] == ["CLAUDE", "menu", "baking", "cakes"]
    assert found["menu"]["use"]["times"] == 1 and found["menu"]["use"]["tokens"] == 100_000
    assert found["menu"]["use"]["usd"] == pytest.approx(100 * found["baking"]["use"]["usd"])
    checks = {name: [finding["check"] for finding in each["findings"]] for name, each in found.items()}
    assert checks["cakes"] == ["no_tasks", "overlap", "unused"] and "overlap" not in checks["reviewer"]
    assert "start with CLAUDE.md" in used.run("doctor").stdout


def test_tasks_without_oracles_are_named(finder, keyed):
    repo = finder([{"input": "Find it."}])
    assert "correctness is not measured" in repo.run("doctor", "--dry-run").stdout


def test_a_users_own_agent_can_review(finder, keyed):
    from hyperagents.engine.choices import reviewers_of
    from hyperagents.spec.config import parse_config

    repo = finder([{"input": "Find it."}], agent_file(body="Look for lost rules.", model="opus"))
    repo.write("team.json", {"reviewers": [{"agent": "finder"}]})
    repo.configure(bar={"review": "team.json"})
    (reviewer,) = reviewers_of(repo.root, parse_config(repo.config))
    assert (reviewer.name, reviewer.perspective, reviewer.model) == (
        "finder",
        "Look for lost rules.",
        "claude-opus-5-6",
    )
    repo.write("team.json", {"reviewers": [{"agent": "nobody"}]})
    assert "nor one of: explainer, finder" in repo.run("evolve", "--dry-run", code=2).stderr
