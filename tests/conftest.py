import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from hyperagents.models import throttle
from tests.support.claude import agent_file, scripted
from tests.support.repository import Repository
from tests.support.server import Server

BUNDLED = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled"  # the real Claude Code

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test may reach a real key, login or endpoint, or the machine's git identity."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE", "GIT_", "HYPERAGENTS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude config"))
    monkeypatch.setenv("PATH", f"{BUNDLED}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setattr(throttle, "FIRST_WAIT", 0.001)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """An empty repository, with a space in its path."""
    repository = Repository.create(tmp_path / "my project")
    monkeypatch.chdir(repository.root)
    return repository


@pytest.fixture
def repo(bare):
    """A committed prompt, one script domain of 90 tasks, and a proposer that fixes one topic at a time."""
    bare.write("prompt.md", "You are a support agent.\n")
    bare.add_domain("support")
    bare.set_proposer()
    bare.configure(target="prompt.md")
    bare.commit()
    return bare


@pytest.fixture
def generational(repo):
    """For tests that count on one child at a time, each scored whole."""
    repo.strategy = "generational"


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def keyed(server, monkeypatch):
    """A made-up API key, for the loopback server."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-api-key")
    server.answer = scripted()
    return server


@pytest.fixture
def subscribed(keyed, monkeypatch):
    """A made-up subscription token, and no key."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "made-up-login-token")
    return keyed


@pytest.fixture
def example(tmp_path, monkeypatch):
    def make(name):
        repository = Repository(tmp_path / "an example")
        repository.run("demo", "--example", name, "--dir", repository.root)
        monkeypatch.chdir(repository.root)
        return repository

    return make


@pytest.fixture
def finder(bare):
    """Sets up an agent, a sibling and a domain with the given tasks."""

    def make(tasks, text=None, **domain):
        bare.write(".claude/agents/finder.md", text or agent_file())
        bare.write(".claude/agents/explainer.md", agent_file("explainer", "Explains code."))
        bare.write("code.py", "ONE = 1\nTWO = 2\n")
        bare.write("evals.json", [{"question_id": f"t{n}", **task} for n, task in enumerate(tasks)])
        usual = {"builtin": "claude-agent", "target": ".claude/agents/finder.md", "tasks": "evals.json"}
        bare.configure(domains={"finder": usual | domain})
        bare.commit()
        return bare

    return make
