"""The package in `example/` adds one of each sort, with no edit to ours."""

import json
import re
import shutil
import tomllib

import pytest

from tests.support.claude import asked
from tests.support.plugins import install
from tests.support.repository import SOURCE


def in_new_process(repo, *arguments, code=0):
    process = repo.spawn(*arguments)
    output, errors = process.communicate()
    assert process.returncode == code, errors
    return output if code == 0 else errors


def test_a_run_on_three_plugins_is_promoted_and_can_be_read_and_accepted_without_them(plugged, site):
    result = json.loads(in_new_process(plugged, "evolve", "--strategy", "climb", "--json"))
    assert (result["verdict"], result["baseline"]["fitness"], result["best"]["fitness"]) == ("promoted", 0, 1)
    (note,) = plugged.events(result["run_id"], "strategy_note")
    assert len(note["data"]["desk"]) == 12
    assert {event["operator"] for event in plugged.events(result["run_id"], "proposed")} == {"append"}

    shutil.rmtree(site)
    assert json.loads(in_new_process(plugged, "status", "--json"))["verdict"] == "promoted"
    assert "+- see refunds desk" in in_new_process(plugged, "diff")
    assert 'append "- see' in in_new_process(plugged, "archive")
    assert "promoted" in in_new_process(plugged, "report", "--markdown")
    in_new_process(plugged, "report", "--html")
    assert 'no kind of domain "mentions"' in in_new_process(plugged, "evolve", code=2)
    in_new_process(plugged, "accept", "--yes")
    assert plugged.read("prompt.md").count("- see ") == 3


def test_a_plugin_agent_is_metered_through_the_gateway(plugged, keyed):
    keyed.answer = lambda request: asked(request).splitlines()[1].removeprefix("The prompt should mention: ")
    plugged.configure(proposer={"operators": ["ask-scribe"], "model": "claude-sonnet-5-6"})
    result = plugged.evolve("--strategy", "climb", "--generations", 1)
    assert result["spent"]["usd"] > 0 and len(keyed.requests) == 1
    assert result["best"]["fitness"] > 0 and " desk\n" in plugged.json("diff")["patch"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"settings": {"append": {"prefx": "-"}}}, "settings.append: prefx"),
        ({"settings": {"climb": {"tasks_shown": "many"}}}, "settings.climb: tasks_shown"),
        ({"settings": {"apend": {}}}, '"apend" is no operator and no strategy'),
        ({"proposer": {"operators": ["prepend"]}}, 'there is no operator "prepend". Choose from reflect,'),
        (
            {"domains": {"desk": {"builtin": "mentions", "tasks": "tasks.json", "settings": {"case": True}}}},
            "domains.desk.settings: case",
        ),
    ],
)
def test_wrong_settings_are_named_before_anything_runs(plugged, keys, message):
    plugged.configure(**keys)
    assert message in plugged.run("evolve", "--strategy", "climb", code=2).stderr
    assert not (plugged.root / "runs").exists()


def test_a_plugin_that_cannot_be_imported_is_named(plugged, site):
    (site / "example_plugin/operator.py").write_text("import something_missing\n")
    message = plugged.run("evolve", code=2).stderr
    assert 'the operator "append" could not be loaded' in message and "something_missing" in message


def test_results_are_reused_until_the_kinds_code_is_edited(plugged, site):
    def reused():
        return plugged.evolve("--strategy", "climb", "--generations", 0)["spent"]["cached"]

    reused()
    assert reused() > 0
    with (site / "example_plugin/domain.py").open("a") as file:
        file.write("# edited\n")
    assert reused() == 0


def test_the_guides_example_works(bare, keyed, site):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (SOURCE / "docs/plugins.md").read_text(), re.DOTALL))
    (site / "brevity.py").write_text(blocks["python"])
    install(tomllib.loads(blocks["toml"])["project"], site)
    bare.write(".hyperagents/config.json", blocks["json"])
    bare.write("prompt.md", "Answer.\n")
    bare.write("tasks.json", [{"question_id": words, "input": str(words), "expected": "yes"} for words in (12, 13)])
    keyed.answer = lambda request: "yes " * int(asked(request)) if asked(request).isdigit() else "Hello"
    (check,) = bare.json("domain", "check")["domains"]
    assert {task["question_id"]: task["score"] for task in check["tasks"]} == {"12": 1, "13": 0}
