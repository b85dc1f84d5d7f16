"""The model proposer, through the real SDK and a loopback server."""

import json

import pytest

import hyperagents
from tests.support.repository import make_tasks
from tests.support.server import Fault, edits, message

FIX = edits(("", "Handle refunds."))


@pytest.fixture(autouse=True)
def model_proposer(repo, server):
    repo.configure(proposer={"model": "claude-sonnet-5-6", "base_url": server.url, "effort": "high"})


def test_the_model_sees_failures_and_its_edit_is_promoted(repo, server):
    server.answers(FIX)
    result = repo.evolve("--generations", 1)
    assert (result["verdict"], result["spent"]["input_tokens"]) == ("promoted", 100)
    assert result["spent"]["usd"] == pytest.approx((100 * 2 + 10 * 10) / 1e6)
    (request,) = server.requests
    assert (request["output_config"]["effort"], request["output_config"]["format"]["type"]) == ("high", "json_schema")
    assert request["system"][0]["cache_control"] == {"type": "ephemeral"}
    for shown in ("You are a support agent.", "<output>\nno idea", "<expected>\nsee "):
        assert shown in request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("first", "why"),
    [
        (edits(("agent", "x"), ("missing", "y")), "edit 2"),
        (edits(("", "Greet {{name}}.")), "{{name}}"),
        (edits(("", "x"), path="support/report.py"), "not one of"),
        ("Sorry, no.", "not a JSON object"),
        ('{"edits": [{"path": "prompt.md", "old": null, "new": 1}]}', "not a JSON object"),
    ],
)
def test_a_bad_reply_gets_one_repair_with_the_reason(repo, server, first, why):
    server.answers(first, FIX)
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    assert why in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("text", "calls"), [("<think>Maybe I should", 6), (FIX, 2)])
def test_a_cut_off_reply_is_no_candidate_but_is_paid_for(repo, server, text, calls):
    server.answers(message(text, "max_tokens"))
    result = repo.evolve("--generations", 1)
    assert (result["verdict"], repo.branches(), len(server.requests)) == ("rejected", [], calls)
    assert result["spent"]["usd"] == pytest.approx(calls * 300 / 1e6)


@pytest.mark.parametrize("wrapping", ["{}", "Here you are:\n```json\n{}\n```"])
def test_fences_in_a_prompt_survive(repo, server, wrapping):
    prompt = 'Intro.\n```json\n{"a": 1}\n```\nMiddle.\n```json\n{"b": 2}\n```\nAfter.\n'
    new = 'Handle refunds.\n```json\n{"c": 3}\n```\nMiddle.'
    repo.write("prompt.md", prompt)
    server.answers(wrapping.replace("{}", edits(("Middle.", new))))
    branch = repo.evolve("--generations", 1)["promoted_branch"]
    assert repo.git("show", f"{branch}:prompt.md") == prompt.replace("Middle.", new)


def test_a_note_reaches_the_model(repo, server):
    server.answers(FIX)
    repo.evolve("--generations", 1)
    repo.run("reject", "--note", "Never use the word handle.")
    repo.evolve("--generations", 1)
    assert "Never use the word handle." in json.dumps(server.requests[1])


def test_a_cap_with_no_room_for_the_proposers_call_says_so(repo, server):
    result = repo.evolve("--max-cost", 0.05)
    assert (result["verdict"], server.requests) == ("inconclusive", []) and "max_tokens" in result["reasons"][0]


def test_the_models_own_notes_carry_over_and_its_instructions_can_be_replaced(repo, server):
    server.answers(json.dumps(json.loads(FIX) | {"memory": "Short rules work."}))
    repo.evolve("--generations", 1)
    repo.write("mine.md", "Write in French.")
    repo.configure(proposer=repo.config["proposer"] | {"instructions": "mine.md"})
    repo.evolve("--generations", 1)
    system, question = server.requests[1]["system"][0]["text"], server.requests[1]["messages"][0]["content"]
    assert system.startswith("Write in French.\n\nReply with one JSON object")
    assert "<memory>\nShort rules work.\n</memory>" in question and "sealed" not in question
    assert "part of the test" in repo.run("evolve", "--target", "mine.md", code=2).stderr


def test_a_model_that_cannot_write_edits_is_asked_for_a_sentence(repo, server):
    server.answers("Sure! What about?", edits(("not there", "x")), 'New instruction: "Handle refunds."')
    branch = repo.evolve("--generations", 1)["promoted_branch"]
    assert repo.git("show", f"{branch}:prompt.md") == "You are a support agent.\nHandle refunds.\n"
    assert "output_config" not in server.requests[2] or "format" not in server.requests[2]["output_config"]


@pytest.mark.parametrize("weak", [message("", "refusal"), Fault(400, message="prompt is too long")])
def test_a_weak_reply_costs_one_proposal_and_never_the_run(repo, server, weak):
    server.answer = lambda request: FIX if "already_tried" in str(request["messages"]) else weak
    result = repo.evolve("--generations", 2, "--workers", 1)
    assert (result["verdict"], result["spent"]["proposals"]) == ("promoted", 2)


@pytest.mark.parametrize("plain", [False, True])
def test_the_proposer_is_told_the_objective_and_the_background_and_a_flag_wins(repo, server, plain):
    server.answers("Handle refunds." if plain else FIX)
    repo.configure(objective="Old aim", background="We sell hats", proposer=repo.config["proposer"] | {"plain": plain})
    assert repo.evolve("--generations", 1, "--objective", "Route {each} ticket")["verdict"] == "promoted"
    question = server.requests[0]["messages"][0]["content"]
    assert "Route {each} ticket" in question and "We sell hats" in question and "Old aim" not in question
    assert "--objective" in repo.run("evolve", "--resume", "--objective", "Another", code=2).stderr


def test_a_command_and_the_librarys_model_are_told_them_too(repo, server, tmp_path):
    repo.set_proposer()
    repo.evolve("--generations", 1, "--objective", "Route tickets", "--background", "We sell hats")
    assert repo.log("feedback")[0].items() >= {"objective": "Route tickets", "background": "We sell hats"}.items()
    server.answers(FIX)
    hyperagents.optimize(
        files={"prompt.md": "Help."},
        tasks=make_tasks(3),
        evaluate=lambda files, task: 0,
        model={"model": "large", "base_url": server.url},
        generations=1,
        root=tmp_path / "library",
        objective="Route tickets",
        background="We sell hats",
    )
    assert (
        "<objective>\nRoute tickets\n</objective>\n\n<background>\nWe sell"
        in server.requests[0]["messages"][0]["content"]
    )


def test_a_server_with_less_room_is_asked_for_less(repo, server):
    complaint = Fault(400, message="'max_tokens' is too large. This model's maximum context length is 4096 tokens")
    server.answer = lambda request: complaint if request["max_tokens"] > 3000 else FIX
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    assert [request["max_tokens"] for request in server.requests] == [8000, 4000, 2000]
