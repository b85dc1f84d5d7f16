"""`init`, `agent new` and the seam check, in projects that have a `.claude` folder."""

import json

import pytest

from tests.support.claude import agent_file, scripted, steps


def test_init_gives_a_domain_to_whatever_has_tasks(bare):
    bare.write(".claude/agents/finder.md", agent_file())
    bare.write(".claude/agents/explainer.md", agent_file("explainer"))
    bare.write(".claude/skills/notes/SKILL.md", "Write notes.")
    bare.write("evals/evals.json", {"subagent_name": "finder", "evals": [{"id": 1, "task": "Find it"}]})
    bare.write(".claude/skills/notes/evals/triggers.json", [{"query": "Notes, please", "should_trigger": True}])
    assert bare.json("init")["other_targets"] == {".claude/agents/explainer.md": "claude-agent"}
    assert bare.config["domains"] == {
        "finder": {"builtin": "claude-agent", "target": ".claude/agents/finder.md", "tasks": "evals/evals.json"},
        "notes": {
            "builtin": "claude-skill",
            "target": ".claude/skills/notes",
            "triggers": ".claude/skills/notes/evals/triggers.json",
        },
    }


def test_init_finds_a_hooks_script_even_where_git_ignores_it(bare):
    bare.write(".gitignore", ".claude\n")
    bare.write(".claude/hooks/guard.sh", "! grep -q 'rm -rf' || exit 2\n")
    handler = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh'}
    bare.write(".claude/settings.json", {"hooks": {"PreToolUse": [{"hooks": [handler]}]}})
    bare.run("init")
    assert bare.config["domains"]["guard"]["target"] == ".claude/hooks/guard.sh"
    assert bare.json("evaluate")["fitness"] == pytest.approx(2 / 3)


def test_agent_new_writes_new_files_and_puts_edits_on_a_branch(bare, keyed):
    bare.write(".claude/agents/finder.md", agent_file())
    bare.write(".claude/agents/explainer.md", agent_file("explainer"))
    bare.write(
        ".claude/commands/all.md", "Run:\r\n1. **finder**: a\r\n2. **explainer**: b\r\n   and c\r\n\r\nSum up.\r\n"
    )
    bare.write(".claude/commands/one.md", "Run finder.\n")
    bare.commit()
    draft = {
        "description": "Use when: tests are wanted.",
        "body": "Find the tests.",
        "tasks": [{"input": "Which tests cover it?", "assertions": ["It names one"]}],
        "triggers": [{"input": "Where is it?", "route": "finder"}, {"input": "Hello", "route": ""}],
        "overlaps": [{"sibling": "finder", "ours": "finding tests", "theirs": "finding code"}],
    }
    keyed.answers(json.dumps(draft))
    branch = bare.json("agent", "new", "tester", "Finds tests")["branch"]

    assert all(line.startswith("??") for line in bare.git("status", "--porcelain").splitlines())
    drafted = bare.json("inspect", ".claude/agents/tester.md")
    assert drafted["description"] == "Use when: tests are wanted. Not for finding code: use finder."
    assert drafted["strict_yaml"] and not drafted["warnings"]
    assert [own["name"] for own in bare.json("domain", "list")["domains"]] == ["tester", "tester.routing"]
    assert bare.git("diff", "--name-only", "main", branch).split() == [
        ".claude/agents/finder.md",
        ".claude/commands/all.md",
    ]
    bare.git("merge", "-q", branch)
    assert "   and c\r\n3. **tester**: Finds tests\r\n\r\nSum" in bare.read(".claude/commands/all.md")
    assert bare.json("inspect", ".claude/agents/finder.md")["description"].endswith(
        "Not for finding tests: use tester."
    )
    assert "already an agent" in bare.run("agent", "new", "tester", "Again", code=2).stderr


def test_the_seam_check_tells_the_users_commits_from_ours(repo):
    commit = "git -c user.name=a -c user.email=a@example.com commit -q"
    repo.add_domain(
        "support",
        tasks=3,
        before=f"""
        os.makedirs(".claude/agents")
        open(".claude/agents/new.md", "w").write({agent_file("new")!r})
        os.system("touch ours && git add ours && {commit} -m 'By the harness'")
        os.system("touch yours && git add yours && env -u GIT_COMMITTER_EMAIL {commit} -m 'By you'")
        open("edited.txt", "a").write("more")
        """,
    )
    repo.write("edited.txt", "")
    repo.commit()
    repo.write("untouched.txt", "")
    seam = repo.json("evaluate")["seam"]
    assert [[line[9:] for line in seam[key]] for key in ("our_commits", "your_commits")] == [
        ["By the harness"],
        ["By you"],
    ]
    assert (seam["changed"], seam["committed"]) == ([".claude/agents/new.md", "edited.txt"], ["ours", "yours"])
    assert seam["agents_added"] == ["new"]


def test_init_names_a_set_that_it_cannot_place_and_its_samples_give_way(bare, keyed):
    for name in ("explainer", "finder"):
        bare.write(f".claude/agents/{name}.md", agent_file(name))
    bare.write("evals/evals.json", {"evals": [{"task": "Find it", "expected_output": "There"}]})
    assert "tasks import evals/evals.json NAME" in bare.run("init").stdout
    assert "Removed the domain explainer" in bare.run("tasks", "import", "evals/evals.json", "finder").stdout
    assert list(bare.json("evolve", "--dry-run")["domains"]) == ["finder"]
    for name in ("mine", "another"):
        bare.run("domain", "add", name, "--builtin", "claude-agent", "--target", ".claude/agents/explainer.md")
    assert list(bare.config["domains"]) == ["finder", "mine", "another"]


def test_a_command_is_tested_through_claude_code(bare):
    bare.write(".claude/commands/ship.md", "Ship it.\n")
    bare.run("init", "--target", ".claude/commands/ship.md")
    assert bare.config["domains"]["ship"]["builtin"] == "claude-skill"


def test_a_domain_can_narrow_an_agents_tools_and_turns_but_not_widen_them(finder, keyed):
    task = {"input": "Look.", "assertions": [{"type": "regex", "value": "."}]}
    repo = finder([task], agent_file(tools="Read", maxTurns="20"), judged=False, tools=["Bash"])
    assert 'grants Bash, but an agent has only the "tools" of' in repo.run("evaluate", code=2).stderr
    keyed.answer = scripted(steps(*[("Read", {"file_path": "code.py"})] * 4))
    repo.configure(domains={"finder": repo.config["domains"]["finder"] | {"tools": [], "max_turns": 2}})
    assert repo.json("evaluate")["fitness"] == 0 and len(keyed.requests) == 2
