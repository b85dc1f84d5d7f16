"""Prompts where applications keep them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.errors import InputError
from hyperagents.formats import strings
from hyperagents.store.likely_targets import likely_targets
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.git import Repo

APP = b'''from openai import OpenAI  # caf\xc3\xa9
PROMPT = "plain"
if DEBUG:
    PROMPT = "debug"
LONG = BASE + "added"
agent = Agent(name="a", instructions="Sort the mail by team.")
TOOLS = [
    {"name": "find", "description": "Finds.", "input_schema": {"properties": {"city": {"description": "Where."}}}},
]

class Ticket(BaseModel):
    team: str = Field(description="field")
    tier: Annotated[int, Field(description="annotated")]

class Bot:
    def __init__(self, greeting="default"):
        self.system = "attribute"

    async def ask(self):
        note = "in async"
        print("no prompt for the system")
        await client.create(messages=[{"role": "system", "content": "You are a careful clerk."}])
        return f"returned {note}"

@mcp.tool()
def refund(order):
    """Refunds an order."""

def helper():
    """Is no tool."""
'''
TOML = b'''# "a comment"
title = 'literal'  # it's here
[agent."the bot"]
system = """
Be "brief".
"""
[[tools]]
description = "Finds."
'''


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("PROMPT", "plain"),
        ("PROMPT@2", "debug"),
        ("LONG", "added"),
        ("agent.instructions", "Sort the mail by team."),
        ("instructions", "Sort the mail by team."),
        ("Ticket.team.description", "field"),
        ("Ticket.tier.description", "annotated"),
        ("Bot.__init__.greeting", "default"),
        ("Bot.system", "attribute"),
        ("Bot.ask.note", "in async"),
        ("Bot.ask.messages[0].content", "You are a careful clerk."),
        ("ask.return", "returned {note}"),
        ("refund.__doc__", "Refunds an order."),
    ],
)
def test_a_string_in_python_is_read_and_rewritten_with_no_other_change(key, value):
    assert strings.read_string("app.py", APP, key) == value
    written = strings.write_string("app.py", APP, key, value + " More.")
    assert written == APP.replace(f'{value}"'.encode(), f'{value} More."'.encode())


def test_a_short_key_that_fits_several_strings_lists_them():
    with pytest.raises(InputError, match=r"several strings .* Ticket.team.description"):
        strings.read_string("app.py", APP, "Ticket.description")


@given(st.text(), st.sampled_from(["title", "agent.the bot.system", "tools.0.description"]))
def test_any_text_is_written_to_toml_and_the_rest_stays(text, key):
    before = strings.list_strings("bot.toml", TOML)
    assert before["agent.the bot.system"] == 'Be "brief".\n'
    written = strings.write_string("bot.toml", TOML, key, text)
    assert strings.list_strings("bot.toml", written) == before | {key: text}
    assert written.startswith(b'# "a comment"\n')


def test_a_list_of_tools_stands_for_its_descriptions_and_init_lists_them(bare):
    bare.write("app.py", APP.decode())
    bare.commit()
    repo = Repo(bare.root)
    assert list(Snapshot.take(repo, ["app.py::TOOLS"]).baseline.texts.values()) == ["Finds.", "Where."]
    everything = Snapshot.take(repo, ["app.py::*"]).baseline.texts.values()
    assert set(everything) == {"Finds.", "Where.", "field", "annotated", "Refunds an order."}
    assert list(likely_targets(repo)) == [
        "app.py::agent.instructions",
        "app.py::Bot.ask.messages.0.content",
        "app.py::*",
    ]
