"""The projects whose stored runs are in `fixtures/`. The release made them with this code, so do not change it."""

import json
import sys

import hyperagents
from tests.support.repository import Repository, make_tasks

# Whole files, with no path of any machine in them. `KILL_AT` ends the run outright, at that call of the harness.
HARNESS = """import csv, json, os, signal, sys
tasks, prompt, out = json.load(open(sys.argv[2])), open(sys.argv[4], encoding="utf-8").read(), sys.argv[6]
if os.environ.get("KILL_AT"):
    with open("../calls", "a") as calls:
        calls.write(".")
    if os.path.getsize("../calls") == int(os.environ["KILL_AT"]):
        os.kill(os.getppid(), signal.SIGKILL)
        sys.exit(1)
rows = [(t["question_id"], t["expected"] if f"Handle {t['topic']}." in prompt else "no idea") for t in tasks]
with open(out + "/predictions.csv", "w", newline="") as file:
    csv.writer(file).writerows([("question_id", "prediction"), *rows])
"""
REPORTER = """import csv, json, sys
out = sys.argv[2]
expected = {task["question_id"]: task["expected"] for task in json.load(open(out + "/tasks.json"))}
rows = csv.DictReader(open(out + "/predictions.csv", newline=""))
scores = {row["question_id"]: float(row["prediction"] == expected[row["question_id"]]) for row in rows}
json.dump({"score": sum(scores.values()) / len(scores), "scores": scores}, open(out + "/report.json", "w"))
"""
PROPOSER = """import json, os, sys
failed = sorted(e["task"]["topic"] for e in json.load(open(sys.argv[4]))["examples"] if e["score"] < 1)
with open(sys.argv[2], "a", encoding="utf-8") as file:
    file.write(f"Handle {failed[0]}.\\n" if failed else "")
with open(os.environ["HYPERAGENTS_MEMORY"], "w") as file:
    file.write("One topic at a time works.")
"""
BASELINE = "You are a support agent. Café → 日本語\n"
EVOLVE = ("--generations", "3", "--workers", "1", "--yes")


def tasks():
    """The last three are near-copies of others, so that clusters have more than one member."""
    plain = make_tasks(72)
    return plain + [task | {"question_id": f"c{n}", "input": task["input"].upper()} for n, task in enumerate(plain[:3])]


def script_project(root):
    repo = Repository.create(root)
    repo.write("prompt.md", BASELINE)
    repo.write("support/tasks.json", tasks())
    for name, code in (("support/harness.py", HARNESS), ("support/report.py", REPORTER), ("propose.py", PROPOSER)):
        repo.write(name, code)
    domain = {"harness": "support/harness.py", "reporter": "support/report.py", "can_ensemble": True}
    repo.configure(target="prompt.md", domains={"support": domain}, proposer={"command": "propose.py"})
    repo.commit()
    return repo


def model_project(root):
    """Its models are at `ANTHROPIC_BASE_URL`."""
    repo = Repository.create(root)
    repo.write("prompt.md", BASELINE)
    repo.write("tasks.json", tasks())
    repo.configure(target="prompt.md", domains={"answers": {"builtin": "prompt", "tasks": "tasks.json"}})
    repo.commit()
    return repo


def model(request):
    """A worker, and a proposer that writes its edits as the release asked for them."""
    if "output_config" in request:
        edit = {"path": "prompt.md", "old": "", "new": "Handle refunds."}
        return json.dumps({"summary": "refunds", "edits": [edit], "memory": "Name the topic."})
    topic = request["messages"][0]["content"].split()[-1].lower()
    return f"see {topic} desk" if f"Handle {topic}." in str(request["system"]) else "no idea"


def optimize(root, stop_at=sys.maxsize):
    """Raises `KeyboardInterrupt` at that call of `evaluate`."""
    calls = []

    def evaluate(files, task):
        calls.append(task)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return hyperagents.Score(float(task["topic"] in files["p.md"]), "Mind the topic.", 0.01, "an answer")

    def mutate(files, examples):
        return hyperagents.Proposal({"p.md": f"{files['p.md']}Mind {examples[0].task['topic']}.\n"}, 0.1)

    given = {"files": {"p.md": BASELINE}, "tasks": tasks(), "evaluate": evaluate, "mutate": mutate}
    return hyperagents.optimize(**given, generations=3, max_cost_usd=20, root=root, resume=True)
