"""A repository whose target is a small Python package, and proposers that change it."""

import sys
import textwrap

from tests.support.repository import PYTHON

CLOCK = "def solve(seconds):\n    return str(seconds)\n"
UNITS = 'def spoken(seconds):\n    m, s = divmod(int(seconds), 60)\n    return f"{m}m {s}s"\n'
USES_UNITS = "from app.units import spoken\n\n\ndef solve(seconds):\n    return spoken(seconds)\n"
HARNESS = """
from app.clock import solve
with open(sys.argv[6] + "/predictions.csv", "w", newline="") as file:
    rows = [(task["question_id"], solve(task["input"])) for task in json.load(open(sys.argv[2]))]
    csv.writer(file).writerows([("question_id", "prediction"), *rows])
"""
REPORTER = """
right = {task["question_id"]: task["expected"] for task in json.load(open(sys.argv[2] + "/tasks.json"))}
rows = csv.DictReader(open(sys.argv[2] + "/predictions.csv", newline=""))
scores = {row["question_id"]: float(row["prediction"] == right[row["question_id"]]) for row in rows}
if not os.path.exists(sys.argv[2] + "/report.json"):
    json.dump({"score": sum(scores.values()) / len(scores), "scores": scores}, open(sys.argv[2] + "/report.json", "w"))
"""
TESTS = """
import json, pathlib, pytest
from app.clock import solve

CASES = json.loads(pathlib.Path("evals/tasks.json").read_text())

@pytest.mark.parametrize("case", CASES, ids=lambda case: case["question_id"])
def test_solve(case):
    assert solve(case["input"]) == case["expected"]
"""
DOMAINS = {
    "script": {"harness": "evals/run.py", "reporter": "evals/score.py"},
    "function": {"builtin": "prompt", "run": "app.clock:solve", "tasks": "evals/tasks.json"},
    "pytest": {"builtin": "pytest", "tests": "evals/test_clock.py"},
}
TASKS = [
    {"question_id": f"task-{n}", "input": str(n), "expected": "{}m {}s".format(*divmod(n, 60))}
    for n in range(61, 2500, 37)
]


def with_program(repo, kind="script", **keys):
    """`solve` should turn "61" into "1m 1s"."""
    repo.write("app/__init__.py", "")
    repo.write("app/clock.py", CLOCK)
    repo.write("app/old.py", "UNUSED = 'nothing imports this file'\n")
    repo.write("evals/run.py", PYTHON + HARNESS)
    repo.write("evals/score.py", PYTHON + REPORTER)
    repo.write("evals/test_clock.py", TESTS)
    repo.write("evals/tasks.json", TASKS)
    repo.write(".gitignore", "__pycache__/\n*.log\n")
    repo.configure(target="app", domains={"clock": DOMAINS[kind] | {"isolate": True, "max_task_cost_usd": 0} | keys})
    repo.commit()
    return repo


def proposing(repo, files, before="", **keys):
    """A proposer that writes these files of the target, and deletes those that are none."""
    script = f"""
{textwrap.dedent(before)}
for name, text in {files!r}.items():
    path = os.path.join(os.environ["HYPERAGENTS_VARIANT_DIR"], name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if text is not None:
        open(path, "w").write(text)
    elif os.path.exists(path):
        os.remove(path)
"""
    repo.write("propose.py", f"#!{sys.executable} -S\nimport json, os, sys\n{script}")
    repo.configure(proposer={"command": "propose.py", **keys})
    repo.commit()
