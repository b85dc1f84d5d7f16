"""What the `prompt` domain sends, and what it says about what it cannot send."""

import base64

import pytest

from hyperagents.errors import Refused
from hyperagents.proposing import placeholders
from tests.support.server import completion

TASK = {"question": "Who?", "docs": [{"title": "A"}, {"title": "B"}], "expected": "Ann"}


@pytest.fixture
def check(bare, server):
    def run(prompt, task=TASK, target="prompt.txt", code=0, **domain):
        bare.write("prompt.txt", prompt)
        bare.write("tasks.json", [task])
        model = {"model": "llama3.1", "api": "openai", "base_url": server.url, "max_task_cost_usd": 0}
        bare.configure(
            target=target,
            model={"model": "llama3.1", "base_url": server.url},
            domains={"d": {"builtin": "prompt", "tasks": "tasks.json", **model, **domain}},
        )
        bare.commit()
        server.answers(completion("Ann"))
        if code:
            return bare.run("domain", "check", code=code).output
        (result,) = bare.json("domain", "check")["domains"]
        assert result["request"] == server.requests[-1]
        return result

    return run


def turns(result):
    return [(turn["role"], turn["content"]) for turn in result["request"]["messages"]]


@pytest.mark.parametrize(
    ("prompt", "sent"),
    [
        ("{% for d in docs %}{{ d.title }};{% endfor %} {{ question }}\n", [("user", "A;B; Who?")]),
        ('{docs[0][title]} {{"a": 1}} {question!r}', [("user", "A {\"a\": 1} 'Who?'")]),
        ('{"a": 1} {docs} {input}', [("user", '{"a": 1} [{"title": "A"}, {"title": "B"}] Who?')]),
        ("${docs} ${question}", [("user", "[{'title': 'A'}, {'title': 'B'}] Who?")]),
        ("Use {{ docs[1].title }}.{% if tone %} x{% endif %}", [("system", "Use B."), ("user", "Who?")]),
        (
            '[{"role": "system", "content": "{{docs | length}}"}, {"role": "user", "content": "Q: {{question}}"}]',
            [("system", "2"), ("user", "Q: Who?")],
        ),
    ],
)
def test_a_template_is_filled_from_the_task(check, prompt, sent):
    result = check(prompt)
    assert (turns(result), result["notes"]) == (sent, [])


def test_the_role_constants_and_the_input_template_can_be_given(check):
    result = check("For {shop}.", vars={"shop": "us"}, input_template="{docs}: {input}")
    assert turns(result) == [("system", "For us."), ("user", '[{"title": "A"}, {"title": "B"}]: Who?')]
    assert turns(check("Be brief.\n", role="user")) == [("user", "Be brief.\n\nWho?")]
    assert turns(check("{question}", template="none")) == [("system", "{question}"), ("user", "Who?")]


@pytest.mark.parametrize("prompt", ["{question} {tone}", "{{ question }} {{ tone }}", "{question} {expected}"])
def test_a_placeholder_that_nothing_fills_is_refused_before_any_call(check, server, prompt):
    assert "no task has a value for the placeholder" in check(prompt, code=2)
    assert server.requests == []


def test_a_raw_template_and_an_unused_key_are_named(check, bare):
    unfilled, unused = check("Hello {{ user }}.")["notes"]
    assert "{{user}}" in unfilled
    assert 'not sent the tasks\' "docs"' in unused
    assert {f"d: {unfilled}", f"d: {unused}"} <= set(bare.json("evolve", "--dry-run")["warnings"])


def test_a_template_cannot_reach_beyond_its_values(check):
    assert "SecurityError" in check("{{ question.__class__.__mro__[1].__subclasses__() }}", code=2)
    assert "placeholder" in check("{question.__class__}", code=2)


def test_a_conversation_keeps_its_turns_and_the_variant_takes_the_place_of_its_system_turn(check):
    said = [("system", "Be kind."), ("user", "Hi"), ("assistant", "Yes?"), ("user", "Who?")]
    task = {"input": [{"role": role, "content": text} for role, text in said], "ideal": "Ann"}
    assert turns(check("Be kind.\n", task)) == [("system", "Be kind.\n"), *said[1:]]
    assert turns(check("Q: {input}", task)) == [*said[:3], ("user", "Q: Who?")]


