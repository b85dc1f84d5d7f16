"""Every role on SmolLM3-3B, for `make test-live`. The first run downloads it."""

import json

import pytest

from hyperagents.models.embedded.checkpoint import ModelCheckpoint
from hyperagents.models.local import SMOLLM3, LocalModel
from tests.support.claude import agent_file

pytestmark = pytest.mark.live
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Peru": "Lima"}


@pytest.fixture
def capitals(bare):
    tasks = [
        {"question_id": country, "input": f"What is the capital of {country}?", "expected": capital}
        for country, capital in CAPITALS.items()
    ]
    bare.write("prompt.md", "You answer questions about capital cities.\n")
    bare.write("tasks.json", tasks)
    domain = {"builtin": "prompt", "tasks": "tasks.json", "max_tokens": 12}
    bare.configure(target="prompt.md", model=SMOLLM3, domains={"capitals": domain})
    bare.commit()
    return bare


def test_the_model_writes_an_edit_that_helps(capitals):
    result = capitals.evolve("--generations", 2)
    assert capitals.events(result["run_id"], "proposed")[0]["operator"] == "reflect"
    assert result["verdict"] == "provisional" and result["best"]["fitness"] > result["baseline"]["fitness"]


def test_a_gguf_file_of_the_users_is_served(capitals):
    LocalModel(SMOLLM3).complete({"max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]}, 120)
    (capitals.root / "mine.gguf").symlink_to(ModelCheckpoint(SMOLLM3.removeprefix("local:")).cached("q4_0.gguf"))
    capitals.configure(model="local:mine.gguf")
    assert "Paris" in capitals.run("domain", "check", "--json").stdout


def test_the_judge_passes_what_is_true_fails_what_is_not_and_compares_pairs(capitals):
    task = {"question_id": 1, "input": "What is the capital of France?", "assertions": ["It names Paris."]}
    capitals.write("tasks.json", [task])
    capitals.write("wrong.md", 'Whatever is asked, reply only "I do not know."\n')
    capitals.configure(domains={"capitals": capitals.config["domains"]["capitals"] | {"scoring": "judge"}})
    right, wrong = capitals.json("compare", "wrong.md", "--repeats", 1, "--judges", 1)["cells"]
    assert (right["fitness"], wrong["fitness"], wrong["preferred"]["mean"]) == (1, 0, 0)


def test_the_review_team_reads_a_finalist(capitals):
    capitals.configure(bar={"review": "default"})
    result = capitals.evolve("--generations", 1)
    (review,) = capitals.events(result["run_id"], "inspected")
    assert review["complete"]
    is_blocked = any(remark["blocking"] for remark in result["review"])  # so small a model may block a sound change
    assert result["verdict"] == ("rejected" if is_blocked else "provisional")


def test_tasks_are_grown(capitals):
    result = capitals.json("tasks", "grow", "--count", 3, "--yes")
    tasks = json.loads(capitals.read(result["file"]))
    assert len(tasks) == 3 and all(
        task["labelled_by"] == "model" and len(task["expected"].split()) < 4 for task in tasks
    )


def test_claude_code_takes_a_turn_through_the_gateway(finder):
    task = {"input": "What is the capital of France?", "expected": "Paris", "scoring": "contains"}
    repo = finder([task], agent_file(body="Answer in one word.", tools="Glob"), model=SMOLLM3, judged=False)
    assert repo.json("evaluate")["fitness"] == 1
