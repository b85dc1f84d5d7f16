import os
import sys
from pathlib import Path

import pytest

collect_ignore = ["samples", "promptfoo_suite"]


@pytest.fixture
def providers(server, monkeypatch):
    """Both providers at the loopback server, and a PATH on which the applications find their packages."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # ours take seconds to load
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-openai-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-users-anthropic-key")
    return server
