"""Programs on the real OpenAI and Anthropic SDKs, behind the gateway."""

import contextlib
import threading

import anthropic
import openai
import pytest
from pydantic import BaseModel

from hyperagents.errors import Unscored
from hyperagents.models import gateway
from hyperagents.models.application_gateway import ApplicationGateway
from hyperagents.models.catalog import Catalog
from hyperagents.models.meter import Allowance, Meter, Waiting
from hyperagents.models.prices import Pricing
from hyperagents.spec.config import ModelChoice
from hyperagents.util.masking import Secrets
from tests.support.hosted import MODEL
from tests.support.server import calls, completion, message

QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is it?"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "find", "description": "Finds.", "parameters": SCHEMA}
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "status": "completed",
    "output": [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Oslo"}]},
    ],
    "usage": {"input_tokens": 1000, "output_tokens": 10},
}


@pytest.fixture
def serve(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-openai-key")
    catalog = Catalog()

    def hire(choice):
        waiting = Waiting(20, 0, threading.Event())
        return Meter(catalog.get(choice), None, Pricing(choice, {}), Allowance(10), waiting)

    @contextlib.contextmanager
    def serving(**choice):
        meter = hire(ModelChoice(base_url=server.url, **choice)) if choice else None
        with gateway.serve(ApplicationGateway(meter, hire, Secrets(()))) as served:
            variables = served.variables
            yield served, openai.OpenAI(base_url=variables["OPENAI_BASE_URL"], api_key=variables["OPENAI_API_KEY"])

    return serving


def test_a_chat_request_reaches_openai_as_it_was_written_and_is_counted(serve, server):
    server.answers(completion("Oslo") | {"system_fingerprint": "fp_1"})
    asked = {"model": "gpt-4o-mini", "messages": QUESTION, "seed": 3, "max_tokens": 9, "logit_bias": {"5": 1}}
    with serve() as (served, client):
        reply = client.chat.completions.create(**asked)
    assert server.requests == [asked]
    assert "the-users-openai-key" in server.headers[0]
    assert (reply.choices[0].message.content, reply.system_fingerprint) == ("Oslo", "fp_1")
    assert served.meters[0].cost.usd == pytest.approx((1000 * 0.15 + 10 * 0.6) / 1e6)
    assert served.warnings == []


def test_a_request_with_no_limit_gets_one_only_where_it_costs_and_is_not_cut_off_by_it(serve, server):
    server.answers(completion("Os", "length"), completion("Oslo"))
    with serve() as (served, client):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=QUESTION)
    assert reply.choices[0].message.content == "Oslo"
    assert [request["max_tokens"] for request in server.requests] == [4096, 8192]
    assert served.meters[0].warnings == []
    with serve(model="llama3.1", api="openai") as (served, client):
        client.chat.completions.create(model="llama3.1", messages=QUESTION)
    assert server.requests[-1] == {"model": "llama3.1", "messages": QUESTION}


@pytest.mark.parametrize("choice", [{}, {"model": MODEL}])
def test_a_streamed_chat_has_the_text_the_calls_and_the_usage(serve, server, choice):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"city": "Oslo"}'}}
    server.answers(calls(("find", {"city": "Oslo"})) if choice else completion(None, "tool_calls", tool_calls=[call]))
    asked = {"model": "gpt-4o", "messages": QUESTION, "stream_options": {"include_usage": True}}
    with serve(**choice) as (_, client), client.chat.completions.stream(**asked) as stream:
        reply = stream.get_final_completion()
    (made,) = reply.choices[0].message.tool_calls
    assert (made.function.name, made.function.arguments) == ("find", '{"city": "Oslo"}')
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("tool_calls", 10)


