import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.authoring.tasks.redaction import redact
from hyperagents.formats.transcripts import Name, delegations
from tests.support.claude import agent_file, asked, parts, results, scripted, system_of
from tests.support.repository import SOURCE
from tests.support.server import calls


def session(repo, server, agent, task, **variables):
    """The real Claude Code delegates once, and keeps its transcripts."""
    given = {"description": "A task", "prompt": task, "subagent_type": agent}
    server.answer = lambda r: (
        "Mail jo@example.com" if asked(r) == task else "Done." if results(r) else calls(("Agent", given))
    )
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "HOME": str(repo.root.parent), "PYTHONPATH": str(SOURCE)}
    command = ["claude", "-p", "--tools", "Agent,Read", "--model", "claude-sonnet-5-6"]
    subprocess.run(
        command, input=b"Go", cwd=repo.root, env=os.environ | quiet | variables, check=True, capture_output=True
    )


@pytest.fixture
def agents(bare):
    for name in ("finder", "finder-two", *(f"other-{n}" for n in range(8))):
        bare.write(f".claude/agents/{name}.md", agent_file(name))
    bare.write("src/code.py", "ONE = 1\n")
    bare.commit()
    return bare


def test_mining_what_claude_code_wrote(agents, keyed):
    session(agents, keyed, "finder", f"Find ONE in {agents.root}/src, with token=abcdef123456")
    session(
        agents, keyed, "finder", "find one in src  with token=zzzzzz999999", CLAUDE_CODE_DISABLE_BACKGROUND_TASKS="1"
    )
    session(agents, keyed, "finder-two", "Another agent's task")
    session(agents, keyed, "finder", "Find TWO")
    found = json.loads(agents.run("tasks", "mine", "finder", "--print").stdout)["tasks"]
    assert found == [
        {"input": text, "report": "Mail [email]"} for text in ("Find TWO", "find one in src  with token=[secret]")
    ]
    assert "Found 2 new tasks" in agents.run("tasks", "mine", "finder", "--dry-run").stdout
    assert agents.git("status", "--porcelain") == ""

    def oracle(n, value):
        return {
            "source": n,
            "expected": "There",
            "assertions": [],
            "evidence": [{"path": "src/code.py", "value": value}],
        }

    keyed.answers(json.dumps({"oracles": [oracle(1, "TWO = 2"), oracle(2, "ONE = 1")]}))
    result = agents.json("tasks", "mine", "finder")
    assert result["added"] == 1 and "does not say 'TWO = 2'" in result["notes"][0]
    assert agents.config["domains"]["finder"]["tasks"] == result["file"]
    assert "zzzzzz" not in str(keyed.requests[-1]) + agents.read(result["file"])

    for path in Path(os.environ["CLAUDE_CONFIG_DIR"]).rglob("agent-*"):  # older versions kept only the parent's
        path.unlink()
    assert len(json.loads(agents.run("tasks", "mine", "finder-two", "--print").stdout)["tasks"]) == 1


def test_the_hook_harvests_as_each_subagent_ends(agents, keyed, tmp_path):
    agents.write(".claude/settings.local.json", {"model": "opus"})
    assert [agents.json("tasks", "mine", "--install-hook")["installed"] for _ in range(2)] == [True, False]
    session(agents, keyed, "finder", "Find it", CLAUDE_CONFIG_DIR=str(tmp_path / "transcripts that are gone"))
    assert agents.json("tasks", "mine", "finder", "--print")["tasks"] == [
        {"input": "Find it", "report": "Mail [email]"}
    ]
    assert json.loads(agents.read(".claude/settings.local.json"))["model"] == "opus"


JSON = st.recursive(
    st.none() | st.sampled_from(["user", "a", "Agent", 1]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "message", "content", "name", "input", "subagent_type", "prompt"]),
            inner,
            max_size=4,
        )
    ),
)


@given(st.lists(JSON.map(json.dumps) | st.text(max_size=9), max_size=4))
def test_damaged_lines_hide_no_delegation(tmp_path_factory, lines):
    call = {"name": "Task", "id": "x", "input": {"subagent_type": "a", "prompt": "Real"}}
    path = tmp_path_factory.getbasetemp() / "session.jsonl"
    path.write_text(
        "\n".join([*lines, json.dumps({"type": "assistant", "message": {"content": [call]}}), *lines]), "utf-8"
    )
    assert [own.task for own in delegations(path, Name("a"))] == ["Real"]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Open /work/app/a.py and /work/app2/b.py in /work/app", "Open a.py and /work/app2/b.py in ."),
        ("postgres://me:hunter2@db/x", "postgres://[login]@db/x"),
        ("ghp_" + "a" * 30 + " AKIA" + "B" * 16, "[key] [key]"),
        ('{"password": "a b"} Bearer abc123def456ghi', '{"password": [secret]} Bearer [key]'),
        ("Call +44 20 7946 0000 or 555-010-0000", "Call [phone] or [phone]"),
        ("4111 1111 1111 1111 at 10.0.0.7 in /home/someone/x", "[number] at [address] in ~/x"),
        (
            "--password hunter22x DB_PASS=abcdefg redis://:pw@h",
            "--password [secret] DB_PASS=[secret] redis://[login]@h",
        ),
        ("At 2001:db8:85a3::8a2e:370:7334 by 12:30:45", "At [address] by 12:30:45"),
        ("max_tokens=100000, token = get_token(user), git@github.com, logo@2x.png", None),
        ("Use " + "Ab3/xY+q" * 5 + ".", "Use [key]."),
        ("Open src/main/java/com/shop/BasketServiceImpl and README/AGENTS/NOTES/and/other/things/abcd.md", None),
        ("Ask some author", "Ask [name]"),
        ("Fix #12345 in v1.2.3 at 127.0.0.1, where the token is parsed: " + "ab12" * 10, None),
    ],
)
def test_redaction(text, left):
    assert redact(text, Path("/work/app"), ["Some Author"]) == (left or text)


