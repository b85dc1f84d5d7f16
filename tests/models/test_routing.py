"""No prompt goes to a provider that the user did not mean."""

import json
import sys

import pytest

from hyperagents.agents.claude_code import login
from hyperagents.agents.claude_code.launch import ClaudeRequest, start
from hyperagents.models.names import is_small
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import Secrets
from tests.support.hosted import chat_agent
from tests.support.repository import make_tasks
from tests.support.server import completion


@pytest.fixture
def project(repo):
    repo.write("tasks.json", make_tasks(3))
    repo.configure(domains={"p": {"builtin": "prompt", "tasks": "tasks.json"}}, proposer=None)
    return repo


@pytest.fixture
def openai(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-openai-key")
    server.answer = chat_agent
    return server


@pytest.mark.parametrize(("named", "sent"), [(None, "gpt-5.4"), ("openai/gpt-4o", "gpt-4o"), ("o3", "o3")])
def test_an_openai_key_alone_is_enough_for_every_role_and_for_a_cap(project, openai, named, sent):
    project.configure(model=named)
    result = project.evolve("--generations", 1)
    assert result["verdict"] == "provisional" and result["spent"]["usd"] > 0 == result["spent"]["unpriced"]
    assert {request["model"] for request in openai.requests} == {sent} and set(openai.paths) == {"/v1/chat/completions"}
    assert set(result["billed"].values()) == {"the key in OPENAI_API_KEY, at 127.0.0.1"}


def test_each_cell_of_a_comparison_goes_to_its_own_provider_with_its_own_key(project, keyed, openai):
    openai.answer = lambda request: chat_agent(request) if request["model"] == "gpt-4o" else "no idea"
    project.run("compare", "--model", "openai/gpt-4o", "--repeats", 1)
    sent = {
        (request["model"], path, "made-up-openai-key" in headers, "made-up-api-key" in headers)
        for request, path, headers in zip(openai.requests, openai.paths, openai.headers, strict=True)
    }
    assert sent == {("gpt-4o", "/v1/chat/completions", True, False), ("claude-sonnet-5-6", "/v1/messages", False, True)}


def test_a_named_server_gets_the_name_whole_and_not_the_key(project, openai):
    project.configure(model={"model": "openai/gpt-4o", "api": "openai", "base_url": openai.url})
    project.run("evaluate")
    assert openai.requests[0]["model"] == "openai/gpt-4o" and "made-up" not in str(openai.headers)


def test_an_openai_name_is_not_sent_to_anthropics_address_unless_the_config_says_so(project, keyed):
    project.configure(model="gpt-4o-mini")
    assert "OPENAI_API_KEY" in project.run("evaluate", code=2).stderr and not keyed.requests
    project.configure(model={"model": "gpt-4o-mini", "api": "messages"})
    project.run("evaluate")
    assert set(keyed.paths) == {"/v1/messages"}


def test_a_name_that_leads_nowhere_is_refused(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-api-key")
    project.configure(model="llama3.1")
    assert '"base_url"' in project.run("evolve", "--dry-run", code=2).stderr


def test_a_size_is_read_from_a_name():
    small, large = ["llama3.2:3b", "Qwen/Qwen3-1.7B", "local:a.gguf"], ["gpt-oss-120b", "Qwen3-30B-A3B", "mixtral-8x7b"]
    assert [name for name in (*small, *large, "claude-sonnet-5-6") if is_small(name)] == small


STAND_IN = f"""#!{sys.executable}
import json, os, sys
settings = json.load(open(sys.argv[sys.argv.index("--settings") + 1]))
seen = {{name: os.environ.get(name) for name in ("CLAUDE_CODE_USE_BEDROCK", "ANTHROPIC_MODEL", "HOME")}}
has_login = bool(seen["CLAUDE_CODE_USE_BEDROCK"] or os.environ.get("ANTHROPIC_PROFILE"))
print(json.dumps({{"type": "result", "loggedIn": has_login, "seen": seen, "settings": settings}}))
"""


def test_a_login_is_checked_and_used_with_its_provider_and_none_of_the_users_other_settings(tmp_path, monkeypatch):
    (tmp_path / "claude").write_text(STAND_IN)
    (tmp_path / "claude").chmod(0o755)
    settings = {"apiKeyHelper": "get-key", "model": "opus", "env": {"AWS_REGION": "eu-west-1", "ANTHROPIC_MODEL": "x"}}
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    for name in ("PATH", "CLAUDE_CONFIG_DIR", "HOME", "ANTHROPIC_PROFILE", "ANTHROPIC_MODEL"):
        monkeypatch.setenv(name, str(tmp_path))
    assert not login.exists()  # a run would not get that profile
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    assert login.exists()
    launch = ClaudeRequest("Hello", tmp_path, "m", 60, 100)
    direct, metered = (start(launch, ProcessManager(Secrets()), gateway).result for gateway in (None, {"A": "gateway"}))
    assert direct["seen"] == {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_MODEL": None, "HOME": str(tmp_path)}
    assert (direct["settings"]["apiKeyHelper"], direct["settings"]["env"]) == ("get-key", {"AWS_REGION": "eu-west-1"})
    assert "model" not in direct["settings"]
    assert metered["seen"]["CLAUDE_CODE_USE_BEDROCK"] is None and "apiKeyHelper" not in metered["settings"]


@pytest.mark.parametrize(("model", "key"), [("openai/gpt-4o", "OTHER_KEY"), ("sonnet", "OPENAI_API_KEY")])
def test_a_key_never_crosses_to_another_provider(project, openai, monkeypatch, model, key):
    monkeypatch.setenv("OTHER_KEY", "made-up-other-key")
    project.configure(model={"model": model, "api_key_env": key})
    assert '"api_key_env"' in project.run("evolve", "--dry-run", code=2).stderr


def test_a_subagent_on_openai_is_answered_by_its_own_model_and_not_its_parents(finder, openai):
    given = {"description": "A task", "prompt": "Where?", "subagent_type": "finder"}
    call = {"id": "a", "function": {"name": "Agent", "arguments": json.dumps(given)}}

    def answer(request):
        if request["model"] == "gpt-4o-mini":
            return completion("In code.py")
        is_first = all(turn["role"] != "tool" for turn in request["messages"])
        return completion(None, "tool_calls", tool_calls=[call]) if is_first else completion("Done.")

    openai.answer = answer
    task = {"input": "Where is ONE?", "expected": "code.py", "scoring": "contains"}
    repo = finder([task], model="openai/gpt-4o-mini", parent_model="openai/gpt-4o", judged=False)
    assert repo.json("compare", "--baseline", "inline", "--repeats", 1)["cells"][0]["fitness"] == 1
