import re

import pytest

from hyperagents.authoring.drafting_model import DraftingModel
from hyperagents.engine.choices import reviewers_of
from hyperagents.errors import InputError
from hyperagents.spec.config import DomainConfig, parse_config
from tests.support.claude import agent_file

SCRIPTS = {"harness": "d/h.sh", "reporter": "d/r.sh"}


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ({}, "domains: is required"),
        (
            {"domains": {"d": SCRIPTS | {"tasks": dict.fromkeys(["train", "test", "final"], "t")}}},
            "unclear which split",
        ),
        ([], "expected an object"),
        ({"domains": {}, "taget": "x"}, 'Did you mean "target"?'),
        (
            {"domains": {"d": SCRIPTS | {"scorekey": "x"}}},
            'domains.d: unknown key "scorekey". Did you mean "score_key"?',
        ),
        ({"domains": {"d": {"harness": "h"}}}, "needs both"),
        ({"domains": {"d": SCRIPTS | {"max_workers": True}}}, "domains.d.max_workers"),
        ({"domains": {"d": SCRIPTS | {"splits": ["a", "a"]}}}, "twice"),
        ({"domains": {"a b": SCRIPTS}}, "cannot name a domain"),
        ({"domains": {}, "bar": {"alpha": 5}}, "bar.alpha"),
        ({"domains": {}, "bar": {"check": "make 'check"}}, "bar.check"),
        ({"domains": {}, "proposer": {"model": "m", "command": "c"}}, "not both"),
        ({"domains": {}, "version": 2}, "version"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cause(config, why):
    with pytest.raises(InputError, match=rf"^\.hyperagents/config\.json: .*{re.escape(why)}"):
        parse_config(config)


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({}, 10),
        ({"staged_eval_fraction": 0.1}, 3),
        ({"staged_eval_fraction": 0.1, "staged_eval_samples": 7}, 7),
        ({"staged_eval_samples": 500}, 30),
    ],
)
def test_the_staged_sample(fields, size):
    assert DomainConfig(**SCRIPTS, **fields).staged_size(30) == size


def test_tasks_lie_beside_the_script_in_an_argument_list():
    domain = DomainConfig(harness=[".venv/bin/python", "-u", "evals/run.py"], reporter="r.sh")
    assert domain.task_files == {None: "evals/tasks.json"}


@pytest.mark.parametrize(
    "order", [["train", "dev", "test"], ["learn", "select", "sealed"], ["dev", "Holdout"], ["z", "a", "m"]]
)
def test_the_order_of_a_map_of_splits_matters_only_among_unknown_names(order):
    given = order if order[0] == "z" else reversed(order)
    domain = {"builtin": "prompt", "tasks": {name: f"{name}.json" for name in given}}
    assert parse_config({"domains": {"d": domain}}).domains["d"].split_names == order


def test_one_server_can_serve_every_role(bare, keyed):
    bare.write("p.md", "Be kind.")
    bare.write("t.json", [{"input": "Hi", "assertions": ["It is kind"]}])
    bare.run("init", "--target", "p.md", "--tasks", "t.json")
    bare.configure(model={"model": "llama", "api": "openai", "base_url": "http://localhost:1/v1"})
    billed = bare.json("evolve", "--dry-run")["billed"]
    assert billed == dict.fromkeys(("tasks", "the proposer", "the judge"), "your account at localhost")
    bare.configure(reviewers=[{"name": "a", "perspective": "b"}])
    assert '"reviewers" belongs in a file' in bare.run("evolve", "--dry-run", code=2).stderr


def test_no_key_or_prompt_strays_to_another_server_than_its_own(finder, keyed, monkeypatch):
    repo = finder([{"input": "Look.", "expected": "There"}], agent_file(model="haiku"))
    for name in ("OURS", "OTHER"):
        monkeypatch.setenv(name, "made-up-key")
    shared = {"model": "sonnet", "base_url": "http://localhost:1", "api_key_env": "OURS"}
    repo.configure(model=shared, judge={"api_key_env": "OTHER"})
    billed = repo.json("evolve", "--dry-run")["billed"]
    assert billed.pop("the judge") == "the key in OTHER"
    assert billed == dict.fromkeys(("finder", "the proposer"), "your account at localhost")
    assert DraftingModel(parse_config(repo.config), "qwen").terms.startswith(
        "qwen, billed to your account at localhost"
    )


def test_a_reviewer_keeps_its_own_server_and_key(repo):
    own = {"name": "own", "perspective": "Any", "base_url": "http://localhost:2", "api_key_env": "OWN"}
    repo.write("team.json", {"reviewers": [own, {"name": "usual", "perspective": "Any"}]})
    judge = {"model": "qwen", "base_url": "http://localhost:1", "api_key_env": "OURS"}
    repo.configure(judge=judge, bar={"review": "team.json"})
    team = reviewers_of(repo.root, parse_config(repo.config))
    assert [(each.model, each.base_url, each.api_key_env) for each in team] == [
        ("qwen", "http://localhost:2", "OWN"),
        ("qwen", "http://localhost:1", "OURS"),
    ]
