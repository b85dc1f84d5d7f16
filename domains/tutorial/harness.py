"""Stands in for a model: it obeys the first rule of the prompt that fits a ticket, and knows nothing else."""

import csv
import json
import re
import sys
from pathlib import Path

# It is called with: --task-list FILE --agent-path PATH --output-dir DIR --num-samples N
task_list, prompt, folder = map(Path, sys.argv[2:7:2])
rules = re.findall(r'mentions "(\w+)", reply (\w+)', prompt.read_text())

with (folder / "predictions.csv").open("w", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["question_id", "prediction"])
    for task in json.loads(task_list.read_text()):
        team = next((team for word, team in rules if word in task["input"].lower()), "unknown")
        rows.writerow([task["question_id"], team])
