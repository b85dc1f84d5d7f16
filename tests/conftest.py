import os

import pytest
from hypothesis import settings

from hyperagents.models import throttle
from tests.support.repository import Repository
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """No test may reach a real key, a real endpoint, or the machine's git identity."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE", "GIT_", "HYPERAGENTS_")):
            monkeypatch.delenv(name)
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
