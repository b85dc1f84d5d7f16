"""Providers as they really behave: thinking, refusals, errors inside a 200, and parameters that only some take."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.errors import Unscored
from hyperagents.models import streams
from hyperagents.models.chat import ChatModel
from hyperagents.models.chat_format import to_chat
from hyperagents.models.faults import fault_of
from hyperagents.models.messages import json_in, text_of, without_thinking
from hyperagents.models.prices import Pricing
from hyperagents.spec.config import ModelChoice
from tests.support.claude import is_judging, judgement
from tests.support.hosted import MODEL, OPENAI, agent, use_gateway, use_prompt_domain
from tests.support.repository import make_tasks
from tests.support.server import Fault, calls, completion, message

ASK = {"max_tokens": 9, "messages": [{"role": "user", "content": "Why?"}]}
TOOLS = {"tools": [{"name": "f", "input_schema": {}}]}
RIGHT = "see refunds desk"


def thinking(tokens):
    thought = {"type": "thinking", "thinking": "", "signature": "made-up"}
    return message("", "max_tokens", output_tokens=tokens) | {"content": [thought]}


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<think>\nno\n</think>\n\nyes", "yes"),
        ("It may be no.\n</think>\n\nyes", "yes"),
        ('They ask "is it?"</think>yes', "yes"),
        ("  <think>It may be", ""),
        ("yes", "yes"),
        ("The tag </think> ends it.", "The tag </think> ends it."),
        ("Close it with `</think>`.", "Close it with `</think>`."),
        ("Use <think> and </think>.", "Use <think> and </think>."),
        ('{"verdict": "FAIL"} or not?</think>{"verdict": "PASS"}', '{"verdict": "PASS"}'),
    ],
)
def test_thinking_is_never_the_answer(written, answer):
    assert without_thinking(written) == answer


@given(st.text(), st.sampled_from(["", "<think>Maybe {}.</think>", 'Maybe {"quote": 1}.\n</think>\n']), st.text())
def test_a_verdict_is_read_whole_whatever_it_quotes_and_whatever_was_thought(before, thought, after):
    verdict = {"quote": f"{before}</think>{after}"}
    assert json_in(thought + json.dumps(verdict)) == verdict


@pytest.mark.parametrize("api", [{}, OPENAI])
@pytest.mark.parametrize(("written", "score"), [(f"<think>No.</think>{RIGHT}", 1), (f"{RIGHT}?\n</think>\nNo.", 0)])
def test_only_the_answer_is_scored(repo, server, api, written, score):
    use_prompt_domain(repo, server, 1, **api)
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"scoring": "contains"}})
    server.answers(completion(written) if api else written)
    assert repo.json("evaluate")["fitness"] == score


def test_thinking_with_no_opening_tag_that_is_cut_off_is_no_answer_either(server):
    server.answers(completion("Hm.\n</think>\nyes"), completion("It could be yes, but", "length"))
    model = ChatModel("m", server.url, None)
    assert [text_of(model.complete(ASK, 60)["content"]) for _ in range(2)] == ["yes", ""]


@pytest.mark.parametrize("through_gateway", [False, True])
def test_a_reply_that_is_all_thinking_gets_more_room_and_both_calls_are_paid(repo, server, through_gateway):
    (use_gateway if through_gateway else use_prompt_domain)(repo, server, 1)
    server.answer = lambda request: thinking(20) if request["max_tokens"] < 3000 else RIGHT
    result = repo.json("evaluate")
    assert (result["fitness"], result["spent"]["output_tokens"]) == (1, 30)
    assert '"max_tokens"' in result["warnings"][0]


@pytest.mark.parametrize(("model", "room"), [(MODEL, 8192), ("claude-haiku-4-5", 1024)])
def test_a_model_that_thinks_has_room_by_default(repo, server, model, room):
    use_prompt_domain(repo, server, 1, model=model)
    repo.configure(domains={"p": {k: v for k, v in repo.config["domains"]["p"].items() if k != "max_tokens"}})
    repo.run("evaluate")
    assert server.requests[0]["max_tokens"] == room


def test_cut_off_and_refused_replies_are_counted_and_text_before_a_refusal_earns_nothing(repo, server):
    use_prompt_domain(repo, server, 3)
    server.answer = lambda request: message(RIGHT, "refusal" if "refunds" in str(request["messages"]) else "max_tokens")
    result = repo.json("evaluate")
    assert (result["fitness"], result["spent"]["cut_off"], result["spent"]["refused"]) == (0, 2, 1)
    assert result["warnings"] == [
        'Replies that were cut off at their "max_tokens": 2.',
        "Replies in which a model refused: 1.",
    ]
    assert "cut off" not in "".join(
        e["result"]["outcomes"].popitem()[1]["feedback"] for e in repo.events(result["run_id"], "finished")
    )


def test_openais_refusal_is_one(server):
    server.answers(completion(None, refusal="I will not."))
    assert ChatModel("m", server.url, None).complete(ASK, 60)["stop_reason"] == "refusal"


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (200, {"code": 402, "message": "No credits"}, "blocked"),
        (200, {"code": "502", "message": "Gone"}, "outage"),
        (400, {"code": "content_filter", "message": "Filtered"}, "declined"),
        (403, {"message": "It requires moderation. Your input was flagged"}, "declined"),
        (400, {"message": "prompt is too long: 300000 tokens"}, "declined"),
        (500, {"message": "the request exceeds the available context size"}, "declined"),
        (403, {"message": "Not allowed"}, "blocked"),
        (400, {"message": "Your credit balance is too low"}, "blocked"),
        (500, {"message": "response_format is not implemented"}, "crash"),
    ],
)
def test_each_error_has_its_meaning(status, error, kind):
    assert fault_of("m", status, {"error": error}, {}).kind == kind


def test_an_error_inside_a_choice_is_an_outage_and_is_paid_for(repo, server):
    use_prompt_domain(repo, server, 1, **OPENAI).configure(prices={"llama3.1": {"input": 0, "output": 100}})
    server.answers(completion("see", "error"), completion(RIGHT))
    result = repo.json("evaluate")
    assert (result["fitness"], result["spent"]["usd"]) == pytest.approx((1, 0.002))


@pytest.mark.parametrize("completion_tokens", [10, 1010])
def test_reasoning_is_billed_once_wherever_it_is_counted(server, completion_tokens):
    usage = {"prompt_tokens": 20, "completion_tokens": completion_tokens, "total_tokens": 1030}
    server.answers(completion("yes") | {"usage": usage})
    assert ChatModel("m", server.url, None).complete(ASK, 60)["usage"]["output_tokens"] == 1010


@pytest.mark.parametrize(("model", "usd"), [(MODEL, 0.1), ("claude-opus-5-6", 0.2)])
def test_cache_reads_have_their_list_price(model, usd):
    assert Pricing(ModelChoice(model=model), {}).of({"cache_read_input_tokens": 10**6}) == pytest.approx(usd)


def test_the_estimate_grows_with_effort_and_with_a_judge(repo, server):
    def rate(**settings):
        use_prompt_domain(repo, server).configure(judge={"model": MODEL, "base_url": server.url})
        repo.configure(domains={"p": repo.config["domains"]["p"] | settings})
        return repo.json("evolve", "--dry-run")["estimate"]["rates"]["p"]["usd"]

    assert 0.001 < rate(effort="low") < rate(effort="max") < rate(effort="max", scoring="judge")


@pytest.mark.parametrize("model", ["gpt-5-mini", "my-deployment"])
@pytest.mark.parametrize("taken", ["max_tokens", "max_completion_tokens"])
def test_the_limit_gets_the_name_that_the_server_takes_and_that_is_remembered(server, model, taken):
    (refused,) = {"max_tokens", "max_completion_tokens"} - {taken}
    complaint = Fault(400, message=f"Unsupported parameter: '{refused}'. Use '{taken}'.")
    server.answer = lambda request: complaint if refused in request else completion("yes")
    chat = ChatModel(model, server.url, None)
    chat.complete(ASK, 60)
    chat.complete(ASK, 60)
    is_guessed = (model == "gpt-5-mini") == (taken == "max_completion_tokens")
    assert [request.get(taken) for request in server.requests] == ([9, 9] if is_guessed else [None, 9, 9])


def test_a_server_that_refuses_both_names_is_not_asked_for_ever(server):
    server.answers(Fault(400, message="Unsupported: max_tokens and max_completion_tokens"))
    with pytest.raises(Unscored, match="Unsupported"):
        ChatModel("m", server.url, None).complete(ASK, 60)
    assert len(server.requests) == 2


def test_an_azure_address_keeps_its_query_and_gets_its_header(server):
    server.answers(completion("yes"))
    ChatModel("m", f"{server.url}/openai/deployments/m?api-version=2024-10-21", "a-key").complete(ASK, 60)
    assert server.paths == ["/openai/deployments/m/chat/completions?api-version=2024-10-21"]
    assert "api-key: a-key" in server.headers[0]


def test_reasoning_is_turned_off_beside_tools_only_where_it_must_be_and_that_is_said(server):
    complaint = Fault(400, message="Function tools with reasoning_effort are not supported")
    server.answer = lambda r: complaint if "tools" in r and r["reasoning_effort"] != "none" else completion("yes")
    model, effort = ChatModel("m", server.url, None), {"output_config": {"effort": "xhigh"}}
    assert "no reasoning" in model.complete(ASK | TOOLS | effort, 60)["warning"]
    assert "warning" not in model.complete(ASK | effort, 60)
    assert [request["reasoning_effort"] for request in server.requests] == ["xhigh", "none", "xhigh"]


def test_a_thought_signature_goes_back_with_its_call(server):
    call = {"id": "a", "function": {"name": "f", "arguments": "{}"}, "extra_content": {"google": "signed"}}
    server.answers(completion(None, "tool_calls", tool_calls=[call]))
    model = ChatModel("m", server.url, None)
    said = {"role": "assistant", "content": model.complete(ASK, 60)["content"]}
    model.complete(ASK | {"messages": [*ASK["messages"], said]}, 60)
    assert server.requests[1]["messages"][1]["tool_calls"][0]["extra_content"] == {"google": "signed"}


def test_what_claude_code_sends_becomes_what_any_chat_template_takes():
    def texts(*parts):
        return [{"type": "text", "text": part} for part in parts]

    image = {"type": "image", "source": {"media_type": "image/png", "data": "AA"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [*texts("one", "two"), image]}
    turns = [
        {"role": "user", "content": "Why?"},
        {"role": "system", "content": texts("The folder is orchard.")},
        {"role": "assistant", "content": "Let me see."},
        {"role": "user", "content": [result]},
    ]
    request = {"system": texts("x-anthropic-billing-header: v=1", "Be kind.", "Be brief."), "messages": turns}
    assert [(turn["role"], turn["content"]) for turn in to_chat(request)["messages"]] == [
        ("system", "Be kind.\n\nBe brief."),
        ("user", "Why?\n\nThe folder is orchard."),
        ("assistant", "Let me see."),
        ("tool", "one\n\ntwo"),
        ("user", [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]),
    ]


def test_a_stream_gives_its_stop_details_at_its_end():
    start, *_, ending, _ = streams.events_of(message("", "refusal") | {"stop_details": {"type": "refusal"}})
    assert (start["message"]["stop_details"], ending["delta"]["stop_details"]) == (None, {"type": "refusal"})


def test_the_gateway_passes_on_its_clients_version(repo, server):
    use_gateway(repo, server, 1)
    harness = repo.read("support/harness.py").replace(
        '"anthropic-beta"', '"anthropic-version": "2023-06-01", "anthropic-beta"'
    )
    repo.write("support/harness.py", harness)
    repo.run("evaluate")
    assert server.headers[0].count("anthropic-version") == 1 and "anthropic-version: 2023-06-01" in server.headers[0]


def test_a_mistyped_proposer_stops_the_run_before_any_task_is_paid_for(repo, server):
    use_prompt_domain(repo, server)
    server.answers_probes = False
    server.answers(Fault(400, message="typo is not a valid model ID"))
    assert "not a valid model ID" in repo.evolve(code=3)["reasons"][0]
    assert [request["max_tokens"] for request in server.requests] == [16, 1024]


def test_a_server_without_schemas_proposes_and_judges_and_is_offered_one_only_once(repo, server):
    use_prompt_domain(repo, server, 3).configure(judge={"model": MODEL, "base_url": server.url})
    repo.write("tasks.json", make_tasks(3))
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"scoring": "judge"}})

    def answer(request):
        if "output_config" in request:
            return Fault(400, message="Extra inputs are not permitted")
        return judgement(request, lambda name, work: "desk" in work) if is_judging(request) else agent(request)

    server.answer = answer
    assert repo.evolve("--generations", 1, "--workers", 1)["verdict"] == "provisional"
    assert sum("output_config" in request for request in server.requests) == 1


TASK = {"input": "Where is ONE?", "expected": "code.py", "scoring": "contains"}


@pytest.mark.parametrize("effort", [None, "low"])
def test_claude_code_sends_another_provider_only_a_configured_effort(finder, server, effort):
    settings = OPENAI | {"base_url": server.url, "judged": False} | ({"effort": effort} if effort else {})
    server.answers(completion("In code.py"))
    assert finder([TASK], **settings).json("evaluate")["fitness"] == 1
    assert {request.get("reasoning_effort") for request in server.requests} == {effort}


def test_a_400_that_claude_code_recovers_from_is_forgiven(finder, keyed):
    complaint = Fault(400, message="This model does not support the effort parameter.", kind="invalid_request_error")
    keyed.answer = lambda request: complaint if "effort" in request.get("output_config", {}) else "In code.py"
    result = finder([TASK], judged=False).json("evaluate")
    assert (result["fitness"], result["spent"]["task_runs"], len(keyed.requests)) == (1, 1, 2)


def test_an_agents_refusal_is_a_result(finder, keyed):
    keyed.answers(message("In code.py", "refusal"))
    result = finder([TASK], judged=False).json("evaluate")
    assert result["fitness"] == 0 and "refused" in result["warnings"][-1]


def test_a_judges_tool_loop_is_cached(finder, keyed):
    def answer(request):
        if not is_judging(request):
            return "In code.py"
        return judgement(request) if len(request["messages"]) > 1 else calls(("search", {"text": "ONE"}))

    keyed.answer = answer
    finder([TASK]).run("evaluate")
    assert [request["cache_control"] for request in filter(is_judging, keyed.requests)] == [{"type": "ephemeral"}] * 2


def test_an_agents_report_has_no_absolute_path_where_the_temporary_folder_is_a_link(
    finder, keyed, tmp_path, monkeypatch
):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "link"))

    def answer(request):
        (file,) = (path for path in (tmp_path / "real").rglob("code.py") if not {"stage", "checkout"} & set(path.parts))
        return f"In {file}"

    keyed.answer = answer
    repo = finder([TASK], judged=False)
    repo.run("evaluate")
    assert [path.read_text() for path in repo.root.glob("runs/*/evaluations/*/report.md")] == ["In code.py"]
