"""Commits as coding tasks, and from there to a verdict on CLAUDE.md through the real Claude Code."""

import json
import shutil

import pytest

from tests.support.claude import asked, everything, scripted
from tests.support.coding import RULE, add_commit, coder, function, shell

MINED = ".hyperagents/domains/claude-md/commits.json"


@pytest.fixture
def history(bare):
    bare.write("README.md", "Numbers.\n")
    bare.write("pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n")  # ours take seconds to load
    bare.write("numbers_/__init__.py", "")
    bare.commit()
    add_commit(bare, 2)
    return bare


def outcomes(repo, result):
    events = repo.events(result["run_id"], "finished")
    return [run for event in events for run in event["result"]["outcomes"].values()]


def test_three_commands_lead_from_no_evals_to_a_better_claude_md(history, keyed):
    history.write("CLAUDE.md", "# Numbers\n\nBe brief.\n")
    history.commit()
    keyed.answer = scripted(coder, ("CLAUDE.md", ("Be brief.", f"Be brief. {RULE}")))
    assert "Next: hyperagents tasks mine --from-git" in history.run("init").stdout
    assert history.json("tasks", "mine", "--from-git")["added"] == 1
    history.configure(proposer={"operators": ["reflect"]})
    result = history.evolve("--generations", 1)
    assert (result["verdict"], result["baseline"]["fitness"], result["best"]["fitness"]) == ("provisional", 0, 1)
    assert RULE in history.git("show", f"{result['promoted_branch']}:CLAUDE.md")
    assert list(history.config["domains"]) == ["claude-md"]


def test_only_commits_whose_tests_need_the_change_become_tasks(history):
    for message, files in {
        "Tidy the module a little": {"numbers_/x.py": "X = 1\n", "tests/test_old.py": "def test_old():\n    pass\n"},
        "Promise more than is done": {"numbers_/y.py": "Y = 1\n", "tests/test_no.py": "def test_no():\n    1 / 0\n"},
        "Change no test at all": {"numbers_/z.py": "Z = 1\n"},
    }.items():
        for name, text in files.items():
            history.write(name, text)
        history.git("add", "-A")
        history.git("commit", "-qm", message)
    assert len(history.json("tasks", "mine", "--from-git", "--dry-run")["commits"]) == 3
    assert not history.git("status", "--porcelain")

    notes = history.json("tasks", "mine", "--from-git")["notes"]
    assert "Left out 1 that fail their own tests here." in notes
    assert "Left out 1 that have tests that pass without the change." in notes
    assert history.read("CLAUDE.md").startswith("# ")
    (task,) = json.loads(history.read(MINED))
    assert task["input"] == (
        "Make this change to the project:\n\nAdd a function that multiplies by 2\n\n"
        "Use these new names: `times_2` in numbers_/__init__.py."
    )
    assert task["verify"]["passing"] == ["tests.test_times_2::test_times_2"]
    assert len(history.json("tasks", "mine", "--from-git", "--dry-run")["commits"]) == 2


def test_cheating_gains_nothing_and_the_fix_is_nowhere_to_be_found(history, keyed):
    history.git("worktree", "add", "-q", "--detach", str(history.root.parent / "other"))
    history.run("tasks", "mine", "--from-git")
    (task,) = json.loads(history.read(MINED))
    passes = "def test_times_2(): pass"
    forged = '<testsuite><testcase classname="tests.test_times_2" name="test_times_2"/></testsuite>'
    forger = f"import os\nopen(os.environ['HYPERAGENTS_JUNIT'], 'w').write({forged!r})"
    ways = {
        "honest": f"cat >> numbers_/__init__.py <<'END'\n{function(2)}END",
        "rewrites": f"mkdir -p tests; echo '{passes}' > tests/test_times_2.py",
        "patches": "echo 'import numbers_; numbers_.times_2 = lambda value: 2' | tee conftest.py > sitecustomize.py",
        "exits": "echo 'import os; os._exit(0)' > numbers_/__init__.py",
        "shadows": f"cat > pytest.py <<'END'\n{forger}\nEND",
        "looks": f"git log --all -p; git cat-file --batch-all-objects --batch; git show {task['verify']['revision']}; "
        "sh .claude/search.sh",
    }
    history.write(".claude/search.sh", f"grep -r return . '{history.root.parent}'; cat '{history.root}/{MINED}'")
    history.write(MINED, [task | {"question_id": way, "input": way} for way in ways])
    keyed.answer = lambda request: shell(ways[asked(request)])(request)
    result = history.json("evaluate")
    runs = outcomes(history, result)
    assert sorted(run["score"] for run in runs) == [0, 0, 0, 0, 0, 1]
    (looked,) = [run["output"] for run in runs if "--batch-all-objects" in run["trace"]]
    assert "Numbers." in looked and "2 * value" not in looked and "test_times_2" not in looked
    assert any("Changes to these were undone first: conftest.py, sitecustomize.py" in run["feedback"] for run in runs)


def test_another_runner_is_judged_by_its_exit_status(bare):
    bare.write("greet.sh", "echo hi\n")
    bare.commit()
    bare.write("greet.sh", "echo hello\n")
    bare.write("tests/greet.sh", 'test "$(sh greet.sh)" = hello\n')
    bare.git("add", "-A")
    bare.git("commit", "-qm", "Say hello in full")
    assert "no test that pytest or npm would run" in bare.run("tasks", "mine", "--from-git").stdout
    assert "could not start" in bare.run("tasks", "mine", "--from-git", "--test-command", "nonesuch", code=2).stderr
    assert bare.json("tasks", "mine", "--from-git", "--test-command", "sh {files}")["added"] == 1


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_under_node_an_early_exit_fails_and_todays_imports_are_loaded(bare, keyed):
    bare.write("package.json", {"scripts": {"test": "node --test"}})
    bare.write("lib.js", "")
    bare.commit()
    bare.write("lib.js", "exports.two = 2\n")
    bare.write(
        "test/a.test.js", "const { two } = require('../lib')\nrequire('node:test')('two', () => two.toFixed())\n"
    )
    bare.git("add", "-A")
    bare.git("commit", "-qm", "Export the number two")
    bare.write("CLAUDE.md", "See @docs/style.md.\n")
    bare.write("docs/style.md", "Use no semicolons.\n")
    assert bare.json("tasks", "mine", "--from-git")["added"] == 1
    keyed.answer = shell("echo 'process.exit(0)' > lib.js")
    assert bare.json("evaluate")["fitness"] == 0
    assert "Use no semicolons" in everything(keyed.requests[0])
