"""Variants that add, delete and rename files."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.commands.hunks import hunks_of, with_only
from hyperagents.errors import InputError, Refused
from hyperagents.proposing.guard import Guard
from hyperagents.search.pooled.hunk_groups import HunkGroups
from hyperagents.spec.config import parse_config
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot
from tests.support.claude import asked
from tests.support.program import CLOCK, UNITS, USES_UNITS, proposing, with_program

FIX = {"app/clock.py": USES_UNITS, "app/units.py": UNITS, "app/old.py": None, "app/bin/run.sh": "#!/bin/sh\ntrue\n"}
SKILL = "---\nname: bake\ndescription: Bakes.\n---\nBake $ARGUMENTS.\nGive all the weights in grams, please.\n"


def variant(texts):
    return Variant({}).with_texts(texts)


def check(before, changes, targets=("app",)):
    baseline = variant(before)
    config = parse_config({"domains": {"d": {"harness": "h.py", "reporter": "r.py"}}})
    Guard(Snapshot(targets, baseline, Variant({})), {}, config).check(baseline.with_texts(changes), baseline)


@pytest.mark.parametrize("strategy", ["pooled", "generational"])
def test_a_fix_that_adds_and_deletes_files_is_promoted_accepted_and_reverted(bare, strategy):
    repo = with_program(bare)
    proposing(repo, FIX)
    run = repo.evolve("--generations", 1, "--strategy", strategy)
    assert run["verdict"] == "promoted"
    changed = "A\tapp/bin/run.sh\nM\tapp/clock.py\nD\tapp/old.py\nA\tapp/units.py\n"
    for branch in (run["promoted_branch"], f"hyperagents/{run['run_id']}/gen-1"):
        assert repo.git("diff", "--name-status", "HEAD", branch) == changed
    repo.run("archive", "--export", repo.root.parent / "fix.patch")
    repo.git("apply", "--check", str(repo.root.parent / "fix.patch"))

    repo.write("staged.txt", "mine")
    repo.git("add", "staged.txt")
    assert repo.json("accept")["commit"]
    assert repo.git("show", "--name-status", "--format=") == changed
    assert repo.git("status", "--porcelain") == "A  staged.txt\n"
    assert os.access(repo.root / "app/bin/run.sh", os.X_OK)
    compared = repo.json("compare", "HEAD", "HEAD~1", "--repeats", 1, "--yes")
    assert [cell["fitness"] for cell in compared["cells"]] == [1, 0]

    assert repo.json("revert", run["run_id"])["commit"]
    assert repo.git("diff", "HEAD~2", "HEAD") == ""
    assert not (repo.root / "app/bin").exists()


def test_accept_writes_over_no_file_that_has_appeared_since(bare):
    repo = with_program(bare)
    proposing(repo, FIX)
    repo.evolve("--generations", 1)
    repo.write(".git/info/exclude", "units.py\n")
    repo.write("app/units.py", "mine")
    assert "app/units.py has changed" in repo.run("accept", code=1).stderr
    assert (repo.read("app/units.py"), repo.read("app/clock.py")) == ("mine", CLOCK)


def test_a_file_that_git_would_ignore_cannot_be_added(bare):
    repo = with_program(bare)
    proposing(repo, {"app/notes.log": "x"})
    repo.evolve("--generations", 1)
    assert "git would ignore" in repo.json("archive")["variants"][1]["reason"]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"other/new.py": "x = 1\n"}, "not a plain path inside app"),
        ({"app/../new.py": "x = 1\n"}, "not a plain path inside app"),
        ({"app/.git/config": "x"}, "a hidden file"),
        ({"app/conftest.py": "x = 1\n"}, "a tool's settings"),
        ({"app/Main.py": "x = 1\n"}, "clashes with app/main.py"),
        ({"app/main.py/inner.py": "x = 1\n"}, "clashes with app/main.py"),
        ({"app/evals/answers.md": "x"}, "not a plain path inside app"),
        ({"app/new.py": "def broken(:\n"}, "app/new.py"),
        ({"app/main.py": "return 1\n"}, "outside function"),
        ({"app/run.sh": "if true; then\n"}, "does not parse"),
        ({"app/run.js": "function ( {\n"}, "does not parse"),
        ({"app/helper.md": "---\nname: helper\ntools: Bash\n---\nRun things.\n"}, "in the front matter"),
        ({"app/SKILL.md": None}, "defines an agent, a skill"),
        ({"app/SKILL.md": SKILL.replace("$ARGUMENTS", "it"), "app/main.py": "x = 2\n"}, "drops the placeholder"),
    ],
)
def test_the_guard_refuses(changes, why):
    with pytest.raises(Refused, match=why):
        check({"app/main.py": "x = 1\n", "app/SKILL.md": SKILL}, changes)


def test_braces_are_text_in_code_and_a_prompt_gains_a_placeholder_only_beside_new_code():
    before = {"app/main.py": "x = 1\n", "app/prompt.txt": "Say {a}.\n"}
    check(before, {"app/main.py": 'x = f"{m}m"\n', "app/sub/__init__.py": ""})
    check(before, {"app/main.py": "b = 1\n", "app/prompt.txt": "Say {a} and {b}.\n"})
    check(before, {"app/prompt.txt": None, "app/renamed.txt": before["app/prompt.txt"]})
    with pytest.raises(Refused, match="adds the placeholder"):
        check(before, {"app/prompt.txt": "Say {a} and {b}.\n"})
    with pytest.raises(Refused, match="only a target that is a folder"):
        check(before, {"app/new.py": "x = 1\n"}, targets=list(before))


def test_hunks_that_need_each_other_are_one_in_the_search_and_others_stay_apart():
    first = "def first():\n    return 1\n\n\ndef second():\n    return 2\n\n\ndef third():\n    return 3\n"
    baseline = variant({"app/a.py": first})
    groups = HunkGroups(baseline)
    helped = baseline.with_texts(
        {"app/a.py": "import helpers\n" + first.replace("1", "helpers.ONE"), "app/helpers.py": "ONE = 1\n"}
    )
    (helper,) = groups.absorb([], helped)
    apart = helped.with_texts({"app/a.py": helped.texts["app/a.py"].replace("3", "33")})
    (alone,) = groups.absorb([helper], apart) - {helper}
    assert groups.render([alone]).texts == {"app/a.py": first.replace("3", "33")}
    leaning = apart.with_texts({"app/a.py": apart.texts["app/a.py"].replace("return 2", "return helpers.ONE + 1")})
    (both,) = groups.absorb([helper, alone], leaning) - {alone}
    assert groups.by_id[both].replaces == (helper,)
    assert groups.by_id[both].rivals(groups.by_id[helper])
    assert len(HunkGroups(baseline, ties=False).absorb([], helped)) == 3


LINES = st.lists(st.sampled_from(["a = 1", "b = a", "", "def f():", "    pass", "Be kind."]), max_size=5).map("\n".join)
FOLDERS = st.dictionaries(st.sampled_from(["app/a.py", "app/b.py", "app/c.md", "app/d.md"]), LINES).map(variant)


@given(FOLDERS, st.lists(FOLDERS, max_size=4))
def test_any_line_of_proposals_is_given_back_byte_for_byte(baseline, children):
    groups = HunkGroups(baseline)
    mix = frozenset()
    for child in children:
        mix = groups.absorb(mix, child)
        assert groups.render(mix) == child
        hunks = hunks_of(baseline, child, [])
        assert with_only(baseline, hunks, range(len(hunks))) == child


def test_text_that_is_moved_to_a_reference_is_accepted_whole_or_not_at_all():
    before = variant({"s/SKILL.md": SKILL, "s/other.md": "One.\n"})
    moved = "Give all the weights in grams, please.\n"
    after = before.with_texts(
        {
            "s/SKILL.md": SKILL.replace(moved, "See references/units.md.\n"),
            "s/references/units.md": moved,
            "s/other.md": "Two.\n",
        }
    )
    hunks = hunks_of(before, after, [])
    assert [(hunk.path, hunk.file, hunk.group) for hunk in hunks] == [
        ("s/SKILL.md", None, 0),
        ("s/other.md", None, 1),
        ("s/references/units.md", "added", 0),
    ]
    assert with_only(before, hunks, [0, 2]) == after.with_texts({"s/other.md": "One.\n"})
    with pytest.raises(InputError, match="need each other"):
        with_only(before, hunks, [0, 1])


def test_a_large_folder_is_read_as_needed_and_a_model_can_add_and_rename(bare, keyed):
    repo = with_program(bare)
    for number in range(30):
        repo.write(f"app/table{number}.py", f"def table{number}():\n    return '{'filler ' * 6000}'\n")
    repo.commit()
    changes = [
        {"path": "app/clock.py", "old": "[...]", "new": USES_UNITS},
        {"path": "app/units.py", "old": "", "new": UNITS},
    ]
    moves = [{"path": "app/old.py", "to": "app/older.py"}]
    keyed.answers(
        json.dumps({"read": ["app/clock.py"]}), json.dumps({"summary": "fix", "edits": changes, "moves": moves})
    )
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    listing, reading = map(asked, keyed.requests)
    assert "app/table7.py" in listing and CLOCK in reading and "filler" not in listing + reading
    assert "rename to app/older.py" in repo.json("diff")["patch"]
