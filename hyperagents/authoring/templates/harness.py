#!/usr/bin/env python3
"""Runs the prompt on each task, and writes predictions.csv. Put your own agent in `answer`."""

import argparse
import csv
import json
import os
import urllib.request
from pathlib import Path


def answer(prompt: str, task: dict[str, object]) -> str:
    """Answer one task with the prompt.

    If the model cannot be reached, let the error rise: an outage must not look like a wrong answer.
    """
    if "HYPERAGENTS_MODEL" in os.environ:  # the domain has "gateway": true
        return ask_model(prompt, str(task["input"]))
    # With no model, this answers with the line of the prompt that shares the most words with the input.
    input_words = set(str(task["input"]).lower().split())
    return max(prompt.splitlines() or [""], key=lambda line: len(input_words & set(line.lower().split())))


def ask_model(system: str, message: str) -> str:
    """Send one message to the domain's model, and return its reply.

    The Anthropic SDK reads the same two variables, so `anthropic.Anthropic()` works here too.
    """
    body = {
        "model": os.environ["HYPERAGENTS_MODEL"],
        "max_tokens": 8192,  # thinking counts too
        "system": system,
        "messages": [{"role": "user", "content": message}],
    }
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return "".join(block["text"] for block in json.load(reply)["content"] if block["type"] == "text")


def read_prompt(agent_path: Path) -> str:
    """Read the prompt that is being tested.

    `agent_path` is the variant's private copy. A string target's text comes in a file of its own.
    """
    path = Path(os.environ.get("HYPERAGENTS_TARGET_TEXT", agent_path))
    files = sorted(path.rglob("*.md")) if path.is_dir() else [path]
    return "\n\n".join(file.read_text(encoding="utf-8") for file in files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task-list", type=Path, required=True)
    parser.add_argument("--agent-path", type=Path, required=True)
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--num-samples", type=int, required=True)
    arguments = parser.parse_args()
    prompt = read_prompt(arguments.agent_path)
    with (arguments.output_dir / "predictions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["question_id", "prediction"])
        for task in json.loads(arguments.task_list.read_bytes())[: arguments.num_samples]:
            writer.writerow([task["question_id"], answer(prompt, task)])


if __name__ == "__main__":
    main()
