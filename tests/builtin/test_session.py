"""The session that the user has, through the real Claude Code: its tools, models, turns and starting state."""

import base64
import json
import sys
from pathlib import Path

import pytest

from hyperagents.models.messages import text_of
from tests.support.claude import agent_file, asked, everything, is_judging, judgement, results, steps, system_of
from tests.support.coding import shell
from tests.support.server import calls

SAYS_OK = [{"type": "contains", "value": "ok"}]
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def set_up(repo, tasks, files, **domain):
    for name, content in {"CLAUDE.md": "Work with care.\n", **files}.items():
        repo.write(name, content)
    repo.write("tasks.json", [{"question_id": number, **task} for number, task in enumerate(tasks)])
    repo.configure(
        domains={"work": {"builtin": "claude-session", "target": "CLAUDE.md", "tasks": "tasks.json"} | domain}
    )
    repo.commit()


def evaluated(repo, *arguments):
    """Each run's outcome, and the whole result."""
    result = repo.json("evaluate", *arguments)
    events = repo.events(result["run_id"], "finished")
    return [run for event in events for run in event["result"]["outcomes"].values()], result


def delegate(agent):
    return "Agent", {"description": "A part", "prompt": "Check it.", "subagent_type": agent}


@pytest.mark.parametrize(("home", "prefix"), [(".claude", ""), ("plugins/kit", "kit:")])
def test_a_command_launches_two_subagents_on_their_own_models_and_writes_a_file(bare, keyed, home, prefix):
    files = {
        f"{home}/commands/audit.md": "---\ndescription: Audit\nmodel: opus\n---\nHave both check $ARGUMENTS.\n",
        f"{home}/agents/style.md": agent_file("style", body="You check style.", model="haiku"),
        f"{home}/agents/logic.md": agent_file("logic", body="You check logic."),
        "plugins/kit/.claude-plugin/plugin.json": {"name": "kit"},
        "code.py": "ONE = 1\n",
    }
    assertions = [
        {"type": "tool-used", "tool": "Agent", "min": 2},
        {"type": "tool-order", "before": {"tool": "Read", "input_match": "code"}, "after": "Write"},
        {"type": "not-tool-used", "tool": "Bash"},
        {"type": "contains-all", "file": "AUDIT.md", "value": ["style is fine", "logic is fine"]},
        {"type": "file-created", "value": "*.md"},
        {"type": "file-created", "value": "code.py", "weight": 3},
    ]
    targets = [name for name in files if name.endswith(".md")]
    set_up(
        bare,
        [{"input": "the code", "assertions": assertions}],
        files,
        builtin="claude-skill",
        target=targets,
        judged=False,
    )

    def answer(request):
        given = results(request)
        if part := next((part for part in ("style", "logic") if f"You check {part}" in system_of(request)), None):
            return f"{part} is fine" if given else calls(("Read", {"file_path": "code.py"}))
        write = "Write", {"file_path": "AUDIT.md", "content": "\n".join(given)}
        return steps(delegate(f"{prefix}style"), delegate(f"{prefix}logic"), write)(request)

    keyed.answer = answer
    (run,), result = evaluated(bare)
    assert run["passed"] == [1, 1, 1, 1, 1, 0] and run["score"] == 5 / 8 and not result["warnings"]
    models = {("You check style" in system_of(request), request["model"]) for request in keyed.requests}
    assert models == {(True, "claude-haiku-5-5"), (False, "claude-opus-5-6")}
    assert "logic is fine" in bare.read(f"runs/{run['files']['AUDIT.md']}")


