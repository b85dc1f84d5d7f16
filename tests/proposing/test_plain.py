"""`reflect` for small models: reading what they really write, and putting it in its place."""

import contextlib
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.errors import Refused
from hyperagents.proposing.causes import Cause, cause_of
from hyperagents.proposing.placing import Place
from hyperagents.proposing.request import ScoredExample
from hyperagents.proposing.sentences import instruction_in
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant
from tests.support.claude import agent_file, scripted, system_of
from tests.support.server import REAL_REPLIES, message

NEW = "Reply with one word."


def read(text, stop_reason="end_turn"):
    with contextlib.suppress(Refused):
        return instruction_in(message(text, stop_reason))
    return None


@pytest.mark.parametrize("real", REAL_REPLIES["instructions"], ids=lambda real: real["reply"][:30])
def test_real_replies(real):
    assert read(real["reply"], real["stop_reason"]) == real["instruction"]


@pytest.mark.parametrize(
    "wrapping",
    [
        *("**{}**", "\u201c{}\u201d", '"""\n{}\n"""', "```\n{}\n```", "1. {}", "**New instruction:** {}"),
        *("Sure!\n\n{}\n\nThis will help.", "Voici ma proposition :\r\n\r\n{}", "### Fix\n\n{}", "Hm.\n</think>\n{}"),
    ],
)
def test_the_instruction_is_found_in_its_wrapping(wrapping):
    assert read(wrapping.format(NEW)) == NEW


@pytest.mark.parametrize(
    "instruction",
    ["3 words at most.", "-1 means unknown.", "**Always** be brief.", "只回答类别名称。", '"Yes" or "no" is enough.'],
)
def test_an_instruction_that_looks_like_a_wrapping_is_kept_whole(instruction):
    assert read(instruction) == instruction


def test_a_list_or_a_format_stays_with_its_instruction_and_half_a_sentence_is_dropped():
    assert read("Reply with one of these:\n\n- a\n- b") == "Reply with one of these: - a - b"
    assert read("Use this format:\nCategory: NAME") == "Use this format: Category: NAME"
    assert read(f"{NEW} Then add the", "max_tokens") == NEW
    assert read("I\u2019m sorry, but I can\u2019t.") is read("Here it is:") is read("") is None


@given(st.text(st.sampled_from('ab ."*:#-1\n`')), st.sampled_from(["end_turn", "max_tokens"]))
def test_any_reply_gives_one_line_or_is_refused(text, stop_reason):
    line = read(text, stop_reason)
    assert line is None or (line and "\n" not in line)


def place(text):
    return Place(Variant({"p.md": text.encode()}), "p.md", is_description=False)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeffSort it.\n", "\ufeffSort it.\nNEW\n"),
        ("---\nname: a\n---\n", "---\nname: a\n---\nNEW"),
        ("Sort it.\n- a\n- b\n", "Sort it.\n- a\n- b\n\nNEW\n"),
        ("Sort it.\n```\n{a}\n```\n", "Sort it.\nNEW\n\n```\n{a}\n```\n"),
        ("Sort it.\nText: {text}\n", "Sort it.\nNEW\n\nText: {text}\n"),
        ("Sort it.\n```\nOne.\n\nTwo.\n```\nAnswer:", "Sort it.\nNEW\n\n```\nOne.\n\nTwo.\n```\nAnswer:"),
    ],
)
def test_an_addition_goes_last_but_before_a_templates_input_and_every_other_byte_stays(before, after, line_end):
    result = place(before.replace("\n", line_end)).with_addition("NEW").texts["p.md"]
    assert result == after.replace("\n", line_end)


def test_it_may_replace_a_line_on_the_same_topic_but_never_one_in_a_fence_or_a_lock():
    kept = "```\nReply with words.\n```\n<!-- hyperagents:lock -->\nReply with a word.\n<!-- /hyperagents:lock -->\n"
    text = f"{kept}- Reply with care and some word.\nBe kind.\n"
    results = {place(text).with_instruction(NEW, Random(seed)).texts["p.md"] for seed in range(20)}
    assert results == {f"{text}{NEW}\n", f"{kept}- {NEW}\nBe kind.\n"}
    with pytest.raises(Refused, match="already says"):
        place(f"{NEW}\n").with_instruction("Reply with one word!", Random(0))


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        ({"output": "It is Billing.", "feedback": "The whole reply should be: billing"}, Cause.EXTRA_WORDS),
        ({"output": "Let me think about", "ending": "cut off"}, Cause.TOO_LONG),
        ({"output": "rebilling", "feedback": "It should be billing."}, Cause.WRONG),
        ({"output": "It is billing.", "feedback": "Not met: It apologises."}, Cause.CRITICISED),
        ({"ending": "refused"}, Cause.REFUSED),
    ],
)
def test_each_failure_has_its_cause(outcome, cause):
    task = Task(key="k", cluster="c", data={"question_id": 1, "input": "Paid twice", "expected": "billing"})
    assert cause_of(ScoredExample("d", task, Outcome(score=0, **outcome))) is cause


@pytest.fixture
def small(repo, server):
    repo.configure(proposer={"model": "llama3.2:3b", "base_url": server.url})
    return repo


def test_a_small_model_is_asked_in_plain_words_and_in_another_way_if_the_guard_refuses(small, server):
    server.answers("Greet {name} first.", "Handle refunds.")
    assert small.evolve("--generations", 1)["verdict"] == "promoted"
    first, second = (request["messages"][0]["content"] for request in server.requests)
    assert first != second and 'Its reply: "no idea"' in first and "<" not in first


def test_it_takes_notes_once_one_change_has_helped_and_another_has_not(small, server):
    server.answers("Handle refunds.", "Smile a lot.", "Handle shipping.", "Naming a topic helps.")
    run_id = small.evolve("--generations", 3, "--strategy", "generational", "--workers", 1)["run_id"]
    assert small.events(run_id, "search_ended")[0]["memory"] == "Naming a topic helps."
    assert 'helped: add "Handle refunds."' in server.requests[3]["messages"][-1]["content"]


def test_for_a_cheaper_prompt_it_shortens_a_line(small, server):
    small.write("prompt.md", "You are, at all times and in all places, a support agent.\n")
    small.configure(proposer=small.config["proposer"] | {"operators": ["reflect"]})
    server.answers("You are a support agent.")
    run_id = small.evolve("--generations", 1, "--goal", "cheaper")["run_id"]
    assert small.git("show", f"hyperagents/{run_id}/gen-1:prompt.md") == "You are a support agent.\n"


def test_a_routing_failure_changes_the_description(finder, keyed):
    usual = scripted()
    keyed.answer = lambda request: "Use it: where is it?" if "You write clear" in system_of(request) else usual(request)
    repo = finder([{"input": "Where is ONE?", "should_trigger": True}], judged=False)
    repo.configure(proposer={"plain": True})
    branch = repo.evolve("--generations", 1)["promoted_branch"]
    described = agent_file(description='"Finds things. Use it: where is it?"')
    assert repo.git("show", f"{branch}:.claude/agents/finder.md") == described
