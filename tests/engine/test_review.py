import pytest

from hyperagents.commands.hunks import has_change
from hyperagents.spec.variant import Variant
from tests.support.hosted import use_prompt_domain


@pytest.fixture
def promoted(repo):
    return repo.evolve("--parent-selection", "best", "--generations", 2)


def test_diff_shows_the_change_the_scores_and_the_tasks(repo, promoted):
    shown = repo.run("diff").stdout
    for expected in ("+Handle invoices.", "20 sealed tasks", "support", "tasks fixed", "0 tasks broken", "Size: 25 to"):
        assert expected in shown
    compared = repo.json("diff", promoted["run_id"])
    assert len(compared["fixed"]) == round(20 * promoted["gain"]["mean"])
    assert repo.json("diff", "--gen", 1)["best"]["split"] == "select"
    assert "no generation 9" in repo.run("diff", "--gen", 9, code=2).stderr


def test_the_archive_lists_draws_and_exports(repo, promoted):
    assert [(v["generation"], v["parent"]) for v in repo.json("archive")["variants"]] == [(0, None), (1, 0), (2, 1)]
    assert [v["generation"] for v in repo.json("archive", "--best")["variants"]] == [2]
    assert "    └── gen 2*" in repo.run("archive", "--tree").stdout
    repo.run("archive", "--export", "../best.patch")
    repo.git("apply", "../best.patch")
    assert repo.read("prompt.md") == repo.git("show", f"{promoted['promoted_branch']}:prompt.md")


def test_accept_commits_the_target_alone(repo, promoted):
    repo.write("other.txt", "staged")
    repo.git("add", "other.txt")
    accepted = repo.json("accept")
    assert repo.git("rev-parse", "HEAD").strip() == accepted["commit"]
    assert repo.git("diff", "HEAD", promoted["promoted_branch"]) == ""
    assert repo.git("status", "--porcelain") == "A  other.txt\n"
    assert repo.json("status")["decision"] == "accepted"
    assert "already has the promoted text" in repo.run("accept", code=1).stderr


@pytest.mark.parametrize("committed", [False, True])
def test_accept_refuses_if_the_target_has_moved(repo, promoted, committed):
    repo.write("prompt.md", "My later edit.\n")
    if committed:
        repo.commit()
    head = repo.git("rev-parse", "HEAD")
    assert "prompt.md has changed" in repo.run("accept", code=1).stderr
    assert (repo.read("prompt.md"), repo.git("rev-parse", "HEAD")) == ("My later edit.\n", head)


def test_merging_and_reverting_with_git_can_be_recorded_afterwards(repo, promoted):
    repo.git("merge", promoted["promoted_branch"])
    assert repo.json("accept")["commit"] == promoted["best"]["commit"] == repo.git("rev-parse", "HEAD").strip()
    repo.git("revert", "--no-edit", "HEAD")
    assert repo.json("reject")["decision"] == "rejected"


def test_a_merged_branch_is_reverted_before_it_is_rejected(repo, promoted):
    before = repo.read("prompt.md")
    repo.git("merge", promoted["promoted_branch"])
    assert "hyperagents revert" in repo.run("reject", code=1).stderr
    assert repo.json("revert")["commit"] and repo.read("prompt.md") == before
    repo.write("prompt.md", "A later edit.\n")
    assert "has changed" in repo.run("accept", code=1).stderr


def test_a_change_is_still_found_after_later_edits(repo, promoted):
    repo.git("merge", promoted["promoted_branch"])
    repo.write("prompt.md", text := f"A later edit.\n{repo.read('prompt.md')}")
    assert "already has this change" in repo.run("accept").stdout and repo.read("prompt.md") == text
    assert "Take it out first" in repo.run("reject", code=1).stderr


@pytest.mark.parametrize(
    ("now", "is_taken"),
    [
        ("One.\n\nThree.\nFour.\nFive.\n", True),
        ("One.\n\nTwo, reworded.\n\nThree.\nFour.\n", False),
        ("One.\n\nTwo.\n\nThree.\nFour.\nFive.\n", False),
        ("Something else.\n", False),
    ],
)
def test_a_deletion_is_taken_only_if_nothing_stands_in_its_place(now, is_taken):
    texts = now, "One.\n\nTwo.\n\nThree.\nFour.\n", "One.\n\nThree.\nFour.\n"
    assert has_change(*(Variant({"prompt.md": text.encode()}) for text in texts)) == is_taken