def test_both_sides_of_a_comparison_get_the_same_answers_from_a_server_and_from_the_web(
    bare, keyed, tmp_path, monkeypatch
):
    server = Path(__file__).parents[1] / "support/mcp_counter.py"
    files = {".mcp.json": {"mcpServers": {"prices": {"command": sys.executable, "args": [str(server), "${LOG}"]}}}}
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    tasks = [{"input": "Price it.", "assertions": SAYS_OK}]
    set_up(bare, tasks, files | {"other.md": "Work fast.\n"})
    assert '"recorded_tools" can list mcp__prices' in bare.run("doctor", "--dry-run").stdout
    set_up(bare, tasks, {}, recorded_tools=["mcp__prices", "WebSearch"])
    quote = "mcp__prices__quote", {"item": "tea"}

    def answer(request):
        if any(tool.get("name") == "web_search" for tool in request.get("tools", [])):
            return f"page {len(keyed.requests)}"
        return steps(quote, quote, ("WebSearch", {"query": "tea"}))(request)

    keyed.answer = answer
    bare.json("compare", "other.md", "--repeats", 1)
    care, fast = (
        next(
            results(request)
            for request in keyed.requests
            if len(results(request)) == 3 and words in everything(request)
        )
        for words in ("Work with care", "Work fast")
    )
    assert care == fast and care[0] != care[1] and "price " in care[0] and "page " in care[2]
    assert len((tmp_path / "log").read_text().splitlines()) == 2


def test_a_server_that_does_not_start_stops_the_run_before_any_spend(bare, keyed):
    files = {".mcp.json": {"mcpServers": {"prices": {"command": "false"}}}}
    set_up(bare, [{"input": "Price it.", "assertions": SAYS_OK}], files, recorded_tools=["mcp__prices"])
    assert "the MCP server prices did not answer" in bare.run("evolve", code=3).stderr
    assert not keyed.requests


def test_the_user_answers_each_reply_in_turn(bare, keyed):
    set_up(bare, [{"input": "Plan a trip.", "turns": ["Paris.", "In May."], "assertions": SAYS_OK}], {})
    keyed.answers("Where?", "When?", "ok")
    (run,), _ = evaluated(bare)
    assert [asked(request).split("\n")[-1] for request in keyed.requests] == ["Plan a trip.", "Paris.", "In May."]
    assert run["score"] == 1 and "It replied: When?\nThe user said: In May." in run["trace"]


def test_a_reviewer_sees_the_patch_in_git_diff_and_a_fixer_does_not(bare, keyed):
    patch = "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-TWO = 2\n+TWO = 3\n"
    patch += "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+NEW = 1\n"
    verify = {"command": "python3 check.py", "files": {"check.py": "secret/check.py"}}
    tasks = [
        {"input": "Review.", "setup": {"patch": "secret/bug.patch"}, "assertions": SAYS_OK},
        {"input": "Fix.", "setup": {"patch": patch, "command": "touch made"}, "verify": verify},
        {"input": "Fix.", "files": {"calc.py": "broken.py"}, "verify": verify},
    ]
    files = {"calc.py": "TWO = 2\n", "broken.py": "TWO = 4\n", "secret/bug.patch": patch}
    set_up(bare, tasks, files | {"secret/check.py": "import calc\nassert calc.TWO == 2\n"})
    keyed.answer = shell("git diff | sed 's/^/diff: /'; ls . secret; git checkout -q .; sed -i s/3/2/ calc.py")
    runs, _ = evaluated(bare)
    (review,) = [run for run in runs if "diff: " in run["output"]]
    assert "diff: +TWO = 3" in review["output"] and "diff: +NEW = 1" in review["output"]
    assert not any("check.py" in run["output"] or "bug.patch" in run["output"] for run in runs)
    assert {("made" in run["output"], run["score"]) for run in runs if run is not review} == {(True, 1), (False, 0)}


