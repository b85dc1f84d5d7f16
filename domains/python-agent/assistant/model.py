import json
import os
import urllib.request


def ask(system, message):
    turns = [{"role": "user", "content": message}]
    body = {"model": os.environ["HYPERAGENTS_MODEL"], "max_tokens": 4, "system": system, "messages": turns}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return "".join(block.get("text", "") for block in json.load(reply)["content"])
