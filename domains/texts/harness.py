#!/usr/bin/env python3
"""Asks the model for each message's arrival date. The gateway sets the two ANTHROPIC_ variables."""

import argparse
import csv
import json
import os
import urllib.request
from pathlib import Path


def ask(system: str, message: str) -> str:
    body = {
        "model": os.environ["HYPERAGENTS_MODEL"],
        "max_tokens": 12,
        "system": system,
        "messages": [{"role": "user", "content": f"Input: {message}\nOutput:"}],
    }
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return "".join(block["text"] for block in json.load(reply)["content"] if block["type"] == "text")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--task-list", "--agent-path", "--output-dir"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--num-samples", type=int, required=True)
    arguments = parser.parse_args()
    system = arguments.agent_path.read_text(encoding="utf-8")
    with (arguments.output_dir / "predictions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["question_id", "prediction"])
        for task in json.loads(arguments.task_list.read_bytes()):
            writer.writerow([task["question_id"], ask(system, task["input"]).strip()])


if __name__ == "__main__":
    main()
