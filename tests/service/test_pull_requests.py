"""`accept --pr` and the GitHub Action, against a bare repository and a stand-in for `gh`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.repository import SOURCE, Repository
from tests.support.service import serving

URL = "https://github.example/team/project/pull/7"
HOSTILE = "<img src=x> @octocat fixes #1 [link](https://evil.example) `code` | \x1b[2J"


@pytest.fixture
def remote(repo, tmp_path):
    bare = Repository(tmp_path / "remote.git")
    repo.git("init", "--bare", "-b", "main", str(bare.root))
    repo.git("remote", "add", "origin", str(bare.root))
    repo.git("push", "-u", "origin", "main")
    return bare


def with_gh(tmp_path, monkeypatch, ending=f"print({URL!r})"):
    """Returns the file in which it keeps its arguments and the body."""
    (tmp_path / "bin").mkdir(exist_ok=True)
    script = f"#!{sys.executable}\nimport json, sys\nbody = open(sys.argv[-1].partition('=')[2]).read()\n"
    script += f"json.dump([sys.argv[1:], body], open({str(tmp_path / 'asked')!r}, 'w'))\n{ending}\n"
    (tmp_path / "bin/gh").write_text(script)
    (tmp_path / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return tmp_path / "asked"


def test_it_pushes_one_commit_and_opens_a_pull_request_in_which_text_stays_text(repo, remote, tmp_path, monkeypatch):
    asked = with_gh(tmp_path, monkeypatch)
    repo.configure(locked=[HOSTILE])  # it is quoted in a warning
    repo.commit()
    run = repo.evolve("--generations", 1)
    assert "Push your branch first" in repo.run("accept", "--pr", code=1).stderr
    repo.git("push")
    assert URL in repo.run("accept", "--pr").stdout
    branch = run["promoted_branch"]
    assert remote.git("log", "--format=%s", f"main..{branch}") == "Improve prompt.md\n"
    assert repo.git("status", "--porcelain") == "" and "Handle" not in repo.read("prompt.md")
    arguments, body = json.loads(asked.read_text())
    assert arguments[:5] == ["pr", "create", f"--head={branch}", "--base=main", "--title=Improve prompt.md"]
    assert "20 sealed tasks" in body and "95% interval" in body and "octocat" in body and "question" not in body
    assert not any(text in body for text in (" <img", "@octocat", "#1", " [link]", "://", " `code", "\x1b"))

    with_gh(tmp_path, monkeypatch, f"sys.exit('a pull request already exists: {URL}')")
    assert repo.json("accept", "--pr")["url"] == URL


def test_without_a_working_gh_it_prints_what_to_paste(repo, remote, tmp_path, monkeypatch):
    repo.evolve("--generations", 1)
    with_gh(tmp_path, monkeypatch, "sys.exit('not logged in')")
    said = repo.run("accept", "--pr").stdout
    assert "not logged in" in said and "Improve prompt.md" in said and "| support |" in said
    monkeypatch.setattr(shutil, "which", lambda name, **_: None)
    assert repo.json("accept", "--pr")["problem"] == "GitHub's `gh` is not installed"


def test_it_never_publishes_what_was_not_committed(repo, remote):
    repo.write("prompt.md", "A private draft.\n")
    repo.evolve("--generations", 1)
    assert "were not committed" in repo.run("accept", "--pr", code=1).stderr
    assert remote.git("branch").split() == ["*", "main"]


def test_the_page_opens_one(repo, remote, page, tmp_path, monkeypatch):
    with_gh(tmp_path, monkeypatch)
    run = repo.evolve("--generations", 1)["run_id"]
    with serving(repo) as client:
        page.goto(client.link)
        page.goto(f"{client.base_url}/runs/{run}/review")
        page.press_on("button", "Open a pull request")
        page.shows(f"It has a pull request: {URL}")


def test_the_actions_step_compares_what_changed_in_a_shallow_clone_and_writes_a_summary(repo, remote, tmp_path):
    for name in ("prompt.md", "same.md"):
        repo.write(name, "Handle refunds.\nHandle shipping.\n")
    repo.add_domain("support", target="prompt.md")
    repo.add_domain("same", 9, target="same.md")
    repo.configure(target=None)
    repo.commit()
    base = repo.git("rev-parse", "HEAD").strip()
    repo.write("prompt.md", "Handle refunds.\n")
    repo.commit()
    repo.git("push")
    repo.git("clone", "--depth=1", f"file://{remote.root}", str(tmp_path / "clone"))
    (tmp_path / "hyperagents").symlink_to(Path(sys.executable).parents[1])
    summary = tmp_path / "summary.md"
    variables = {"BASE": base, "MAX_COST": "1", "FAIL_ON_REGRESSION": "true"}
    variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
    step = yaml.safe_load((SOURCE / "action.yml").read_text())["runs"]["steps"][-1]
    assert step["env"].keys() <= variables.keys()
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(command, cwd=tmp_path / "clone", env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "**Regression in prompt.md" in summary.read_text()
    assert "same.md was not measured: the versions are the same" in summary.read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="it needs actionlint on PATH")
def test_actionlint_passes_the_action_and_the_example_that_uses_it(bare):
    bare.write("action/action.yml", (SOURCE / "action.yml").read_text())
    example = (SOURCE / "docs/examples/compare.yml").read_text().replace("OWNER/hyperagents@COMMIT", "./action")
    for text, code in ((example, 0), (example.replace("max-cost", "no-such-input"), 1)):
        bare.write(".github/workflows/compare.yml", text)
        done = subprocess.run(["actionlint"], cwd=bare.root, capture_output=True, text=True)
        assert done.returncode == code, done.stdout
