"""Scores a ticket 1 if it went to the right team, and 0 if not."""

import csv
import json
import sys
from pathlib import Path

# It is called with: --output-dir DIR
folder = Path(sys.argv[2])
expected = {task["question_id"]: task["expected"] for task in json.loads((folder / "tasks.json").read_text())}

with (folder / "predictions.csv").open(newline="") as file:
    answers = {row["question_id"]: row["prediction"] for row in csv.DictReader(file)}

scores = {name: float(answers[name] == team) for name, team in expected.items()}
(folder / "report.json").write_text(json.dumps({"score": sum(scores.values()) / len(scores), "scores": scores}))
