"""The home page and `status --all` with many finished runs, and two files that would take all the memory.

python benchmarks/many_runs.py [--runs 200 2000]
"""

import argparse
import contextlib
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import openpyxl
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.repository import Repository
from tests.support.service import serving

GB = 1 << 30


def measured(repo: Repository, *arguments: str, is_capped: bool = False) -> str:
    """The wall time and the peak memory of one command. A capped one has 1 GB and 10 s."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (GB, GB))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    began = time.monotonic()
    command = [sys.executable, "-m", "hyperagents", *arguments]
    child = subprocess.Popen(command, cwd=repo.root, stdout=subprocess.DEVNULL, preexec_fn=cap if is_capped else None)
    peak = 0
    while child.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, psutil.Process(child.pid).memory_info().rss)
        time.sleep(0.01)
    return f"{time.monotonic() - began:.2f} s, {peak / 2**20:.0f} MB, exit {child.returncode}"


def copy_run(repo: Repository, name: str, lines: str, numbers: range) -> None:
    """Each copy is an undecided promotion, with its lines in the ledger."""
    for number in numbers:
        other = f"20200101-{number:06d}"
        folder = repo.root / "runs" / other
        shutil.copytree(repo.root / "runs" / name, folder, ignore=shutil.ignore_patterns("evaluations", "summary.json"))
        (folder / "journal.jsonl").write_text((folder / "journal.jsonl").read_text().replace(name, other))
        with (repo.root / ".git/hyperagents/ledger.jsonl").open("a") as ledger:
            ledger.write(lines.replace(name, other))


def many_runs(repo: Repository, counts: list[int]) -> None:
    name = repo.evolve("--generations", 3)["run_id"]
    lines = repo.read(".git/hyperagents/ledger.jsonl").partition("\n")[2]
    for before, count in zip([1, *counts], counts, strict=False):
        copy_run(repo, name, lines, range(before, count))
        with serving(repo) as client:
            client.get("/healthz")
            seconds = client.get("/").raise_for_status().elapsed.total_seconds()
            memory = psutil.Process(client.process.pid).memory_info().rss / 2**20
        print(f"{count} runs: the home page, from a new server: {seconds:.2f} s, {memory:.0f} MB")
        print(f"  status --all, once, making the summaries that these copies lack: {measured(repo, 'status', '--all')}")
        print(f"  status --all: {measured(repo, 'status', '--all')}")
        print(f"  status --all --json: {measured(repo, 'status', '--all', '--json')}", flush=True)


def hostile_files(repo: Repository) -> None:
    book = openpyxl.Workbook()
    book.active.append(["input", "expected"])
    for number in range(60):
        book.active.append([f"question {number}", "answer"])
    book.active["Z1048576"].number_format = "0.00"
    book.save(repo.root / "far.xlsx")
    levels = (f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 10))
    repo.write("aliases.yaml", "- input: hello\n  l0: &l0 [lol]\n" + "".join(levels))
    for name in ("far.xlsx", "aliases.yaml"):
        print(f"inspect {name}, under 1 GB and 10 s: {measured(repo, 'inspect', name, is_capped=True)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[200, 2000])
    for variable in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE"))]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as scratch:
        project = Repository.create(Path(scratch) / "project")
        project.write("prompt.md", "You are a support agent.\n")
        project.add_domain("support", 300)
        project.set_proposer()
        project.configure(target="prompt.md")
        project.commit()
        with contextlib.chdir(project.root):
            many_runs(project, parser.parse_args().runs)
        hostile_files(project)
