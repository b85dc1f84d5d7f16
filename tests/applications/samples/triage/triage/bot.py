"""Sends a support ticket to a team."""

from pathlib import Path

from jinja2 import Template
from openai import OpenAI

TEAMS = ["billing", "shipping", "account", "repairs"]
TEMPLATE = Template(Path(__file__).with_name("route.j2").read_text())
client = OpenAI()


def route(ticket):
    messages = [
        {"role": "system", "content": TEMPLATE.render(shop="Homeware Direct", teams=TEAMS)},
        {"role": "user", "content": ticket},
    ]
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, temperature=0, max_tokens=16, seed=1)
    return reply.choices[0].message.content.strip(" .\n").lower()
