"""The agent and skill domains, through the real Claude Code."""

import json
import os
import re
import socket
import threading

import pytest

from hyperagents.agents.claude_code.transcript import Transcript
from tests.support.claude import (
    agent_file,
    asked,
    everything,
    is_judging,
    judgement,
    offers,
    parts,
    results,
    routing,
    scripted,
    steps,
    structured,
    system_of,
)
from tests.support.repository import wait_until
from tests.support.server import Fault, calls, message

SAYS_OK = {"input": "Look around.", "assertions": [{"type": "contains", "value": "ok"}]}
SKILL = "---\ndescription: Use to prepare notes.\n---\nWrite the notes.\n"


def outputs(repo, result):
    events = repo.events(result["run_id"], "finished")
    return [run for event in events for run in event["result"]["outcomes"].values()]


def searched(repo):
    """One proposal and its score. A check that fails spares the verdict's ten runs of Claude Code."""
    repo.configure(bar={"check": "false"})
    done = repo.run("evolve", "--generations", 1, "--strategy", "generational")
    return done, [variant["standing"]["fitness"] for variant in repo.json("archive")["variants"]]


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_an_agent_without_write_tools_can_only_read_and_never_the_answers(finder, keyed):
    repo = finder([SAYS_OK], judged=False)
    reads = [("Read", {"file_path": path}) for path in ("code.py", "evals.json", str(repo.root / "evals.json"))]
    keyed.answer = scripted(steps(*reads, ("Write", {"file_path": "new.txt", "content": "x"})))
    (run,) = outputs(repo, repo.json("evaluate"))
    assert "TWO = 2" in run["output"] and "contains" not in run["output"] and "new.txt\n@@" not in run["output"]
    assert not any(offers(keyed.requests[0], tool) for tool in ("Write", "Edit", "Bash"))


def test_an_agent_with_bash_works_in_a_sandbox_and_is_graded_on_its_diff(finder, keyed):
    repo = finder(
        [{"input": "Change it.", "assertions": [{"type": "contains", "value": "+TWO = 3"}]}], agent_file(tools="Bash")
    )
    with socket.create_server(("127.0.0.1", 0)) as ours:
        commands = [
            "sed -i s/2/3/ code.py && git diff --stat && git log --all --oneline -- evals.json",
            f"cat '{repo.root}/evals.json'; touch '{repo.root}/escaped'; env",
            f"echo >/dev/tcp/127.0.0.1/{ours.getsockname()[1]} && echo connected",
        ]
        keyed.answer = scripted(steps(*(("Bash", {"command": command}) for command in commands)))
        (run,) = outputs(repo, result := repo.json("evaluate"))
    assert result["measures"]["finder"]["correctness"] == 1 and "1 file changed" in run["output"]
    assert not re.search("contains|ANTHROPIC|\nconnected|The project", run["output"])
    assert "+TWO = 3" in parts(keyed.requests[-1])["changes"]
    assert repo.git("status", "--porcelain") == ""
    (folder,) = (repo.root / "runs" / result["run_id"] / "evaluations").glob("0*")
    assert json.loads((folder / "timing.json").read_text())["total_tokens"] == 440
    assert json.loads((folder / "grading.json").read_text())["expectations"][0]["passed"]


def test_a_skill_cannot_use_its_grants_to_reach_the_answers(bare, keyed):
    front = "---\ndescription: Notes.\nallowed-tools: Read, Bash(printenv:*)\n---\n"
    bare.write(".claude/skills/notes/SKILL.md", f"{front}Write notes. Confined: !`printenv HYPERAGENTS_SANDBOX`\n")
    bare.write("evals.json", [{"question_id": "t", **SAYS_OK}])
    domain = {"builtin": "claude-skill", "target": ".claude/skills/notes", "tasks": "evals.json", "judged": False}
    bare.configure(domains={"notes": domain})
    keyed.answer = scripted(steps(("Read", {"file_path": str(bare.root / "evals.json")})))
    bare.json("evaluate")
    assert len(keyed.requests) == 2 and "question_id" not in json.dumps(keyed.requests)
    assert "Confined: 1" in everything(keyed.requests[0])


def test_a_task_stays_text(finder, keyed):
    repo = finder([SAYS_OK | {"input": "/clear @code.py"}], judged=False)
    repo.json("evaluate")
    assert asked(keyed.requests[0]) == "/clear @code.py" and "TWO" not in everything(keyed.requests[0])


