"""The time and the peak memory of `tasks mine` on 1 GB of made-up transcripts, one line of which has 100 MB."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def row(kind, block):
    return json.dumps({"type": kind, "message": {"content": [block]}}) + "\n"


with tempfile.TemporaryDirectory() as scratch:
    root, filler = Path(scratch), row("user", {"type": "tool_result", "content": "the finder said " * 3000})
    subprocess.run(["git", "init", "--quiet", scratch], check=True)
    (root / ".claude/agents").mkdir(parents=True)
    (root / ".claude/agents/finder.md").write_text("---\nname: finder\ndescription: Finds.\n---\nFind.\n")
    with (root / "session.jsonl").open("w") as file:
        file.writelines(["finder " * 150_000] * 100 + ["\n"])
        for n in range(20_000):
            given = {"subagent_type": "finder", "prompt": f"Find item {n}"}
            file.write(filler + row("assistant", {"name": "Agent", "id": str(n), "input": given}))
    began, flags = time.monotonic(), ["--transcripts", "session.jsonl", "--limit", "100000", "--dry-run"]
    subprocess.run([sys.executable, "-m", "hyperagents", "tasks", "mine", "finder", *flags], cwd=root, check=True)
    size, peak = (root / "session.jsonl").stat().st_size, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{size / 1e9:.2f} GB in {time.monotonic() - began:.0f} s, with a peak of {peak / 1024:.0f} MB")
