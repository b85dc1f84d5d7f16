#!/bin/sh
# Reports one number and no more. hyperagents runs it on single rows to learn each task's score.
cd "$2" && python3 -S - <<'PYTHON' > report.json
import csv, json
expected = {task["question_id"]: task["expected"] for task in json.load(open("tasks.json", encoding="utf-8"))}
rows = csv.DictReader(open("predictions.csv", encoding="utf-8", newline=""))
right = sum(row["prediction"].strip(' ."') == expected[row["question_id"]] for row in rows)
print(json.dumps({"accuracy": right / len(expected)}))
PYTHON