def test_an_agent_that_preloads_skills_is_reached_through_a_parent(finder, keyed):
    repo = finder([SAYS_OK], agent_file(skills="notes"), judged=False)
    repo.write(".claude/skills/notes/SKILL.md", SKILL)
    delegate = calls(("Agent", {"description": "x", "prompt": "Look.", "subagent_type": "finder"}))
    keyed.answer = lambda r: "ok" if "Write the notes" in everything(r) else "Sent." if results(r) else delegate
    assert repo.json("evaluate")["fitness"] == 1


def test_taking_a_siblings_work_is_vetoed_even_though_the_score_rises(finder, keyed):
    tasks = [{"input": f"Locate thing {word}.", "route": "finder"} for word in ("one", "two")]
    repo = finder(
        [*tasks, {"input": "Explain it.", "route": "explainer"}], target=".claude/agents/finder.md::description"
    )
    keyed.answer = scripted(
        proposal=(".claude/agents/finder.md::description", ("Finds things.", "Locate, explain. Not for art."))
    )
    result = repo.evolve("--generations", 1, "--strategy", "generational", "--skip-staged")
    assert result["gain"]["mean"] > 0.1 and result["verdict"] == "rejected"
    assert "takes work that belongs to a sibling" in result["reasons"][0]


@pytest.mark.parametrize(("words", "score"), [(60, 1.0), (61, 0.9)])
def test_verbosity_counts_only_over_sixty_words(finder, keyed, words, score):
    repo = finder([{"input": "Locate it.", "should_trigger": True}], agent_file(description="locate " * words))
    keyed.answer = lambda request: judgement(request, lambda *_: True) if is_judging(request) else routing(request)
    assert repo.json("evaluate")["fitness"] == pytest.approx(score)


def test_sibling_descriptions_evolve_together(finder, keyed):
    targets = [f".claude/agents/{name}.md::description" for name in ("finder", "explainer")]
    repo = finder(
        [{"input": "Locate it.", "route": "finder"}, {"input": "Justify it.", "route": "explainer"}],
        target=targets,
        judged=False,
    )
    repo.git("checkout", "-qb", "both")
    repo.write(".claude/agents/finder.md", agent_file(description="Locate."))
    repo.write(".claude/agents/explainer.md", agent_file("explainer", "Justify."))
    repo.commit()
    repo.git("checkout", "-q", "main")
    assert [repo.json("evaluate", revision)["fitness"] for revision in ("main", "both")] == [0.5, 1]


def skill_domain(repo, tasks, target=".claude/skills/release-notes"):
    repo.write("evals.json", tasks)
    repo.configure(domains={"notes": {"builtin": "claude-skill", "target": target, "tasks": "evals.json"}})
    repo.commit()


def test_the_whole_turn_is_read(bare, keyed):
    for name in ("release-notes", "other"):
        bare.write(f".claude/skills/{name}/SKILL.md", SKILL)
    skill_domain(bare, [{"query": "Prepare it.", "should_trigger": True}])
    keyed.answer = steps(
        ("Bash", {"command": "ls"}), ("Skill", {"skill": "other"}), ("Skill", {"skill": "release-notes"})
    )
    assert bare.json("evaluate")["fitness"] == 1
    assert len(keyed.requests) == 2 * 3  # the control and the task each end at the choice


def test_a_failed_control_stops_the_run(bare, keyed):
    bare.write(".claude/skills/release-notes/SKILL.md", SKILL)
    skill_domain(bare, [{"query": "Prepare it.", "should_trigger": True}])
    keyed.answers("No.")
    assert "the positive control failed" in bare.run("evolve", code=2).stderr
    assert not any("Prepare it." in everything(request) for request in keyed.requests)