def test_an_image_is_sent_as_one(check, bare):
    bare.write("dot.png", "pixels")
    result = check("Look.", {"input": "What?", "files": ["dot.png"], "expected": "Ann"})
    url = f"data:image/png;base64,{base64.b64encode(b'pixels').decode()}"
    assert turns(result)[1][1] == [{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": url}}]
    assert result["notes"] == []


def test_the_fields_of_a_request_go_as_they_are_written(check, bare):
    tools = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}, "strict": True}}]
    bare.write("tools.json", tools)
    fields = {"temperature": 0.2, "seed": 4, "response_format": {"type": "json_object"}}
    sent = check("Hi {question}", request=fields | {"tools": "tools.json"})["request"]
    messages = [{"role": "user", "content": "Hi Who?"}]
    assert sent == fields | {"tools": tools, "model": "llama3.1", "max_tokens": 1024, "messages": messages}
    assert 'goes under "request"' in check("Hi", temperature=0, code=2)


def test_a_scoring_function_gets_what_its_parameters_name(check, bare):
    bare.write("evals.py", "def score(output, docs, expected):\n    return len(docs) + (output == expected), 'Fine'\n")
    assert check("Hi", scoring="evals.py:score", score_range=[0, 4])["tasks"][0]["score"] == 0.75
    assert "outside 0 to 1" in check("Hi", scoring="evals.py:score", code=2)
    assert "no attribute 'absent'" in check("Hi", scoring="evals.py:absent", code=2)


def test_a_function_that_reads_its_prompt_from_elsewhere_is_found_out(check, bare):
    bare.write("app.py", f"async def ask(text, docs):\n    return open({str(bare.root / 'prompt.txt')!r}).read()\n")
    assert "nothing read the target" in check("Ann", run="app:ask", code=2)


@pytest.mark.parametrize(
    ("old", "new"), [("Do {task}.", 'Do {task}. {"a": 1}'), ("Do {{ task }}.", "Do {{ task }}. {# a")]
)
def test_an_edit_that_would_break_the_applications_template_is_refused(old, new):
    with pytest.raises(Refused, match="no longer be a"):
        placeholders.check("prompt.txt", old, new)


def test_a_name_for_the_input_that_the_tasks_do_not_use_makes_no_template(check):
    result = check("Link to /?q={query}", {"input": "Who?", "expected": "Ann"})
    assert turns(result) == [("system", "Link to /?q={query}"), ("user", "Who?")]
    assert "{query}" in result["notes"][0]


def test_a_scorer_gets_the_reply_even_if_its_parameter_is_named_as_a_key_of_the_task(check, bare):
    bare.write("evals.py", "def score(answer, expected):\n    return answer == expected\n")
    assert (
        check("Hi", {"question_id": "a", "question": "Who?", "answer": "Bo"}, scoring="evals.py:score")["tasks"][0][
            "score"
        ]
        == 0
    )


APP = """
import json, os, urllib.request
class Bot:
    def ask(self, message="", prompt=open("prompt.txt").read()):
        turns = [{"role": "system", "content": prompt}, {"role": "user", "content": message}]
        body = json.dumps({"model": "acme-large", "messages": turns}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        urllib.request.urlopen(urllib.request.Request(url, body, {"x-api-key": os.environ["OPENAI_API_KEY"]}))
        return "Ann"
"""


def test_a_method_gets_the_input_and_keeps_its_defaults(check, bare):
    bare.write("app.py", APP)
    assert turns(check("Be kind.", run="app:Bot.ask")) == [("system", "Be kind."), ("user", "Who?")]


def test_a_model_with_no_price_is_not_called_under_a_cap(bare, providers):
    bare.write("app.py", APP)
    bare.write("prompt.txt", "Be kind.")
    bare.write("tasks.json", [TASK])
    bare.configure(
        target="prompt.txt", domains={"d": {"builtin": "prompt", "tasks": "tasks.json", "run": "app:Bot.ask"}}
    )
    bare.commit()
    assert "price of openai/acme-large is unknown" in bare.run("evaluate", "--yes", code=3).output
    assert providers.requests == []


def test_an_input_template_that_leaves_out_the_input_is_refused(check):
    assert "must hold {input}" in check("Be kind.", input_template="Pages: {docs}", code=2)
