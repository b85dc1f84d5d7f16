"""Opens a case for a customer's message."""

import anthropic

SYSTEM_PROMPT = "You work at a help desk. Open a case for each message."
TEAM = {"type": "string", "description": "The team."}
TOOLS = [
    {
        "name": "open_case",
        "description": "Opens a case.",
        "input_schema": {"type": "object", "properties": {"team": TEAM}, "required": ["team"]},
    },
]
client = anthropic.Anthropic()


def handle(message):
    reply = client.messages.create(
        model="claude-haiku-4-5",
        max_tokens=200,
        system=SYSTEM_PROMPT,
        tools=TOOLS,
        messages=[{"role": "user", "content": message}],
    )
    return [f"{block.name}: done" for block in reply.content if block.type == "tool_use"]
