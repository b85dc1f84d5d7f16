"""The agent's own program: scribe.py MODEL MAX_TOKENS QUESTION. The SDK finds the gateway in the environment."""

import sys

import anthropic

model, max_tokens, question = sys.argv[1:]
messages = [{"role": "user", "content": question}]
print(anthropic.Anthropic().messages.create(model=model, max_tokens=int(max_tokens), messages=messages).content[0].text)
