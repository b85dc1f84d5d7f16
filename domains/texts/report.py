#!/usr/bin/env python3
"""Scores each prediction, with feedback for the proposer. The answer must be the date alone."""

import csv
import json
import sys
from pathlib import Path

folder = Path(sys.argv[2])
expected = {task["question_id"]: task["expected"] for task in json.loads((folder / "tasks.json").read_bytes())}
scores = {}
with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
    for row in csv.DictReader(file):
        date = expected[row["question_id"]]
        right = row["prediction"].strip(' ."') == date
        scores[row["question_id"]] = {"score": float(right), "feedback": "" if right else f"It should be {date}."}
accuracy = sum(entry["score"] for entry in scores.values()) / len(expected)
(folder / "report.json").write_text(json.dumps({"accuracy": accuracy, "scores": scores}), encoding="utf-8")
