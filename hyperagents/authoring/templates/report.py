#!/usr/bin/env python3
"""Scores predictions.csv, and writes report.json. Put your own check in `score`."""

import argparse
import csv
import json
from pathlib import Path

SCORE_KEY = "score"


def score(prediction: str, task: dict[str, object]) -> dict[str, object]:
    """A score from 0 to 1. The feedback is shown to the proposer, so say what was wrong."""
    if str(task["expected"]).lower() in prediction.lower():
        return {"score": 1.0}
    return {"score": 0.0, "feedback": f"The answer should mention: {task['expected']}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, required=True)
    folder = parser.parse_args().output_dir
    with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
        predictions = {row["question_id"]: row["prediction"] for row in csv.DictReader(file)}
    tasks = {str(task["question_id"]): task for task in json.loads((folder / "tasks.json").read_bytes())}
    scores = {name: score(predictions[name], task) for name, task in tasks.items()}
    mean = sum(float(str(entry["score"])) for entry in scores.values()) / len(scores)
    (folder / "report.json").write_text(json.dumps({SCORE_KEY: mean, "scores": scores}), encoding="utf-8")


if __name__ == "__main__":
    main()
