"""The service under load. Give `pages` or `viewers` to run only that."""

import contextlib
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from hyperagents.spec.cells import Cell
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Evaluated, Finished, Proposed, Started
from hyperagents.spec.jobs import JobResult, Trial
from hyperagents.spec.scores import Outcome
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import find_run
from tests.support.repository import Repository
from tests.support.service import ended, serving


def pages(repo):
    """A real run's journal, with 1,000 made-up generations of 100 jobs each put in before its verdict.

    Beside it is a real comparison with 100,000 results.
    """
    repo.evolve("--generations", 3)
    run, state = find_run(ProjectStore.find(repo.root), None)
    data = run.journal.path.read_bytes()
    cut = data.rfind(b"\n", 0, data.index(b'"event":"search_ended"')) + 1
    run.journal.path.write_bytes(data[:cut])
    trial = Trial(cell=Cell(variant=state.started.baseline), domain="support", tasks=["0" * 16], purpose="full")
    cost, standing = Cost(usd=0.01, task_runs=1), state.archive.entries[0].standing
    result = JobResult(cost=cost, outcomes={"0" * 16: Outcome(score=1, output="An answer of some length. " * 8)})
    with run.journal.kept_open():
        for n in range(100, 1100):
            events = [
                Proposed(
                    generation=n,
                    parent=n - 1 if n % 10 else 0,
                    variant=trial.cell.variant,
                    operator="command",
                    summary="a change",
                )
            ]
            for job in range(100 * n, 100 * n + 100):
                events += [Started(id=job, job=trial, reserved=cost), Finished(id=job, result=result)]
            for event in (*events, Evaluated(generation=n, standing=standing)):
                state.tell(run.journal.append(event, sync=False))
            run.journal.append(state.checkpoint(), sync=False)
    with run.journal.path.open("ab") as file:
        file.write(data[cut:])
    repo.add_domain("many", 16_667, batch_size=100, splits=["test"])  # two cells, three times each
    repo.write("other.md", "Handle refunds.\n")
    compared = repo.json("compare", "other.md", "--domain", "many")["run_id"]
    repo.git("checkout", ".hyperagents")
    for path in ("/", f"/runs/{run.id}", f"/runs/{run.id}/review", f"/runs/{compared}", "/domains", "/launch"):
        with serving(repo) as client:
            client.get("/healthz")
            first, again = (client.get(path).raise_for_status().elapsed.total_seconds() for _ in range(2))
            print(f"{path}: {first:.2f} s from a new server, then {again:.2f} s", flush=True)


def viewers(repo):
    """Each viewer does as the page does: it fetches the page on each event. The harness waits 0.1 s a task."""
    repo.add_domain("support", before="time.sleep(0.1 * len(tasks))", batch_size=5)

    def watch(client, run):
        with client.stream("GET", f"/api/runs/{run}/events") as stream:
            for _ in filter(None, stream.iter_lines()):
                client.get(f"/runs/{run}")

    with serving(repo) as client:
        for count in (0, 50, 0, 50):
            for kept in (repo.root / ".git/hyperagents").glob("[cl]*"):  # the cache and the ledger
                kept.unlink()
            run = client.post("/api/runs", json={"generations": 3, "workers": 1}).json()["run_id"]
            threads = [threading.Thread(target=watch, args=(client, run)) for _ in range(count)]
            for thread in threads:
                thread.start()
            while b'"event":"ended"' not in (repo.root / "runs" / run / "journal.jsonl").read_bytes():
                time.sleep(1)
            for thread in threads:
                thread.join()
            runs = ended(client, run)["spent"]["task_runs"]
            times = [event["at"] for event in repo.events(run) if event["event"] in ("started", "finished")]
            print(
                f"{count} viewers: {times[-1] - times[0]:.1f} s for {runs} task runs",
                flush=True,
            )


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE"))]:
        del os.environ[name]
    for measure in (own for own in (pages, viewers) if own.__name__ in sys.argv or not sys.argv[1:]):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            repo = Repository.create(Path(scratch) / "project")
            repo.write("prompt.md", "You are a support agent.\n")
            repo.add_domain("support")
            repo.set_proposer()
            repo.configure(target="prompt.md")
            repo.commit()
            with contextlib.chdir(repo.root):
                measure(repo)
