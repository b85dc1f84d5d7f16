"""Stands in for a model that edits the prompt: it adds a rule for the commonest long word in the failed tickets."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

# It is called with: --agent-path PATH --feedback FILE
prompt, feedback = map(Path, sys.argv[2:5:2])
text = prompt.read_text()
failed = [example["task"] for example in json.loads(feedback.read_text())["examples"] if example["score"] < 1]
words = Counter((word, task["expected"]) for task in failed for word in re.findall(r"\w{6,}", task["input"].lower()))

for (word, team), _ in words.most_common():
    if word not in text:
        prompt.write_text(f'{text}- If it mentions "{word}", reply {team}.\n')
        break
