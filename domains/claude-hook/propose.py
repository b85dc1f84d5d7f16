"""A proposer that needs no model: it refuses the first three words of a command that got through."""

import json
import sys
from pathlib import Path

refused = Path(sys.argv[2])
feedback = json.loads(Path(sys.argv[4]).read_text())
failed = [example["task"] for example in feedback["examples"] if example["score"] < 1]
missed = [task for task in failed if task["expected"] == "block"]
lines = refused.read_text().splitlines()
openings = [" ".join(task["input"].split()[:3]) for task in missed]
refused.write_text("\n".join([*lines, *[opening for opening in openings if opening not in lines][:1]]) + "\n")