@pytest.mark.parametrize("choice", [{}, {"model": MODEL}, {"model": "llama3.1", "api": "openai"}])
def test_responses_are_served_whole_and_streamed(serve, server, choice):
    server.answers(completion("Oslo") if "api" in choice else message("Oslo") if choice else RESPONSE)
    asked = {"model": "gpt-4o", "instructions": "Be brief.", "input": "Where is it?", "max_output_tokens": 20}
    with serve(**choice) as (served, client):
        assert client.responses.create(**asked).output_text == "Oslo"
        with client.responses.stream(**asked) as stream:
            assert [event.delta for event in stream if event.type == "response.output_text.delta"] == ["Oslo"]
            assert stream.get_final_response().output_text == "Oslo"
    assert served.meters[0].cost.output_tokens == 20
    if not choice:
        assert (server.requests[0], server.paths[0]) == (asked, "/v1/responses")


def test_a_conversation_with_tools_is_translated_for_claude_and_what_is_lost_is_named(serve, server):
    items = [
        {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]},
        *({"type": "function_call", "call_id": name, "name": "find", "arguments": "{}"} for name in "ab"),
        *({"type": "function_call_output", "call_id": name, "output": "Oslo"} for name in "ab"),
    ]
    tools = [{"type": "function", **TOOL}]
    with serve(model=MODEL) as (served, client):
        client.responses.create(model="gpt-4o", input=items, tools=tools, tool_choice="required", temperature=0)
        client.chat.completions.create(model=MODEL, messages=QUESTION, seed=1)
    sent = server.requests[0]
    assert [[block["type"] for block in turn["content"]] for turn in sent["messages"]] == [
        ["image"],
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result"],
    ]
    assert sent["tools"] == [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}]
    assert (sent["tool_choice"], sent["temperature"]) == ({"type": "any"}, 0)
    assert served.warnings == [f"the program asks for gpt-4o, but was measured on the domain's model, {MODEL}"]
    assert served.meters[0].warnings == [f"{MODEL} has no seed, so requests were sent without."]


def test_a_parsed_reply_has_its_schema_sent_to_claude(serve, server):
    class Place(BaseModel):
        city: str

    server.answers('{"city": "Oslo"}')
    with serve(model=MODEL) as (_, client):
        reply = client.chat.completions.parse(model=MODEL, messages=QUESTION, response_format=Place)
    assert reply.choices[0].message.parsed == Place(city="Oslo")
    assert server.requests[0]["output_config"]["format"]["schema"]["required"] == ["city"]


def test_what_has_no_translation_stops_the_trial_even_if_the_program_swallows_it(serve):
    with (
        pytest.raises(Unscored, match='asks for "previous_response_id"'),
        serve(model=MODEL) as (_, client),
        contextlib.suppress(openai.APIError),
    ):
        client.responses.create(model="gpt-4o", input="And then?", previous_response_id="resp_1")


def test_embeddings_go_to_the_model_that_was_asked_for_and_are_counted(serve, server):
    server.answers({"data": [{"index": 0, "embedding": [0.5]}], "usage": {"prompt_tokens": 1000}})
    with serve(model=MODEL) as (served, client):
        assert client.embeddings.create(model="text-embedding-3-small", input="a").data[0].embedding == [0.5]
    assert server.paths == ["/v1/embeddings"]
    assert served.meters[1].cost.usd == pytest.approx(0.02 / 1000)


@pytest.mark.parametrize("api", ["messages", "openai"])
def test_tokens_are_counted_by_the_provider_or_the_estimate_is_named(serve, server, api):
    server.answers({"input_tokens": 77})
    with serve(model="some-model", api=api) as (served, _):
        client = anthropic.Anthropic(base_url=served.url, api_key=served.key)
        counted = client.messages.count_tokens(model="some-model", messages=QUESTION[1:])
    assert (counted.input_tokens == 77) == (api == "messages") == (not served.warnings)


def test_a_call_that_cannot_be_counted_is_refused_and_named(serve, server):
    with serve() as (served, client), pytest.raises(openai.NotFoundError):
        client.images.generate(prompt="a cat")
    assert "POST /v1/images/generations" in served.warnings[0]
    assert server.requests == []


def test_the_bound_covers_every_reply_that_is_asked_for(serve, server):
    with pytest.raises(Unscored, match="could cost"), serve() as (_, client), contextlib.suppress(openai.APIError):
        client.chat.completions.create(model="gpt-4o", messages=QUESTION, n=100, max_tokens=16_000)
    assert server.requests == []
