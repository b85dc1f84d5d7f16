"""One task that a provider or a judge will not take never strands a run, and is never taken for a wrong answer."""

import json

import pytest

from tests.support.claude import asked, is_judging, judgement, parts
from tests.support.hosted import MODEL, agent, use_gateway, use_prompt_domain
from tests.support.repository import make_tasks
from tests.support.server import Fault, message

FILTERED = Fault(400, message="Output blocked by content filtering policy")
HANDLES_ALL = "Handle refunds. Handle shipping. Handle invoices.\n"


def in_turn(tasks):
    """Tasks 0 to 23 are to learn from, 24 to 47 to select by, and the rest sealed."""
    return [task | {"split": ("train", "val", "test")[n // 24]} for n, task in enumerate(tasks)]


def is_about(request, *numbers):
    return any(f"question {number} on" in asked(request) for number in numbers)


@pytest.fixture
def judged(repo, server):
    use_prompt_domain(repo, server).configure(judge={"model": MODEL, "base_url": server.url})
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"scoring": "judge"}})
    repo.write("tasks.json", in_turn(make_tasks(72)))
    return repo


def fairly(request):
    return judgement(request, lambda name, work: "desk" in work) if is_judging(request) else agent(request)


@pytest.mark.parametrize("strategy", ["pooled", "generational"])
@pytest.mark.parametrize("reply", [message("", "refusal"), "I would rather not say.", FILTERED])
def test_tasks_that_the_judge_cannot_judge_are_left_out_of_both_sides(judged, server, strategy, reply):
    server.answer = lambda request: reply if is_judging(request) and is_about(request, 0, 24, 48) else fairly(request)
    result = judged.evolve("--generations", 1, "--strategy", strategy)
    assert (result["verdict"], result["gain"]["tasks"]) == ("promoted", 23)
    assert result["gain"]["mean"] == pytest.approx(7 / 23)
    assert "1 of 24 pairs" in " ".join(result["reasons"]) and "left out" in " ".join(result["warnings"])
    assert not any(is_about(request, 0) for request in server.requests if "You improve" in str(request["system"]))


def test_a_finalist_whose_outputs_often_cannot_be_judged_is_not_promoted_on_the_rest(judged, server):
    def answer(request):
        is_hidden = is_judging(request) and is_about(request, *range(48, 63)) and "desk" in parts(request)["report"]
        return message("", "refusal") if is_hidden else fairly(request)

    server.answer = answer
    result = judged.evolve("--generations", 1)
    assert result["verdict"] == "inconclusive" and "In 5, only the new version's" in result["reasons"][0]


def test_a_judge_that_is_cut_off_gets_more_room(judged, server):
    judged.write("prompt.md", HANDLES_ALL)
    judged.write("tasks.json", make_tasks(1))
    cut = message('{"verdicts": [', "max_tokens")
    server.answer = lambda request: cut if is_judging(request) and request["max_tokens"] < 9000 else fairly(request)
    assert judged.json("evaluate")["fitness"] == 1


@pytest.mark.parametrize("use", [use_prompt_domain, use_gateway])
def test_a_filtered_task_is_left_out_even_where_the_harness_swallows_the_error(repo, server, use):
    use(repo, server, 6).write("prompt.md", HANDLES_ALL)
    server.answer = lambda request: FILTERED if is_about(request, 2) else agent(request)
    result = repo.json("evaluate", "--workers", 1)
    assert (result["fitness"], result["tasks"]) == (1, 5) and "content filtering" in result["warnings"][0]


def test_where_every_task_is_declined_the_run_pauses_and_says_why(judged, server):
    server.answers(FILTERED)
    assert "content filtering" in judged.evolve("--workers", 1, "--generations", 1, code=3)["reasons"][0]
    assert len(server.requests) == 8
    judged.evolve("--resume", code=3)
    server.answer = fairly
    result = judged.evolve("--resume")
    assert result["verdict"] == "promoted" and "left out" not in " ".join(result["warnings"])


def test_a_comparison_leaves_the_task_out_of_every_pair(judged, server):
    judged.write("better.md", HANDLES_ALL)

    def answer(request):
        if "answer_A" in parts(request):
            return message("", "refusal") if is_about(request, 49) else json.dumps({"reason": "", "better": "tie"})
        return FILTERED if is_about(request, 48) else fairly(request)

    server.answer = answer
    result = judged.json("compare", "better.md")
    assert (result["verdict"], result["cells"][1]["fitness"], result["cells"][1]["gain"]["tasks"]) == ("adopt", 1, 23)
    assert result["cells"][1]["preferred"]["mean"] == 0.5 and "3 of 72 pairs" in " ".join(result["reasons"])


def test_a_review_that_was_refused_is_not_a_clean_review(judged, server):
    judged.configure(bar={"review": "default"})
    server.answer = lambda request: message("", "refusal") if "diff" in parts(request) else fairly(request)
    result = judged.evolve("--generations", 1)
    assert result["verdict"] == "inconclusive" and "gave no review" in result["reasons"][0]


def test_a_gain_that_rests_on_leaving_out_what_the_finalist_broke_is_not_promoted(judged, server):
    judged.write("prompt.md", "Handle shipping.\n")
    judged.configure(bar={"min_gain": 0.25})

    def answer(request):
        is_broken = "Handle refunds" in str(request["system"]) and is_about(request, 49, 52, 55, 58)
        return Fault(400, message="prompt is too long") if is_broken else fairly(request)

    server.answer = answer
    result = judged.evolve("--generations", 1)
    assert (result["verdict"], result["gain"]["mean"]) == ("inconclusive", pytest.approx(8 / 20))
    assert "would not pass" in result["reasons"][-1]


def test_a_domain_with_one_worker_gets_past_a_first_task_that_is_declined(repo, server):
    use_prompt_domain(repo, server, 3).write("prompt.md", HANDLES_ALL)
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"max_workers": 1}})
    server.answer = lambda request: FILTERED if len(server.requests) == 1 else agent(request)
    result = repo.json("evaluate")
    assert (result["fitness"], result["tasks"]) == (1, 2)
