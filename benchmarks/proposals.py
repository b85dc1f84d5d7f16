"""How many of SmolLM3's proposals apply and pass the guard, and how many of those help, on three prompts.

Each proposal is made from the first prompt, and sees its results on four tasks chosen by chance. It helps if it scores
higher than that prompt on other tasks.
"""

from __future__ import annotations

import argparse
import json
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean

from embedded import RecordingMeter, Results, Row, classifier, propose

from hyperagents.errors import Refused

HERE = Path(__file__).parent
POOL, SHOWN = 16, 4


def problems(banking: Path, clinc: Path) -> dict[str, tuple[str, list[Row], int]]:
    """By name: a prompt, its tasks and their token limit."""
    dates = HERE.parent / "domains" / "texts"
    tasks = [json.loads((folder / "tasks.json").read_bytes()) for folder in (dates, banking, clinc)]
    intents = "\n".join(f"- {intent}" for intent in sorted({task["expected"] for task in tasks[2]}))
    return {
        "dates": ((dates / "prompt.md").read_text(), tasks[0], 20),
        "banking": (classifier(tasks[1]), tasks[1], 16),
        "agent": ((HERE / "triage-agent.md").read_text().replace("INTENTS", intents), tasks[2], 16),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banking", type=Path)
    parser.add_argument("clinc", type=Path)
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines")
    parser.add_argument("--proposals", type=int, default=10, help="for each prompt")
    parser.add_argument("--tasks", type=int, default=10, help="on which a proposal is scored")
    arguments = parser.parse_args()
    results, found = Results(arguments.results), problems(arguments.banking, arguments.clinc)
    for name, seed in results.missing(list(product(found, range(arguments.proposals)))):
        prompt, tasks, max_tokens = found[name]
        pool = [(task, results.run(prompt, task, max_tokens)) for task in tasks[:POOL]]
        failures = [(task, outcome) for task, outcome in pool if not outcome.score]
        rng, meter = Random(seed), RecordingMeter()
        try:
            child = propose(meter, prompt, prompt, rng.sample(failures, min(SHOWN, len(failures))), rng)
        except Refused as refusal:
            results.add([name, seed], refusal=str(refusal), replies=meter.replies)
            continue
        others = tasks[POOL : POOL + arguments.tasks]
        before, after = (results.accuracy(text, others, max_tokens) for text in (prompt, child))
        results.add([name, seed], before=before, after=after, prompt=child, replies=meter.replies)
    print("| Prompt | Proposals | Pass | Different | Help | Harm | Before | After, mean |\n" + "|---" * 8 + "|")
    for name in found:
        rows = [row for row in results.rows if row["key"][0] == name]
        passed = [row for row in rows if "prompt" in row]
        counts = [
            *map(len, (rows, passed, {row["prompt"] for row in passed})),
            sum(row["after"] > row["before"] for row in passed),
            sum(row["after"] < row["before"] for row in passed),
        ]
        means = [f"{fmean([row[key] for row in passed] or [0]):.2f}" for key in ("before", "after")]
        print(f"| {' | '.join(map(str, [name, *counts, *means]))} |")


if __name__ == "__main__":
    main()
