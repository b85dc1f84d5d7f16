"""A new user's first run: a plain classifier on the first 75 tasks of a set, with SmolLM3 in both roles."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from embedded import classifier

from hyperagents.models.local import SMOLLM3
from hyperagents.system.git import Repo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with tasks.json")
    parser.add_argument("--into", type=Path, required=True, help="a new folder, for a repository for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    tasks = json.loads((arguments.folder / "tasks.json").read_bytes())[:75]
    domain = {"builtin": "prompt", "tasks": "tasks.json", "scoring": "exact", "max_tokens": 16}
    config = {"target": "prompt.md", "model": SMOLLM3, "domains": {"intents": domain}}
    for seed in arguments.seeds:
        root = arguments.into / f"seed-{seed}"
        (root / ".hyperagents").mkdir(parents=True)
        (root / ".hyperagents/config.json").write_text(json.dumps(config))
        (root / "tasks.json").write_text(json.dumps(tasks))
        (root / "prompt.md").write_text(classifier(tasks))
        Repo.create(root, "Add a prompt and its tasks")
        began = time.monotonic()
        command = [sys.executable, "-m", "hyperagents", "evolve", "--generations", "6", "--seed", str(seed), "--json"]
        result = json.loads(subprocess.run([*command, "--yes"], cwd=root, stdout=subprocess.PIPE, check=True).stdout)
        scores = " to ".join(f"{result[side]['fitness']:.2f}" for side in ("baseline", "best"))
        spent = f"{result['spent']['proposals']} proposals, {result['spent']['task_runs']} task runs"
        print(f"seed {seed}: {result['verdict']}, {scores}, {spent}, {time.monotonic() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
