"""Our own time around a user's scripts, in large repositories and long runs, and the rate of a Dask cluster."""

from __future__ import annotations

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import hyperagents
from hyperagents.engine.executor import JOBS_A_CHECKPOINT
from hyperagents.spec.cells import Cell
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Finished, Started
from hyperagents.spec.jobs import JobResult, Trial
from hyperagents.spec.scores import Outcome
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import find_run

HARNESS = """read -r prompt < "$4"
{wait}
id=$(sed -n 's/.*"question_id": "\\(.*\\)".*/\\1/p' "$2")
printf 'question_id,prediction\\n%s,x\\n' "$id" > "$6/predictions.csv"
"""
REPORTER = """echo '{"score": 0.5}' > "$2/report.json"\n"""


def repository(root: Path, tasks: int, wait: float = 0, files: int = 0) -> Path:
    """Its harness takes one task at a time."""
    domain = {"harness": "d/harness.sh", "reporter": "d/report.sh", "batch_size": 1}
    contents = {
        "prompt.md": "Be kind.\n",
        "d/harness.sh": HARNESS.format(wait=f"sleep {wait}" * bool(wait)),
        "d/report.sh": REPORTER,
        "d/tasks.json": json.dumps([{"question_id": f"t{n}", "input": f"question {n}"} for n in range(tasks)]),
        ".hyperagents/config.json": json.dumps(
            {"target": "prompt.md", "domains": {"d": domain}, "proposer": {"operators": ["delete"]}}
        ),
    } | {f"src/{n // 100}/{n}.py": f"N = {n % 100}\n" for n in range(files)}
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "-c", "gc.auto=0"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *identity, *command], cwd=root, check=True)
    return root


def timed(root: Path, *arguments: str) -> tuple[float, str]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "hyperagents", *arguments]
    done = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True)
    return time.perf_counter() - began, done.stdout


def events_of(root: Path, *arguments: str) -> list[dict[str, Any]]:
    run = json.loads(timed(root, *arguments, "--json")[1])["run_id"]
    return [json.loads(line) for line in (root / "runs" / run / "journal.jsonl").read_text().splitlines()[1:]]


def jobs_a_second(root: Path, *flags: str) -> float:
    """From the start of the first job to the end of the last."""
    events = events_of(root, "evaluate", "--split", "all", *flags)
    starts, ends = ([e["at"] for e in events if e["event"] == kind] for kind in ("started", "finished"))
    return len(ends) / (ends[-1] - starts[0])


def call(root: Path) -> str:
    calls = 200
    with_us = 1 / jobs_a_second(repository(root, calls), "--workers", "1")
    out = next(root.glob("runs/*/evaluations/*"))
    began = time.perf_counter()
    for _ in range(calls):
        subprocess.run(
            ["bash", "d/harness.sh", "-", out / "tasks.json", "-", "prompt.md", "-", out], cwd=root, check=True
        )
        subprocess.run(["bash", "d/report.sh", "-", out], cwd=root, check=True)
    alone = (time.perf_counter() - began) / calls
    return (
        f"{1000 * (with_us - alone):.1f} ms of our own for each harness call, beside the scripts' {1000 * alone:.1f} ms"
    )


def start(root: Path) -> str:
    repository(root, 3, files=50_000)
    (root / "prompt.md").write_text("Be kind, though this is not committed.\n")
    began = time.time()
    first = next(e["at"] for e in events_of(root, "evolve", "--generations", "0") if e["event"] == "started")
    return f"{first - began:.1f} s from `evolve` to its first job, with 50,000 files"


def status(root: Path) -> str:
    timed(repository(root, 3), "evolve", "--generations", "0")
    run, state = find_run(ProjectStore.find(root), None)
    trial = Trial(cell=Cell(variant=state.started.baseline), domain="d", tasks=["0" * 16], purpose="full")
    cost, outcome = Cost(usd=0.01, task_runs=1), Outcome(score=1, output="An answer of some length. " * 8)
    result = JobResult(cost=cost, outcomes={"0" * 16: outcome})
    with run.journal.kept_open():
        for number in range(1, 100_001):
            for event in (Started(id=number, job=trial, reserved=cost), Finished(id=number, result=result)):
                state.tell(run.journal.append(event, sync=False))
            if number % JOBS_A_CHECKPOINT == 0:
                run.journal.append(state.checkpoint(), sync=False)
    times, outputs = zip(*(timed(root, "status") for _ in range(5)), strict=True)
    assert f"{state.spent.task_runs} task runs" in outputs[0]
    return f"{median(times):.2f} s for `status` on 100,000 jobs, in {run.journal.path.stat().st_size >> 20} MB"


def usage(root: Path) -> str:
    return f"{median(timed(root, '--help')[0] for _ in range(5)):.2f} s for `--help`"


def cluster(root: Path) -> str:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.support.cluster import Cluster

    rates = []
    for workers in (1, 4):
        own = repository(root / f"repository{workers}", 12 * workers, wait=1)
        with Cluster(root / f"cluster{workers}", workers) as running:
            rates.append(jobs_a_second(own, "--cluster", running.address))
    return f"{rates[1] / rates[0]:.2f} times one Dask worker's rate with four ({rates[1]:.2f} calls of 1 s a second)"


FIGURES: dict[str, Callable[[Path], str]] = {f.__name__: f for f in (call, start, status, usage, cluster)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    compileall.compile_dir(Path(hyperagents.__file__).parent, quiet=1)  # as installing it does
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as root:
            print(FIGURES[name](Path(root)), flush=True)


if __name__ == "__main__":
    main()
