import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from hyperagents.agents.registry import AGENT_CLIS
from hyperagents.evaluation.registry import DOMAIN_KINDS
from hyperagents.proposing.registry import OPERATORS
from hyperagents.search.registry import STRATEGIES
from tests.support.plugins import install
from tests.support.repository import make_tasks

PACKAGE = Path(__file__).parent / "example"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on Python's path, in which the example package lies as pip would install it."""
    folder = tmp_path / "site"
    shutil.copytree(PACKAGE / "example_plugin", folder / "example_plugin")
    install(tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"], folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    for registry in (AGENT_CLIS, DOMAIN_KINDS, OPERATORS, STRATEGIES):
        monkeypatch.setattr(registry, "_loaded", {})
    yield folder
    for name in [name for name in sys.modules if name.startswith("example_plugin")]:
        del sys.modules[name]


@pytest.fixture
def plugged(bare, site):
    """A project whose domain and operator are the plug-in's."""
    bare.write("prompt.md", "You are a support agent.\n")
    bare.write("tasks.json", make_tasks(75))
    bare.configure(
        target="prompt.md",
        domains={"desk": {"builtin": "mentions", "tasks": "tasks.json", "settings": {"match_case": True}}},
        proposer={"operators": ["append"]},
        settings={"append": {"prefix": "- "}, "climb": {"tasks_shown": 12}},
    )
    bare.commit()
    return bare