def test_carried_files_can_be_read_and_hooks_run_confined_on_request(bare, keyed):
    hook = {
        "matcher": "Write",
        "hooks": [{"type": "command", "command": "echo confined $HYPERAGENTS_SANDBOX >&2; exit 2"}],
    }
    files = {".gitignore": "node_modules\n", "node_modules/a.js": "THE DEPENDENCY"}
    files["reach.sh"] = f"touch .claude/new; rm node_modules; ln -s '{bare.root}' node_modules"
    files[".claude/settings.json"] = {"hooks": {"PreToolUse": [hook]}}
    tasks = [{"input": "Look.", "assertions": SAYS_OK}]
    set_up(bare, tasks, files)
    warnings = " ".join(bare.json("evolve", "--dry-run")["warnings"])
    assert "Git ignores node_modules" in warnings and "hooks do not run" in warnings
    set_up(bare, tasks, {}, carry=["node_modules"], hooks=True)
    keyed.answer = steps(
        ("Read", {"file_path": "node_modules/a.js"}),
        ("Write", {"file_path": "a", "content": ""}),
        ("Edit", {"file_path": "node_modules/a.js", "old_string": "THE", "new_string": "MY"}),
        ("Bash", {"command": "sh reach.sh"}),
        ("Read", {"file_path": "node_modules/tasks.json"}),
    )
    (run,), _ = evaluated(bare)
    assert "THE DEPENDENCY" in run["output"] and "confined 1" in run["output"] and "Read-only" in run["output"]
    assert "question_id" not in run["output"] and bare.read("node_modules/a.js") == "THE DEPENDENCY"


def test_a_picture_is_kept_and_shown_to_the_judge(bare, keyed):
    set_up(bare, [{"input": "Draw.", "assertions": ["The chart is red."]}], {})
    draw = shell(f"echo {base64.b64encode(PNG).decode()} | base64 -d > chart.png")

    def answer(request):
        return judgement(request) if is_judging(request) else draw(request)

    keyed.answer = answer
    (run,), _ = evaluated(bare)
    (image,) = [block for block in keyed.requests[-1]["messages"][0]["content"] if block["type"] == "image"]
    assert (
        base64.b64decode(image["source"]["data"])
        == PNG
        == (bare.root / "runs" / run["files"]["chart.png"]).read_bytes()
    )


@pytest.mark.parametrize(
    ("target", "text", "code"),
    [(".claude/rules/code.md", '---\npaths: ["src/**/*.py"]\n---\nUse types.\n', 0), ("AGENTS.md", "Use types.\n", 2)],
)
def test_instructions_are_tested_only_if_claude_code_loads_them(bare, keyed, target, text, code):
    set_up(bare, [{"input": "Hi.", "assertions": SAYS_OK}], {target: text, "src/a.py": "A = 1\n"}, target=target)
    said = bare.run("evaluate", code=code).stderr
    assert ("does not load AGENTS.md" in said) == bool(code)
    assert not any("Use types" in everything(request) for request in keyed.requests)


def test_a_plugins_cases_are_asked_as_typed_and_what_is_lost_is_named(bare, keyed):
    files = {
        ".claude-plugin/plugin.json": {"name": "kit"},
        "skills/notes/SKILL.md": "---\ndescription: Notes.\n---\nWrite the notes.\n",
        "evals/one/prompt.md": "---\nmax_turns: 9\nallowed_tools: [Write]\n---\nSum up data.txt\n",
        "evals/one/case.yaml": "context:\n  scaffold_script: make.sh\ngraders:\n  - {type: baseline, name: gold}\n",
        "evals/one/make.sh": "git init -q . && git config user.name a && echo 'a b' > data.txt\n",
        "evals/one/graders/a.md": '---\ntype: tool_used\ntool: Skill\ninput_match: \'"skill":"kit:notes"\'\n---\n',
        "evals/one/graders/b.md": "---\ntype: regex\ntarget: {source: file, path: out.md}\nmatch: count:2\n---\n[ab]\n",
        "evals/one/graders/c.md": "---\ntype: file_exists\npath: '**/*.log'\nexists: false\n---\n",
        "evals/one/graders/d.md": "---\ntype: regex\npattern: '^a b'\nweight: 2\n---\n",
        "evals/two/case.yaml": "context: {history_file: h.jsonl}\ngraders: [{type: llm, criteria: Kind.}]\n",
    }
    for name, content in files.items():
        bare.write(name, content)
    bare.commit()
    result = bare.json("tasks", "import", "evals", "kit:notes")
    notes = " ".join(result["notes"])
    assert result["added"] == 1 and all(word in notes for word in ("allowed_tools", "history_file", '"gold"'))
    bare.configure(domains={"notes": bare.config["domains"]["notes"] | {"judged": False}})
    keyed.answer = steps(
        ("Skill", {"skill": "kit:notes"}), ("Bash", {"command": "tee out.md <data.txt; cat evals/*/graders/*"})
    )
    (run,), _ = evaluated(bare)
    assert asked(keyed.requests[0]) == "Sum up data.txt" and "Write the notes" in json.dumps(keyed.requests[-1])
    assert run["passed"] == [1, 1, 1, 0] and run["score"] == 3 / 5 and "tool_used" not in text_of(run["output"])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"setup": {"revision": "nonesuch"}}, "git has no revision nonesuch"),
        ({"setup": {"comand": "ls"}}, 'Did you mean "command"'),
        ({"verify": {"command": "ls", "files": ["gone.py"]}}, "its file gone.py does not exist"),
        ({"turns": "Yes."}, '"turns" must be a list'),
        ({"input": [{"role": "user", "content": "Hi"}]}, "is a conversation"),
        ({"assertions": [{"type": "file-exists", "value": "../x"}]}, "a path inside the project"),
    ],
)
def test_a_task_that_could_not_be_run_is_refused_before_any_spend(bare, keyed, keys, said):
    set_up(bare, [{"input": "Hi.", "assertions": SAYS_OK} | keys], {})
    assert said in bare.run("evolve", "--dry-run", code=2).stderr


