"""Inputs that would never end, and repositories that are in use while a run goes on."""

import json
import signal

import openpyxl
import pytest

from hyperagents.errors import InputError, Unscored
from hyperagents.formats.definitions import Definition
from hyperagents.formats.front_matter import strict_fields
from hyperagents.formats.strings import meaning
from hyperagents.formats.tasks import read_tasks
from hyperagents.formats.yaml_text import parse_yaml
from hyperagents.judging.promptfoo_checks import _fits
from hyperagents.util import limits
from tests.support.hosted import use_prompt_domain
from tests.support.repository import wait_until

SLOW = r"^(a|aa|a?a)+$"
ALMOST = "a" * 200 + "!"
BOMB = "l0: &l0 [a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)


def with_pattern(repo, server, task, **keys):
    use_prompt_domain(repo, server)
    repo.configure(domains={"p": repo.config["domains"]["p"] | keys})
    repo.write("tasks.json", [{"question_id": n, "input": f"question {n}", "expected": "a"} | task for n in range(3)])
    server.answer = lambda request: ALMOST


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ({"expected": SLOW}, {"scoring": "regex"}),
        ({}, {"extract": SLOW}),
        ({"assertions": [{"type": "regex", "value": SLOW}]}, {}),
    ],
)
def test_a_pattern_that_would_never_finish_is_named(repo, server, impatient, task, keys):
    with_pattern(repo, server, task, **keys)
    assert f"the pattern {SLOW} took over" in repo.run("evaluate", "--yes", code=3).stderr


def test_a_schemas_pattern_has_the_limit_too(impatient):
    with pytest.raises(Unscored, match="took over"):
        _fits(ALMOST, {"type": "is-json", "value": {"pattern": SLOW}})


def test_ctrl_c_stops_a_run_that_is_matching_one(repo, server):
    with_pattern(repo, server, {"expected": SLOW}, scoring="regex")
    child = repo.spawn("evaluate", "--yes")
    wait_until(lambda: server.requests)
    child.send_signal(signal.SIGINT)
    child.communicate()
    assert child.returncode == 130


def test_yaml_whose_aliases_explode_or_loop_is_refused_by_every_reader():
    for read in (lambda: parse_yaml(BOMB, "tasks.yaml"), lambda: meaning("prompts.yaml", BOMB.encode())):
        with pytest.raises(InputError, match="aliases expand to over the limit"):
            read()
    nested = "tools:\n" + "".join(f"  {line}\n" for line in BOMB.splitlines())
    assert strict_fields(f"---\n{nested}---\n") is None
    assert Definition("a.md", f"---\n{nested}---\n").fields["tools"].parsed is None
    with pytest.raises(InputError, match="an alias refers to the value that it is in"):
        parse_yaml("- &a {input: hi, more: *a}", "tasks.yaml")
    assert parse_yaml("- &a {input: hi}\n- *a", "tasks.yaml") == [{"input": "hi"}] * 2


def test_a_far_off_cell_is_passed_over_and_a_huge_merge_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["input", "expected", "note"], ["one", "1"], [], ["two", "2", "x"]):
        book.active.append(row)
    book.save(tmp_path / "clean.xlsx")
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "far.xlsx")
    assert read_tasks(tmp_path / "far.xlsx", "t") == read_tasks(tmp_path / "clean.xlsx", "t")
    book.active.merged_cells.add("E1:Z1000000")
    book.save(tmp_path / "merged.xlsx")
    with pytest.raises(InputError, match="merges over the limit"):
        read_tasks(tmp_path / "merged.xlsx", "t")


def test_a_run_whose_folder_is_cleaned_away_stops_and_says_so(repo):
    repo.set_proposer("import subprocess; subprocess.run(['git', 'clean', '-xdfq']); text += 'More.'")
    repo.commit()
    assert "was deleted while the run went on" in repo.run("evolve", "--workers", 1, code=1).stderr
    assert repo.git("status", "--porcelain") == ""


def test_pruning_does_not_take_an_uncommitted_baseline(repo):
    repo.set_proposer(
        "import subprocess; subprocess.run(['git', 'gc', '-q', '--prune=now']); text += 'Handle refunds.'"
    )
    repo.write("prompt.md", "Not committed.\n")
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    repo.run("gc")
    assert repo.git("for-each-ref", "refs/hyperagents") == ""


def test_git_settings_and_an_identity_in_the_environment_are_used(repo, monkeypatch):
    variables = {
        "CONFIG_COUNT": "1",
        "CONFIG_KEY_0": "user.email",
        "CONFIG_VALUE_0": "ci@example.com",
        "AUTHOR_NAME": "CI",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"GIT_{name}", value)
    repo.evolve("--generations", 1)
    repo.run("accept")
    assert repo.git("log", "-1", "--format=%an %ae %ce") == "CI ci@example.com ci@example.com\n"


def test_a_filtered_target_is_shown_as_text_and_the_report_has_no_escape_sequence(repo):
    for key, command in (("clean", "base64"), ("smudge", "base64 -d")):
        repo.git("config", f"filter.hide.{key}", command)
    repo.write(".gitattributes", "prompt.md filter=hide\n")
    repo.set_proposer("text += 'Handle refunds. \\x1b[2J'")
    repo.git("add", "--renormalize", ".")
    repo.commit()
    repo.evolve("--generations", 1)
    assert "+Handle refunds." in repo.json("diff")["patch"]
    assert "+Handle refunds. \\x1b[2J" in repo.json("report")["markdown"]


def test_a_damaged_run_stops_neither_gc_nor_the_list_and_a_killed_accept_is_finished(repo):
    first, second = (repo.evolve("--generations", 1)["run_id"] for _ in range(2))
    repo.write(f"runs/{first}/journal.jsonl", repo.read(f"runs/{first}/journal.jsonl").replace('"run_started"', "{"))
    assert any(second in name for name in repo.json("gc")["removed"])
    assert [run["status"] for run in repo.json("status", "--all")["runs"]] == ["failed", "finished"]
    repo.write("prompt.md", repo.git("show", f"hyperagents/promoted/{second}:prompt.md"))
    assert repo.json("accept")["commit"] == repo.git("rev-parse", "HEAD").strip()
    assert repo.git("status", "--porcelain") == ""


def test_the_list_of_runs_agrees_with_each_runs_status_however_its_summary_is_kept(repo):
    runs = [repo.evolve("--generations", 1, "--seed", seed)["run_id"] for seed in range(3)]
    repo.run("reject", runs[0])
    (repo.root / "runs" / runs[1] / "summary.json").write_text(json.dumps({"stamp": "torn"})[:-3])
    for change in ("prompt.md", "support/report.py"):
        repo.write(change, repo.read(change) + "# more\n")
        assert repo.json("status", "--all")["runs"] == [repo.json("status", run) for run in runs]
    assert len(repo.json("status")["stale"]) == 2