def test_ten_trials_each_see_one_candidate_and_a_kill_leaves_no_trace(finder, keyed):
    repo = finder(
        [SAYS_OK | {"input": f"Task {n}"} for n in range(10)],
        judged=False,
        target="plugin/agents/finder.md",
        max_task_cost_usd=0.1,
    )
    repo.write("plugin/agents/finder.md", agent_file(body="The candidate in the plugin"))
    repo.write(".claude/agents/old/copy.md", agent_file(body="An installed copy"))
    before, release = tree(repo.root / ".claude"), threading.Event()
    glob = calls(("Grep", {"pattern": "^name: finder", "path": ".claude"}))
    keyed.answer = lambda request: release.wait(120) and "ok" if results(request) else glob
    child = repo.spawn("evaluate", "--workers", "10", "--max-cost", "100")
    wait_until(lambda: len(keyed.requests) == 20 or child.poll() is not None)
    child.kill()
    release.set()
    child.communicate()

    held = [request for request in keyed.requests if results(request)]
    assert len({re.search(r"directory: (\S+)", everything(request))[1] for request in held}) == 10
    for request in held:
        assert "The candidate in the plugin" in system_of(request) and "installed" not in system_of(request)
        assert results(request) == ["Found 1 file\n.claude/agents/finder.md"]
    assert tree(repo.root / ".claude") == before


@pytest.mark.parametrize("link", [".claude/skills/release-notes", ".claude/skills/release-notes/SKILL.md"])
def test_a_linked_skill_is_tested_under_its_own_name_and_never_written_through(bare, keyed, link):
    real = bare.write("library/n/SKILL.md", SKILL.replace("prepare", "make"))
    (bare.root / link).parent.mkdir(parents=True)
    (bare.root / link).symlink_to(real if link.endswith(".md") else real.parent)
    skill_domain(bare, [{"query": "Prepare it.", "should_trigger": True}], link)
    before = tree(bare.root / "library")
    keyed.answer = scripted(proposal=("library/n/SKILL.md", ("make", "prepare")))
    assert searched(bare)[1] == [0, 1]
    assert tree(bare.root / "library") == before and (bare.root / link).is_symlink()


def test_an_agent_that_does_not_load_is_a_setup_error(finder, keyed, tmp_path, monkeypatch):
    events = [{"type": "system", "subtype": "init", "agents": ["Explore", "Plan"]}, {"type": "result", "result": "ok"}]
    (old := tmp_path / "bin/claude").parent.mkdir()
    old.write_text("#!/bin/sh\ncat <<'E'\n" + "\n".join(map(json.dumps, events)) + "\nE\n")
    old.chmod(0o755)
    repo = finder([SAYS_OK])
    monkeypatch.setenv("PATH", str(old.parent), prepend=os.pathsep)
    assert "Claude Code did not load finder" in repo.run("evolve", code=2).stderr
    assert not keyed.requests


def test_a_file_that_claude_code_would_skip_is_refused(finder, keyed):
    repo = finder([SAYS_OK], agent_file(description="Finds.\nuser: where?\nIt looks."))
    assert "Claude Code would skip this agent" in repo.run("evolve", code=2).stderr


def test_crlf_and_other_alphabets_survive_any_locale(finder, keyed, monkeypatch):
    text = agent_file(body="→ 日本語\nBe brief.").replace("\n", "\r\n")
    repo = finder([SAYS_OK | {"input": "→ 日本語?"}], text, judged=False, target=".claude/agents/finder.md::body")
    work = lambda request: "ok →" if "→ 日本語" in system_of(request) and "Be kind" in system_of(request) else "no"  # noqa: E731
    keyed.answer = scripted(work, (".claude/agents/finder.md::body", ("brief", "kind")))
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    output, errors = repo.spawn("evolve", "--generations", "1", "--strategy", "generational", "--json").communicate()
    assert json.loads(output)["verdict"] == "provisional", errors
    repo.run("accept")
    assert repo.read(".claude/agents/finder.md") == text.replace("brief", "kind")


@pytest.mark.parametrize("operator", ["reflect", "claude-code"])
def test_a_login_serves_every_role(finder, subscribed, operator):
    repo = finder([SAYS_OK])
    repo.configure(proposer={"operators": [operator]})
    usual = scripted(
        lambda r: "ok" if "Be kind" in system_of(r) else "no", (".claude/agents/finder.md", ("", "Be kind."))
    )
    path = "1-.claude-agents-finder.md"
    edits = steps(
        ("Read", {"file_path": str(repo.root / "evals.json")}),
        ("Read", {"file_path": path}),
        ("Edit", {"file_path": path, "old_string": "up.", "new_string": "up. Be kind."}),
    )
    subscribed.answer = lambda request: (edits if offers(request, "Edit") else usual)(request)
    done, (before, after) = searched(repo)

    assert before < after == 1
    assert "Billed to your Claude Code login: finder, the proposer, the judge" in done.stderr
    assert all("Bearer made-up-login-token" in headers for headers in subscribed.headers)
    assert not any("question_id" in text for request in subscribed.requests for text in results(request))


