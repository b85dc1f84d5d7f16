"""Evolve a plain classification prompt on the embedded model, then score the result once on tasks that it never saw.

The folder holds `tasks.json`, which the run may use, and `final.json`, which it may not.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def hyperagents(root: Path, *arguments: str) -> Any:
    command = [sys.executable, "-m", "hyperagents", *arguments, "--json"]
    return json.loads(
        subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout
    )


def configure(root: Path, tasks: Path) -> None:
    domain = {
        "builtin": "prompt",
        "tasks": str(tasks),
        "max_tokens": 8,
        "input_template": "Message: {input}\nCategory:",
    }
    config = {"target": "prompt.md", "model": "local", "domains": {"intents": domain}}
    (root / ".hyperagents").mkdir(exist_ok=True)
    (root / ".hyperagents/config.json").write_text(json.dumps(config))


def set_up(root: Path, folder: Path) -> None:
    labels = ", ".join(sorted({task["expected"] for task in json.loads((folder / "tasks.json").read_bytes())}))
    subprocess.run(["git", "init", "--quiet", root], check=True)
    (root / "prompt.md").write_text(
        f"Classify the customer's message into one of these intents: {labels}.\nAnswer with the intent only.\n"
    )
    configure(root, folder / "tasks.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--seed", default="0")
    parser.add_argument("--max-task-runs", default="1000")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, began = Path(scratch), time.monotonic()
        set_up(root, arguments.folder)
        flags = "--strategy", "generational", "--seed", arguments.seed, "--max-task-runs", arguments.max_task_runs
        run = hyperagents(root, "evolve", *flags)
        seconds = time.monotonic() - began
        configure(root, arguments.folder / "final.json")
        before, after = (
            hyperagents(root, "evaluate", run[side]["commit"], "--split", "all")["fitness"]
            for side in ("baseline", "best")
        )
    print(
        f"{run['verdict']} after {run['spent']['task_runs']} task runs and {seconds:.0f} s. Sealed gain: {run['gain']}"
    )
    print(f"final.json: {before:.3f} to {after:.3f} ({100 * (after - before):+.1f} points)")


if __name__ == "__main__":
    main()
