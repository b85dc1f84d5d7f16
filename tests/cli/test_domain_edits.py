"""`domain edit` and `domain remove`."""

import pytest

from tests.support.repository import make_tasks


def test_an_edit_changes_only_what_it_names(repo):
    before = repo.config
    repo.write("other.json", make_tasks(9))
    assert repo.json("domain", "edit", "support", "--tasks", "other.json", "--set", "eval_timeout=5")["changed"] == [
        "tasks",
        "eval_timeout",
    ]
    assert repo.config["domains"]["support"] == before["domains"]["support"] | {
        "tasks": "other.json",
        "eval_timeout": 5,
    }
    repo.run("domain", "edit", "support", "--unset", "tasks", "--unset", "eval_timeout")
    assert repo.config == before


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--set", "eval_timout=5"], 'Did you mean "eval_timeout"'),
        (["--tasks", "prompt.md"], "prompt.md"),
        (["--target", "absent.md"], "does not exist"),
        (["--unset", "harness"], 'needs both "harness"'),
        ([], "name something to change"),
    ],
)
def test_a_bad_edit_writes_nothing(repo, flags, why):
    before = repo.read(".hyperagents/config.json")
    assert why in repo.run("domain", "edit", "support", *flags, code=2).stderr
    assert repo.read(".hyperagents/config.json") == before


def test_a_broken_domain_hides_no_other_and_can_be_mended_or_removed(repo):
    repo.add_domain("typo", 9, eval_timout=5)
    repo.add_domain("gone", 9)
    (repo.root / "gone/tasks.json").unlink()
    listed = repo.run("domain", "list", code=2)
    assert "support" in listed.stdout and "eval_timout" in listed.stderr and "gone/tasks.json" in listed.stderr
    repo.run("domain", "edit", "typo", "--unset", "eval_timout")
    repo.run("domain", "remove", "gone")
    assert [each["name"] for each in repo.json("domain", "list")["domains"]] == ["support", "typo"]


def test_only_a_change_to_its_own_domain_stops_a_run_from_resuming(repo, tmp_path):
    repo.add_domain("support", before=f"if not os.path.exists({str(tmp_path / 'go')!r}): sys.exit(1)")
    repo.add_domain("other", 9)
    repo.run("evolve", "--domain", "support", "--generations", 1, "--workers", 1, code=3)
    (tmp_path / "go").touch()
    assert "can be resumed only if" in repo.run("domain", "edit", "support", "--set", "eval_timeout=5").stdout
    repo.run("evolve", "--resume", code=3)
    repo.run("domain", "edit", "support", "--unset", "eval_timeout")
    assert "resumed" not in repo.run("domain", "remove", "other").stdout
    assert repo.json("evolve", "--resume")["verdict"] == "promoted"
