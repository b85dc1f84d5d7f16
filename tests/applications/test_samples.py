"""Three applications as their owners have them, each taken to a verdict with no harness."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import calls, completion, edits

SAMPLES = Path(__file__).with_name("samples")
TEAMS = {
    case["ticket"]: case["team"]
    for case in map(json.loads, (SAMPLES / "triage/evals/tickets.jsonl").read_text().splitlines())
}
FIX = "Give the team's name alone."


def model(target):
    """One that names the team only once the prompt has the fix, which is what it proposes."""

    def answer(request):
        text = json.dumps(request)
        if "You improve a prompt" in text:
            return edits(("", FIX), path=target)
        team = next(team for ticket, team in TEAMS.items() if ticket in text) if FIX in text else "It is hard to say"
        return calls(("open_case", {"team": team})) if "tools" in request else completion(team)

    return answer


@pytest.fixture
def sample(bare, providers):
    def copy(name, target, files=None):
        (bare.root / "prompt.md").unlink(missing_ok=True)
        shutil.copytree(SAMPLES / name, bare.root, dirs_exist_ok=True)
        for file, text in (files or {}).items():
            bare.write(file, text)
        bare.commit()
        providers.answer = model(target)
        return bare

    return copy


def applications_request(repo, server, code):
    subprocess.run([sys.executable, "-B", "-c", code], cwd=repo.root, check=True)
    return server.requests[-1]


def promoted_change(repo):
    """The lines that a search adds. It leaves the application as it was."""
    config = repo.config
    repo.configure(domains={name: domain | {"batch_size": 40} for name, domain in config["domains"].items()})
    run = repo.evolve("--generations", "1", "--strategy", "generational", "--yes")
    assert run["verdict"] == "promoted"
    assert repo.git("diff", "HEAD") == ""
    branch = repo.branches()[-1]
    return [line for line in repo.git("diff", "HEAD", branch).splitlines() if line.startswith("+") and FIX in line]


def test_openai_with_a_jinja_template_and_a_pytest_eval(sample, providers):
    repo = sample("triage", "triage/route.j2")
    assert repo.json("init")["target"] == "triage/route.j2"
    assert repo.config["domains"] == {"tests": {"builtin": "pytest", "tests": "evals/test_routing.py"}}
    (check,) = repo.json("domain", "check")["domains"]
    ours = providers.requests[0]
    ticket = ours["messages"][1]["content"]
    assert (
        check["request"]
        == ours
        == applications_request(repo, providers, f"import triage.bot as b; b.route({ticket!r})")
    )
    assert check["notes"] == []
    assert check["cost"]["usd"] == pytest.approx(3 * (1000 * 0.15 + 10 * 0.6) / 1e6)
    assert len(promoted_change(repo)) == 1
    proposal = next(str(request) for request in providers.requests if "You improve a prompt" in str(request))
    assert "AssertionError: assert 'it is hard to say' ==" in proposal.replace("\\'", "'")


def test_an_application_on_the_openai_sdk_stops_at_the_cap(sample, providers):
    repo = sample("triage", "triage/route.j2")
    repo.run("init")
    repo.configure(prices={"gpt-4o-mini": {"input": 100, "output": 100}})
    repo.run("evaluate", "--split", "all", "--max-cost", "1", "--workers", "1", "--yes", code=1)
    assert 5 <= len(providers.requests) <= 1 / 0.101


CASES = "".join(
    json.dumps({"input": ticket, "expected": {"name": "open_case", "arguments": {"team": team}}}) + "\n"
    for ticket, team in TEAMS.items()
)


def test_anthropic_with_tools(sample, providers):
    repo = sample("desk", "desk.py::TOOLS.0.description", {"cases.jsonl": CASES})
    assert repo.json("init")["target"] == ["desk.py::SYSTEM_PROMPT", "desk.py::*"]
    (check,) = repo.json("domain", "check")["domains"]
    ours = providers.requests[0]
    message = ours["messages"][0]["content"]
    assert check["request"] == ours == applications_request(repo, providers, f"import desk; desk.handle({message!r})")
    assert promoted_change(repo)[0].startswith('+        "description": "Opens a case.')


def test_our_own_request_for_tools_is_the_applications(sample, providers):
    repo = sample("desk", "", {"cases.jsonl": CASES})
    request = {"tools": "desk.py::TOOLS", "max_tokens": 200}
    domain = {"builtin": "prompt", "tasks": "cases.jsonl", "scoring": "tool", "request": request}
    repo.write("desk.py", repo.read("desk.py").replace("Opens a case.", FIX))
    config = {"target": ["desk.py::SYSTEM_PROMPT", "desk.py::TOOLS"], "model": "claude-haiku-4-5"}
    repo.write(".hyperagents/config.json", config | {"domains": {"desk": domain}})
    (check,) = repo.json("domain", "check")["domains"]
    assert [task["score"] for task in check["tasks"]] == [1, 1, 1]
    ours = providers.requests[0]
    theirs = applications_request(repo, providers, f"import desk; desk.handle({ours['messages'][0]['content']!r})")
    assert ours == theirs | {
        "system": [{"type": "text", "text": theirs["system"], "cache_control": {"type": "ephemeral"}}]
    }


def test_a_promptfoo_config(sample, providers):
    rows = "".join(f'"{ticket}",{team}\n' for ticket, team in TEAMS.items())
    repo = sample("promptfoo", "prompts/route.txt", {"tests.csv": f"ticket,__expected\n{rows}"})
    assert repo.json("init")["target"] == "prompts/route.txt"
    (check,) = repo.json("domain", "check")["domains"]
    ticket = check["request"]["messages"][0]["content"].rpartition("\n")[2]
    content = f"You work at the help desk of Homeware Direct.\nWhich team gets this ticket?\n\n{ticket}"
    # What promptfoo itself sends for this config.
    theirs = {
        "model": "gpt-4o-mini",
        "messages": [{"role": "user", "content": content}],
        "max_tokens": 16,
        "temperature": 0,
    }
    assert (check["request"], providers.requests[0], check["notes"]) == (theirs, theirs, [])
    assert len(promoted_change(repo)) == 1
