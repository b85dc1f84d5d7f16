"""Evolve the `python-agent` example with the embedded model, which both routes its requests and writes the edits.

python benchmarks/code_target.py [--seeds 3] [--generations 5] [--self-improve] [--keep FOLDER]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hyperagents.models.local import SMOLLM3


def hyperagents(folder: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "hyperagents", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--generations", type=int, default=5)
    parser.add_argument("--self-improve", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the repositories")
    given = parser.parse_args()
    top = given.keep or Path(tempfile.mkdtemp())
    top.mkdir(exist_ok=True)
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        project = top / f"seed-{seed}"
        hyperagents(top, "demo", "--example", "python-agent", "--dir", project)
        config = project / ".hyperagents/config.json"
        config.write_text(json.dumps(json.loads(config.read_bytes()) | {"model": SMOLLM3}))
        flags = ["--self-improve"] if given.self_improve else []
        began = time.monotonic()
        run = json.loads(
            hyperagents(
                project, "evolve", "--json", "--seed", seed, "--generations", given.generations, "--workers", 1, *flags
            )
        )
        print(
            f"seed {seed}: {run['verdict']}, {run['baseline']['fitness']:.2f} to {run['best']['fitness']:.2f} on "
            f"{run['best']['tasks']} {run['best']['split']} tasks, {run['spent']['task_runs']} task runs, "
            f"{(time.monotonic() - began) / 60:.1f} min",
            flush=True,
        )


if __name__ == "__main__":
    main()
