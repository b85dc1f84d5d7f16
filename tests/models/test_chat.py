"""An OpenAI-compatible server, in each role."""

import pytest

from hyperagents.errors import Unscored
from hyperagents.models.chat import ChatModel
from tests.support.hosted import OPENAI, chat_agent, use_gateway, use_prompt_domain
from tests.support.server import completion


def test_it_answers_tasks_and_proposes_and_its_cost_is_unknown(repo, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    use_prompt_domain(repo, server, 3, **OPENAI)
    server.answer = chat_agent
    result = repo.evolve("--generations", 1)
    assert (result["verdict"], result["spent"]["usd"]) == ("provisional", None)
    assert set(server.paths) == {"/v1/chat/completions"} and "not for this" not in str(server.headers)


def test_a_messages_harness_reaches_it_through_the_gateway_at_the_users_prices(repo, server):
    repo.write("prompt.md", "Handle refunds.\n")
    use_gateway(repo, server, 3)
    repo.configure(
        domains={"support": repo.config["domains"]["support"] | OPENAI},
        prices={"llama3.1": {"input": 1, "output": 100}},
    )
    server.answer = lambda request: 503 if len(server.requests) == 1 else chat_agent(request)
    result = repo.json("evaluate")
    assert (result["fitness"], result["spent"]["usd"]) == pytest.approx((1 / 3, 0.006))


def test_tools_are_translated_both_ways(server):
    server.answers(
        completion(None, "tool_calls", tool_calls=[{"id": "b", "function": {"name": "f", "arguments": '{"x": 2}'}}])
    )
    turns = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "one"}]},
    ]
    request = {
        "max_tokens": 9,
        "messages": turns,
        "tools": [{"name": "f", "input_schema": {}}],
        "tool_choice": {"type": "any"},
    }
    reply = ChatModel("m", f"{server.url}/v1/", None).complete(request, 60)
    assert (reply["stop_reason"], reply["content"]) == (
        "tool_use",
        [{"type": "tool_use", "id": "b", "name": "f", "input": {"x": 2}}],
    )
    (sent,) = server.requests
    assert sent["messages"][0]["tool_calls"][0]["function"] == {"name": "f", "arguments": '{"x": 1}'}
    assert (sent["messages"][1], sent["tool_choice"]) == (
        {"role": "tool", "tool_call_id": "a", "content": "one"},
        "required",
    )


@pytest.mark.parametrize(
    ("reply", "kind"), [({"choices": []}, "outage"), ({"error": "busy"}, "outage"), (404, "blocked")]
)
def test_a_reply_that_is_no_answer_is_never_scored(server, reply, kind):
    server.answers(reply)
    with pytest.raises(Unscored) as raised:
        ChatModel("m", server.url, None).complete({"max_tokens": 9, "messages": []}, 60)
    assert raised.value.kind == kind
