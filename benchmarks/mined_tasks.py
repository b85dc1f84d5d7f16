"""Score tasks from `tasks mine --from-git` through the real Claude Code: once with each real fix, once with no work.

Run it in a clone in which they have been mined. A scripted model on loopback applies the commit's code, less its tests.
"""

from __future__ import annotations

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.claude import asked, results
from tests.support.server import Server, calls

TASKS = Path(".hyperagents/domains/claude-md/commits.json")
PIECE = 8000  # characters in one command


def commands_for(task: dict) -> list[str]:
    left_out = [f":!{name}" for name in task["verify"]["files"]]
    revisions = task["setup"]["revision"], task["verify"]["revision"]
    diff = ["git", "diff", "--binary", *revisions, "--", ".", ":!.hyperagents", ":!CLAUDE.md", *left_out]
    patch = base64.b64encode(subprocess.run(diff, capture_output=True, check=True).stdout).decode()
    pieces = [f"echo {patch[start : start + PIECE]} >> fix.base64" for start in range(0, len(patch), PIECE)]
    return [*pieces, "base64 -d fix.base64 | git apply"]


def main() -> None:
    tasks = json.loads(TASKS.read_bytes())
    commands = {task["input"].strip(): commands_for(task) for task in tasks}

    def fixer(request: dict) -> object:
        left = commands[asked(request)][len(results(request)) :]
        return calls(("Bash", {"command": left[0]})) if left else "Done."

    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC", "CLAUDE"))}
    for name, model in (("the real fix", fixer), ("no work", lambda request: "Done.")):
        with Server() as server:
            server.answer = model
            variables = inherited | {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "made-up"}
            command = ["hyperagents", "evaluate", "--domain", "claude-md", "--split", "all", "--json", *sys.argv[1:]]
            result = json.loads(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)
        print(f"With {name}: {result['fitness']:.3f} on {result['tasks']} tasks", flush=True)


if __name__ == "__main__":
    main()
