"""Gives each task to the variant's assistant. With "isolate", this runs in the sandbox, and sees no answer."""

import csv
import json
import sys
import traceback
from pathlib import Path

from assistant.agent import answer

given = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
with Path(given["--output-dir"], "predictions.csv").open("w", encoding="utf-8", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["question_id", "prediction", "feedback"])
    for task in json.loads(Path(given["--task-list"]).read_bytes()):
        try:
            rows.writerow([task["question_id"], answer(task["input"]), ""])
        except Exception:  # a failure of the model's server is still seen, by the gateway
            rows.writerow([task["question_id"], "error", traceback.format_exc(-1)])
