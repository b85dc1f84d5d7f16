"""A program that was written against the release keeps working. Things may be added, but never lost or changed."""

import pickle
from pathlib import Path

import hyperagents
from hyperagents.library import Candidate
from hyperagents.search.pooled.hunk_index import HunkIndex
from hyperagents.spec.variant import Variant
from tests.release import surface
from tests.release.surface import FIXTURES, lost, recorded


def test_every_command_and_flag_is_still_there_and_no_new_one_is_required():
    then, now = recorded("commands"), surface.commands()
    assert lost(then, now) == []
    assert [flag for name in then for flag, facts in now[name].items() if facts["required"]] == [
        flag for name in then for flag in now[name] if then[name].get(flag, {}).get("required")
    ]


def test_exported_names_keep_their_modules_parameters_and_defaults():
    then, now = recorded("python"), surface.python()
    assert lost(then, now) == []
    for name in then:
        added = now[name].get("parameters", {}).keys() - then[name].get("parameters", {}).keys()
        assert all(now[name]["parameters"][parameter]["default"] != "required" for parameter in added)


def test_pickles_still_load():
    *values, input_error, paused = pickle.loads((FIXTURES / "values.pickle").read_bytes())
    candidate = Candidate({"p": "text"}, 0.5, "abc")
    assert values == [
        hyperagents.Score(1.0, "fine", 0.01, "yes"),
        hyperagents.Proposal({"p": "text"}, 0.1),
        hyperagents.Example({"input": "q"}, 0.0, "no", "wrong"),
        hyperagents.Result("promoted", ["why"], candidate, candidate, {}, Path("repository")),
    ]
    assert (type(input_error), type(paused)) == (hyperagents.InputError, hyperagents.Paused)


def test_digests_hunk_ids_and_splits_come_out_the_same(tmp_path):
    assert lost(recorded("digests"), surface.digests(tmp_path)) == []


def test_an_edit_that_is_made_twice_keeps_the_second_id_that_the_release_gave_it():
    baseline = Variant({"p.md": b"Be kind.\n"})
    index = HunkIndex(baseline)
    once = index.absorb([], baseline.with_texts({"p.md": "Be kind.\nBe brief.\n"}))
    twice = index.absorb(once, baseline.with_texts({"p.md": "Be kind.\nBe brief.\nBe brief.\n"}))
    assert twice == {"2bc625847d32", "f915ab427493"}


def test_commands_and_routes_keep_every_json_key_and_the_openapi_document(stored):
    then = recorded("outputs")
    for operations in then["openapi"]["paths"].values():
        for operation in operations.values():
            for response in operation["responses"].values():
                content = response.get("content", {}).get("application/json", {})
                if content.get("schema", {}).get("additionalProperties") is True:
                    content["schema"] = {}  # it promised only "an object", and may now say which
    assert lost(then, surface.outputs(stored("pooled"))) == []


def test_a_loss_or_a_change_would_be_seen():
    assert lost({"a": {"b": 1, "c": [2]}}, {"a": {"c": [3], "d": 4}}) == ["/a/b", "/a/c/0: 2 became 3"]
