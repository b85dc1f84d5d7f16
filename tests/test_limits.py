import os

import pytest

from hyperagents.util import limits
from tests.support.repository import make_tasks


@pytest.mark.parametrize("name", ["prompt.md", "support/tasks.json", ".hyperagents/config.json"])
def test_a_huge_file_or_a_pipe_is_refused_unread(repo, name):
    os.truncate(repo.root / name, 100 * 1024 * limits.MB)
    assert f"{name}: it has 102400 MB, and the limit is" in repo.run("evolve", code=2).stderr
    (repo.root / name).unlink()
    os.mkfifo(repo.root / name)
    assert f"{name}: not a plain file" in repo.run("evolve", code=2).stderr


def test_too_much_text_and_too_many_tasks_are_refused(repo):
    repo.write("big.md", "x" * (limits.TARGET_CHARS + 1))
    assert "the limit for a target is 1,000,000" in repo.run("evolve", "--target", "big.md", code=2).stderr
    repo.write("support/tasks.json", make_tasks(1) * (limits.TASKS + 1))
    assert "it has 100,001 tasks" in repo.run("evolve", code=2).stderr


@pytest.mark.parametrize(
    ("scripts", "why"),
    [
        ({"before": f'answer = lambda t: "x" * {limits.FIELD_CHARS + 1}'}, "a field has over"),
        ({"after": 'open(out + "/report.json", "w").truncate(10**10); sys.exit()'}, "report.json: it has"),
    ],
)
def test_too_much_output_from_a_script_is_named(repo, scripts, why):
    repo.add_domain("support", 1, **scripts)
    assert why in repo.run("domain", "check", code=2).stdout