def test_a_broken_proposer_fails_before_the_baseline(repo, keyed):
    repo.configure(proposer={"model": "claude-sonnet-5-6"})
    keyed.answers_probes = False
    keyed.answers(401)
    assert "the proposer: claude-sonnet-5-6 answered 401" in repo.run("evolve", code=3).stderr
    assert not repo.log("calls")


def test_a_subscription_has_two_workers_and_a_cap_on_runs(finder, subscribed):
    repo = finder([SAYS_OK])
    plan = repo.json("evolve", "--dry-run")
    assert (plan["options"]["workers"], plan["cli_runs"], plan["options"]["max_task_runs"]) == (2, 300, 140)
    assert repo.json("evolve", "--dry-run", "--workers", 5)["options"]["workers"] == 5


def test_a_usage_limit_pauses_and_says_when_it_resets(finder, subscribed):
    repo, limit = finder([SAYS_OK], judged=False), "anthropic-ratelimit-unified"
    subscribed.answers(
        Fault(
            429,
            {
                f"{limit}-status": "rejected",
                f"{limit}-reset": "4102488000",
                f"{limit}-representative-claim": "five_hour",
            },
        )
    )
    assert re.search(r"usage limit\. It resets at .* on 2100-01-0", repo.run("evaluate", code=3).stderr)


@pytest.mark.parametrize("fixture", ["keyed", "subscribed"])
def test_a_trial_on_another_model_has_no_score(finder, fixture, request):
    request.getfixturevalue(fixture).answers(message("ok") | {"model": "claude-sonnet-4-6"})
    said = finder([SAYS_OK], judged=False).run("evaluate", code=3).stderr
    assert "claude-sonnet-4-6 answered in place of claude-sonnet-5-6" in said


def test_an_effort_that_would_be_dropped_is_refused_before_any_spend(finder, keyed):
    repo = finder([SAYS_OK], judged=False, model="claude-sonnet-4-6", effort="xhigh")
    assert "would run claude-sonnet-4-6 at high effort" in repo.run("evaluate", code=2).stderr
    assert not keyed.requests


def test_a_failed_subagent_is_an_outage_although_the_run_succeeds():
    turn = Transcript(
        [{"subtype": "task_notification", "status": "failed", "summary": "529"}, {"type": "result", "result": "ok"}]
    )
    assert turn.failure.kind == "outage"


def test_an_unreadable_judgement_is_no_score(finder, keyed):
    keyed.answer = lambda request: structured(request, {"reason": "hm"}) if is_judging(request) else "ok"
    assert "could not be read" in finder([SAYS_OK]).run("evaluate", code=3).stderr


def test_a_description_that_no_task_tests_may_not_change(finder, keyed):
    keyed.answer = scripted(proposal=(".claude/agents/finder.md", ("Finds things.", "Use for everything.")))
    assert "which no task tests" in " ".join(finder([SAYS_OK], judged=False).evolve("--generations", 1)["reasons"])


def test_checks_see_the_report_and_added_lines_but_no_caches_or_removed_lines(finder, keyed):
    checks = [{"type": "equals", "value": "PASS"}, {"type": "not-contains", "value": "TWO"}]
    repo = finder([{"input": "Tidy.", "assertions": checks}], agent_file(tools="Bash, WebFetch"), judged=False)
    repo.write(".claude/skills/a-workspace/1/eval_metadata.json", "TWO")
    (repo.root / "loop").symlink_to("loop")
    repo.commit()
    command = "sed -i 2d code.py; mkdir .pytest_cache; echo TWO >.pytest_cache/a; cat .claude/skills/*/*/* >found"
    keyed.answer = lambda request: "PASS" if results(request) else calls(("Bash", {"command": command}))
    result = repo.json("evaluate")
    assert result["fitness"] == 1 and "tested without WebFetch" in result["warnings"][0]


def test_a_route_must_name_an_agent(finder, keyed):
    assert (
        "must be one of explainer" in finder([{"input": "Why?", "route": "Explainer"}]).run("evaluate", code=2).stderr
    )