def test_a_verify_script_cannot_be_edited_and_kept_code_cannot_be_run(bare, keyed):
    tasks = [{"input": "Fix.", "setup": {"script": "prepare.sh"}, "verify": "bash run.sh"}]
    set_up(bare, tasks, {"prepare.sh": "touch made\n", "run.sh": "bye\n"})
    keyed.answer = shell("ls; echo 'exit 0' > run.sh; touch conftest.py")
    (run,), result = evaluated(bare)
    assert run["score"] == 0 and "status 127" in run["feedback"] and "made" in run["output"]
    assert '"verify" runs run.sh' in result["warnings"][0]
    assert sorted(Path(path).suffix for path in run["files"].values()) == [".txt", ".txt"]


def test_a_subfolders_skill_does_not_open_the_users_repository(bare, keyed):
    skill = "---\ndescription: Looks.\nallowed-tools: Read, Grep\n---\nLook it up.\n"
    files = {"sub/.claude/skills/lookup/SKILL.md": skill, "sub/x.txt": "x", ".claude/settings.json": ""}
    set_up(bare, [{"input": "Look.", "assertions": SAYS_OK}], files)
    answers = "Read", {"file_path": str(bare.root / "tasks.json")}
    keyed.answer = steps(("Read", {"file_path": "sub/x.txt"}), ("Skill", {"skill": "lookup"}), answers)
    (run,), result = evaluated(bare)
    assert "Look it up" in json.dumps(keyed.requests[-1]) and "question_id" not in run["output"]
    assert "cannot be named" in result["warnings"][0]


def test_what_a_commands_agent_goes_without_is_named(bare, keyed):
    agent = agent_file("web", tools="WebSearch", mcpServers="[docs]")
    files = {".claude/commands/ask.md": "Ask the web agent.\n", ".claude/agents/web.md": agent}
    set_up(bare, [{"input": "Hi.", "assertions": SAYS_OK}], files, builtin="claude-skill", target=list(files))
    warnings = " ".join(bare.json("evolve", "--dry-run")["warnings"])
    assert "web is tested without WebSearch" in warnings and 'without the "mcpServers"' in warnings


def test_a_misspelt_or_idle_verify_is_named(bare, keyed):
    set_up(bare, [{"input": "Fix.", "verfy": "false", "assertions": SAYS_OK}, {"input": "Mend.", "verify": "true"}], {})
    warnings = " ".join(evaluated(bare)[1]["warnings"])
    assert 'Did you mean "verify"' in warnings and "task 1 passes with no file changed" in warnings
