"""The `prompt` domain and the gateway, through the real SDK and a loopback server."""

import sys

import pytest

from tests.support.hosted import MODEL, agent, use_prompt_domain
from tests.support.repository import make_tasks
from tests.support.server import Fault

SDK_HARNESS = """
import anthropic
client = anthropic.Anthropic(max_retries=0)
def answer(task):
    request = dict(model="any", max_tokens=20, system=prompt, messages=[{"role": "user", "content": task["input"]}])
    try:
        with client.messages.stream(**request) as stream:
            return stream.get_final_text()
    except anthropic.APIError:
        return "swallowed"
print(next((name for name, value in os.environ.items() if "a-real-secret" in value), None))
"""


@pytest.fixture
def prompted(repo, server):
    return use_prompt_domain(repo, server)


def test_a_prompt_and_a_task_list_need_no_scripts(prompted, server):
    result = prompted.evolve("--generations", 1)
    assert (result["verdict"], result["spent"]["unpriced"]) == ("promoted", 0)
    assert result["spent"]["usd"] == pytest.approx((len(server.requests) - 1) * 0.0021 + 0.0003)


def test_front_matter_is_not_sent_and_the_template_wraps_the_input(prompted, server):
    prompted.write("prompt.md", "---\nname: a\n---\nUse {braces}.")
    prompted.configure(domains={"p": prompted.config["domains"]["p"] | {"input_template": "{x} Q: {input}"}})
    prompted.run("domain", "check")
    assert server.requests[0]["system"][0]["text"] == "Use {braces}."
    assert server.requests[0]["messages"][0]["content"].startswith("{x} Q: t question")


def test_the_cap_is_hard_for_model_calls(prompted, server):
    result = prompted.evolve("--max-cost", 0.35, "--workers", 8)
    assert (result["search"]["stopped"], result["verdict"]) == ("budget", "promoted")
    assert 0.2 < result["spent"]["usd"] <= 0.35


def test_a_rate_limit_is_waited_out_and_never_scored(prompted, server):
    prompted.write("tasks.json", make_tasks(1))
    server.answers(429, 529, "see refunds desk")
    assert prompted.json("evaluate")["fitness"] == 1


@pytest.mark.parametrize(("status", "calls"), [(429, range(3, 8)), (401, [1])])
def test_an_outage_that_lasts_pauses_and_resumes(prompted, server, status, calls):
    prompted.write("tasks.json", make_tasks(1))
    server.answers(status)
    assert str(status) in prompted.evolve("--workers", 1, "--patience", 0.02, code=3)["reasons"][0]
    assert len(server.requests) in calls
    server.answer = agent
    assert prompted.evolve("--resume")["verdict"] == "provisional"


def test_a_cap_needs_a_price(prompted):
    prompted.configure(proposer=prompted.config["proposer"] | {"model": "home-made"})
    assert '"prices"' in prompted.run("evolve", "--max-cost", 1, code=2).stderr
    prompted.configure(prices={"home-made": {"input": 0, "output": 0}})
    prompted.run("evolve", "--max-cost", 1, "--dry-run")


def test_the_users_key_goes_only_where_they_say(prompted, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the user's own key")
    prompted.run("domain", "check")
    assert "the user's own key" not in str(server.headers)


def test_the_gateway_meters_a_script_hides_the_key_and_mends_a_broken_stream(repo, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-real-secret-key")
    monkeypatch.setenv("A_COPY", "Bearer a-real-secret-key")
    repo.write("prompt.md", "Handle refunds.\n")
    fields = {"gateway": True, "model": MODEL, "base_url": server.url, "api_key_env": "MY_KEY"}
    repo.add_domain("support", 3, before=SDK_HARNESS, **fields)
    repo.write("support/harness.py", repo.read("support/harness.py").replace(f"{sys.executable} -S", sys.executable))
    server.answer = lambda request: Fault("midway") if len(server.requests) <= 3 else agent(request)
    result = repo.json("evaluate")
    measured = result["spent"]["usd"] - result["spent"]["assumed_usd"]
    assert (result["fitness"], measured) == pytest.approx((1 / 3, 3 * 0.0021)) and result["spent"]["assumed_usd"] > 0
    assert all(request["stream"] for request in server.requests)
    assert {request["model"] for request in server.requests} == {MODEL} and "a-real-secret-key" in server.headers[0]
    assert {log.read_text() for log in repo.root.glob("runs/*/evaluations/*/harness.log")} == {"None\n"}