def drafter(usual):
    """Writes as many tasks as it is asked for. One oracle in each batch is wrong, and one task is a rephrasing."""
    numbers = itertools.count()

    def task(kind="golden", source=0, path="src/code.py", route=""):
        n, evidence = next(numbers), [{"path": path, "value": "ONE = 1"}]
        asked = f"Locate item{n} beside part{n}"
        return {
            "kind": kind,
            "input": asked,
            "source": source,
            "route": route,
            "expected": "Found",
            "assertions": [],
            "evidence": evidence,
        }

    def answer(request):
        if not (wanted := parts(request).get("wanted")):
            return usual(request)
        tasks = [task(path="src/gone.py"), task("rephrased", 1), *(task() for _ in range(int(wanted.split()[0])))]
        return json.dumps({"tasks": tasks + [task("near-miss", route="other-1")] * ("triggers" in wanted)})

    return answer


def test_growing_an_agents_first_tasks(agents, keyed):
    assert "The nearest: finder" in agents.run("tasks", "grow", "findr", code=2).stderr
    keyed.answer = drafter(None)
    result = agents.json("tasks", "grow", "finder")
    tasks = json.loads(agents.read(result["file"]))
    assert result["added"] == len(tasks) == 67 and all(task["labelled_by"] == "model" for task in tasks)
    assert "src/gone.py does not exist" in result["notes"][0] and "gone" not in agents.read(result["file"])
    execution, routing = agents.json("domain", "list")["domains"]
    assert execution["tasks"]["sealed"] >= 20 and routing["tasks"]["select"] == 1
    ranking = agents.json("doctor", "--dry-run")["targets"]
    assert len(ranking) == 10 and ranking[0]["domains"] == ["finder", "finder.routing"]
    assert "tasks grow finder-two" in str(ranking[1:])


def test_grown_tasks_stay_beside_their_source_and_the_verdict_counts_them(bare, keyed):
    bare.write("prompt.md", "Answer.")
    bare.write("src/code.py", "ONE = 1\n")
    bare.write("evals.csv", "id;question;answer\n007;Where is it?;Found\n")
    assert bare.json("tasks", "import", "evals.csv", "prompt.md")["added"] == 1
    assert bare.json("tasks", "import", "evals.csv")["notes"] == ["1 tasks were there already."]
    keyed.answer = drafter(
        scripted(lambda r: "Found" if "Look" in system_of(r) else "No", ("prompt.md", ("", "Look.")))
    )
    bare.run("tasks", "grow", "--count", 70)
    result = bare.evolve("--generations", 1, "--strategy", "generational")
    assert result["verdict"] == "promoted" and result["reasons"][-1].startswith("Model-labelled tasks: 2")

    (started,) = bare.events(result["run_id"], "run_started")
    splits = json.loads(next((bare.root / "runs").rglob(f"*{started['splits']['prompt'][-20:]}")).read_text())
    family = [role for role, own in splits.items() for t in own if t["data"].get("kind") in (None, "rephrased")]
    assert len(family) == 8 and len(set(family)) == 1


def test_import_leaves_out_what_cannot_be_checked_and_says_so(agents):
    checks = [{"type": "javascript", "value": "true"}, "It is kind"]
    entries = [{"prompt": "Find", "assertions": checks}, {"prompt": "Other", "agent": "other-1"}]
    agents.write("theirs.json", {"subagent_name": "finder", "evals": entries})
    result = agents.json("tasks", "import", "theirs.json")
    assert (result["domain"], result["added"], len(result["notes"])) == ("finder", 1, 2)
    assert json.loads(agents.read(result["file"]))[0]["assertions"] == ["It is kind"]


def test_three_commands_from_a_three_task_eval_set(bare, keyed):
    bare.write(".claude/agents/finder.md", agent_file())
    checks = [{"type": "contains", "value": "Found"}]
    entries = [{"id": n, "task": f"Locate {n}", "assertions": checks} for n in range(3)]
    bare.write("evals/evals.json", {"subagent_name": "finder", "evals": entries})
    bare.commit()

    def work(request):
        return (
            "Found"
            if "Be sure" in system_of(request) or ("look" in system_of(request) and "0" in asked(request))
            else "No"
        )

    keyed.answer = scripted(work, (".claude/agents/finder.md", ("", "Be sure.")))
    bare.run("init")
    said = bare.run("doctor").stdout
    assert "worth a run? yes" in said and "at best provisional" in said
    assert bare.evolve()["verdict"] == "provisional"


def test_the_same_words_in_another_context_are_another_task(bare):
    bare.write("prompt.md", "Answer.")
    bare.write("t.csv", "question,context,skill,answer\nWho?,A,recall,a\nWho?,B,recall,b\nwho,B,recall,b\n")
    assert bare.json("tasks", "import", "t.csv", "prompt.md")["added"] == 2
