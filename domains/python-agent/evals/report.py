"""Scores the predictions. It runs after the harness, outside the sandbox, and has the answers."""

import csv
import json
import sys
from pathlib import Path

folder = Path(sys.argv[2])
expected = {task["question_id"]: task["expected"] for task in json.loads((folder / "tasks.json").read_bytes())}
with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
    scores = {
        row["question_id"]: float(row["prediction"] == expected[row["question_id"]]) for row in csv.DictReader(file)
    }
(folder / "report.json").write_text(json.dumps({"score": sum(scores.values()) / len(scores), "scores": scores}))