def test_a_stale_promotion_says_so_wherever_it_is_shown(repo, promoted):
    assert repo.json("status")["stale"] == []
    repo.write("support/report.py", repo.read("support/report.py") + "# changed\n")
    for command, code in (("status", 0), ("diff", 0), ("accept", 1)):
        assert "Stale: support/report.py has changed since the run." in repo.run(command, code=code).output
    assert repo.json("accept", "--yes")["commit"]


def test_reviewing_without_the_key_makes_nothing_stale(repo, keyed, monkeypatch):
    use_prompt_domain(repo, keyed).configure(domains={"p": {"builtin": "prompt", "tasks": "tasks.json"}})
    repo.evolve("--generations", 1, "--strategy", "generational")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    repo.configure(max_chars=9000)
    assert repo.json("accept")["stale"] == []


def test_accept_keeps_uncommitted_work_beside_a_string_target(repo):
    repo.write("app.py", 'SYSTEM = "Be kind."\n')
    repo.commit()
    repo.set_proposer('text = text.replace("kind.", "kind. Handle refunds.")')
    repo.evolve("--target", "app.py::SYSTEM", "--generations", 1)
    repo.write("app.py", 'import mine\nSYSTEM = "Be kind."\n')
    assert repo.json("accept")["commit"] is None
    assert repo.read("app.py") == 'import mine\nSYSTEM = "Be kind. Handle refunds."\n'


def test_accept_needs_a_promotion(repo):
    assert "no runs yet" in repo.run("accept", code=2).stderr
    repo.evolve("--generations", 0)
    assert "promoted nothing" in repo.run("accept", code=2).stderr


def test_a_rejection_reaches_the_next_proposer_and_is_not_proposed_again(repo):
    repo.evolve("--generations", 1)
    repo.run("reject", "--note", "Too curt.")
    result = repo.evolve("--generations", 1)
    assert repo.log("feedback")[-1]["notes"] == ['Rejected (add "Handle shipping."): Too curt.']
    assert "already tried" in result["reasons"][-1]


def test_evaluate_scores_a_revision_and_a_look_at_sealed_tasks_counts(repo):
    repo.git("checkout", "-qb", "idea")
    repo.write("prompt.md", "Handle refunds.\nHandle shipping.\nHandle invoices.\n")
    repo.commit()
    repo.git("checkout", "-q", "main")
    assert (repo.json("evaluate")["fitness"], repo.json("evaluate", "idea", "--split", "val")["fitness"]) == (0, 1)
    assert "not a git revision" in repo.run("evaluate", "nowhere", code=2).stderr
    assert repo.json("evaluate", "idea", "--split", "all")["tasks"] == 90
    assert repo.evolve("--generations", 1)["level"] == 0.025


def test_gc_removes_only_what_is_no_longer_needed(repo, promoted):
    mine = f"hyperagents/{promoted['run_id']}/gen-1"
    repo.git("branch", "-f", mine, "main")
    repo.write("runs/20200101-000000/events.log", "another tool's")
    before = repo.branches()
    assert len(repo.json("gc", "--dry-run")["removed"]) == 2 and repo.branches() == before
    repo.run("gc")
    assert repo.branches() == [mine, promoted["promoted_branch"]]
    assert "+Handle" in repo.run("diff").stdout
    repo.run("reject")
    repo.run("gc")
    assert (repo.branches(), repo.read("runs/20200101-000000/events.log")) == ([mine], "another tool's")
    repo.write("prompt.md", "Something else.\n")
    refused = repo.run("accept", code=1).stderr
    assert "evolve` again." in refused and promoted["promoted_branch"] not in refused + repo.run("status").stdout
    assert promoted["promoted_branch"] not in repo.run("report", "--markdown").stdout


def test_users_text_stays_text(repo):
    repo.set_proposer('text += "Handle refunds. [red]x[/red] [/nothing] \\x1b[2J $(touch pwned)\\n"')
    shown = repo.run("evolve", "--generations", 1).output
    for command in (["diff"], ["archive"], ["archive", "--tree"]):
        shown += repo.run(*command).stdout
    assert shown.count("[red]x[/red] [/nothing]") >= 4 and "\x1b" not in shown
    assert not (repo.root / "pwned").exists()
