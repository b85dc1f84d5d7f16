import os
import pty
import subprocess
import sys

from tests.support.repository import SOURCE


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hyperagents", "--help"]
    done = subprocess.run(command, cwd=SOURCE, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"anthropic", "scipy", "numpy", "pydantic", "rich"}


def test_piped_progress_is_plain_lines_on_stderr(repo):
    result = repo.run("evolve", "--generations", 1)
    assert "baseline: 0.000 on 30 select tasks" in result.stderr and " left]" in result.stderr
    assert result.stdout.lstrip().startswith("Verdict: promoted") and "Next: hyperagents diff" in result.stdout
    assert "\x1b" not in result.output


def test_at_a_terminal_it_asks_before_spending(repo):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    command = [sys.executable, "-m", "hyperagents", "evolve"]
    environment = os.environ | {"PYTHONPATH": str(SOURCE)}
    done = subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment, check=False)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        assert b"task runs" in terminal.read(65536)
    assert (done.returncode, repo.log("calls")) == (1, [])


def test_outside_a_repository_or_without_a_config_it_says_what_to_do(bare, tmp_path, monkeypatch):
    assert "hyperagents init" in bare.run("evolve", code=2).stderr
    monkeypatch.chdir(tmp_path)
    assert "git init" in bare.run("status", code=2).stderr
