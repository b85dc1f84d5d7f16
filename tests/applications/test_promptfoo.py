"""promptfoo's configs mean here what they mean there."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import yaml

from hyperagents.builtin.prompt import PromptKind
from hyperagents.engine.choices import resolve_config
from hyperagents.spec.variant import digest_of
from hyperagents.store.project import ProjectStore
from hyperagents.system.git import Repo
from tests.support.server import completion

SUITE = Path(__file__).with_name("promptfoo_suite")


@pytest.fixture
def echoing(bare, providers):
    providers.answer = lambda request: completion(request["messages"][-1]["content"])
    return bare


def scores(repo):
    """In the order of the config's tests."""
    repo.commit()
    repo.run("init", "--model", "gpt-4o-mini")
    run = repo.json("evaluate", "--split", "all", "--yes")
    outcomes = [
        each for event in repo.events(run["run_id"], "finished") for each in event["result"]["outcomes"].items()
    ]
    tasks = PromptKind().read_tasks(
        resolve_config(ProjectStore(Repo(repo.root)), [], [], None, None).domains["tasks"], repo.root
    )
    return [dict(outcomes)[digest_of(task)[:16]]["score"] for task in tasks[None][1]]


def test_each_assertion_gets_the_score_that_promptfoo_gives(echoing):
    shutil.copytree(SUITE, echoing.root, dirs_exist_ok=True)
    written = yaml.safe_load(echoing.read("promptfooconfig.yaml"))["tests"][:-1]
    rows = csv.DictReader(echoing.read("more.csv").splitlines())
    theirs = [float(test["description"]) for test in written] + [float(row["__description"]) for row in rows]
    assert scores(echoing) == pytest.approx(theirs)


def configure(repo, tests, **keys):
    repo.write(
        "promptfooconfig.yaml", json.dumps({"prompts": ["Say {{a}}"], "providers": ["echo"], "tests": tests} | keys)
    )


def test_a_test_with_a_threshold_passes_or_fails(echoing):
    checks = [{"type": "contains", "value": "x"}, {"type": "contains", "value": "z"}]
    configure(echoing, [{"vars": {"a": a}, "assert": checks, "threshold": t} for a, t in (("x", 0.5), ("xx", 0.6))])
    assert scores(echoing) == [1, 0]


def test_a_variable_with_no_value_is_empty(echoing):
    configure(echoing, [{"vars": {"a": None}, "assert": [{"type": "equals", "value": "Say "}]}])
    assert scores(echoing) == [1]


def test_what_cannot_be_honoured_is_named_and_a_test_with_nothing_left_is_left_out(echoing):
    similar = {"type": "similar", "value": "x"}
    tests = [
        {
            "vars": {"a": "x"},
            "assert": [similar, {"type": "contains", "value": "x"}],
            "options": {"storeOutputAs": "b"},
        },
        {"vars": {"a": "y"}, "assert": [similar]},
    ]
    configure(echoing, tests, scenarios=["file://more.yaml"], providers=["ollama:chat:llama3", "echo"])
    assert scores(echoing) == [1]
    inspected = echoing.json("inspect", "promptfooconfig.yaml")["warnings"]
    for named in (
        '"similar"',
        '"storeOutputAs"',
        '"scenarios"',
        "first of its 2 providers",
        "ollama",
        "no assertion can be checked in 1 test",
    ):
        assert named in " ".join(inspected)
    assert set(inspected) <= set(echoing.json("evolve", "--dry-run")["warnings"])


def test_one_of_several_prompts_in_a_file_is_the_target(echoing, providers):
    echoing.write("prompts.txt", "First {{a}}\n---\nSecond {{a}}\n")
    configure(
        echoing, [{"vars": {"a": "x"}, "assert": [{"type": "equals", "value": "First x"}]}], prompts=["prompts.txt"]
    )
    assert scores(echoing) == [1]
    assert "prompts.txt::0" in echoing.run("domain", "check", "--target", "prompts.txt", code=2).output


def test_a_table_of_tests_may_be_saved_by_a_spreadsheet(bare):
    bare.write("t.csv", "Our tests;\r\n;\r\na;__Expected\r\nx, y;contains: y\r\n  \r\n")
    configure(bare, "file://t.csv", prompts=["Say {{a}}{{b}}"])
    inspected = bare.json("inspect", "promptfooconfig.yaml")
    assert [(task["input"], task["assertions"]) for task in inspected["items"]] == [
        ("Say x, y", [{"type": "contains", "value": "y"}])
    ]
    assert "{{b}}, which has no value" in inspected["warnings"][0]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("t.tsv", "question\t__expected\nWhy?\tSo\n"),
        ("t.jsonl", '{"vars": {"question": "Why?", "__expected": "So"}}\n'),
    ],
)
def test_tests_may_be_in_any_file_of_tasks(bare, file, text):
    bare.write(file, text)
    configure(bare, f"file://{file}", prompts=["Say {{question}}"])
    (task,) = bare.json("inspect", "promptfooconfig.yaml")["items"]
    assert (task["input"], task["assertions"]) == ("Say Why?", [{"type": "equals", "value": "So"}])
