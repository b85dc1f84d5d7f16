"""A user's repository, with real scripts. A task is answered rightly once the prompt has a rule for its topic."""

import json
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from click.testing import CliRunner

from hyperagents.cli import cli

SOURCE = Path(__file__).parents[2]
TOPICS = ["refunds", "shipping", "invoices"]
PYTHON = f"#!{sys.executable} -S\nimport csv, json, os, sys, time\n"
HARNESS = """
tasks, prompt, out = json.load(open(sys.argv[2])), open(sys.argv[4], encoding="utf-8").read(), sys.argv[6]
with open(LOG, "a") as log:
    log.write(json.dumps({"domain": os.environ["HYPERAGENTS_DOMAIN"], "prompt": prompt, "tasks": tasks}) + "\\n")
def answer(task):
    return task["expected"] if f"Handle {task['topic']}." in prompt else "no idea"
BEFORE
with open(out + "/predictions.csv", "w", newline="") as file:
    csv.writer(file).writerows([("question_id", "prediction"), *((t["question_id"], answer(t)) for t in tasks)])
"""
REPORTER = """
out = sys.argv[2]
expected = {str(task["question_id"]): task["expected"] for task in json.load(open(out + "/tasks.json"))}
rows = list(csv.DictReader(open(out + "/predictions.csv", newline="")))
scores = {row["question_id"]: float(row["prediction"] == expected[row["question_id"]]) for row in rows}
report = {"score": sum(scores.values()) / len(scores), "scores": scores}
AFTER
json.dump(report, open(out + "/report.json", "w"))
"""
PROPOSER = """
path, feedback = sys.argv[2], json.load(open(sys.argv[4]))
with open(LOG, "a") as log:
    log.write(json.dumps(feedback) + "\\n")
text = open(path, encoding="utf-8", newline="").read()
failed = sorted(example["task"].get("topic", "") for example in feedback["examples"] if example["score"] < 1)
EDIT
open(path, "w", encoding="utf-8", newline="").write(text)
"""
FIX_A_TOPIC = 'text += f"Handle {failed[0]}.\\n" if failed else ""'


def make_tasks(count, prefix="t", topics=TOPICS):
    return [
        {
            "question_id": f"{prefix}{n}",
            "input": f"{prefix} question {n} on {topics[n % len(topics)]}",
            "expected": f"see {topics[n % len(topics)]} desk",
            "topic": topics[n % len(topics)],
        }
        for n in range(count)
    ]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class Repository:
    root: Path
    strategy: str | None = None  # for runs that name none

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        repository = cls(root)
        repository.git("init", "-q", "-b", "main")
        return repository

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True).stdout.decode()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    @property
    def config(self):
        path = self.root / ".hyperagents/config.json"
        return json.loads(path.read_text()) if path.exists() else {"domains": {}}

    def configure(self, **keys):
        self.write(".hyperagents/config.json", {k: v for k, v in (self.config | keys).items() if v is not None})

    def add_domain(self, name, tasks=90, before="", after="", **fields):
        """`before` runs in the harness before it answers, and `after` in the reporter before it writes."""
        harness = HARNESS.replace("LOG", self._log_name("calls")).replace("BEFORE", textwrap.dedent(before))
        self.write(f"{name}/harness.py", PYTHON + harness)
        self.write(f"{name}/report.py", PYTHON + REPORTER.replace("AFTER", textwrap.dedent(after)))
        self.write(f"{name}/tasks.json", make_tasks(tasks, name) if isinstance(tasks, int) else tasks)
        domain = {"harness": f"{name}/harness.py", "reporter": f"{name}/report.py", **fields}
        self.configure(domains=self.config["domains"] | {name: domain})

    def set_proposer(self, edit=FIX_A_TOPIC):
        script = PROPOSER.replace("LOG", self._log_name("feedback")).replace("EDIT", textwrap.dedent(edit))
        self.write("propose.py", PYTHON + script)
        self.configure(proposer={"command": "propose.py"})

    def log(self, name):
        """`calls` has each call of a harness, and `feedback` each of the proposer."""
        path = self.root.parent / f"{name}.log"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def run(self, *arguments, code=0):
        result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--json", code=code).stdout)

    def evolve(self, *arguments, code=0):
        chosen = self.strategy and not {"--strategy", "--resume", "--goal"} & set(arguments)
        return self.json("evolve", *arguments, *(["--strategy", self.strategy] if chosen else []), code=code)

    def spawn(self, *arguments):
        command = [sys.executable, "-c", f"import sys; sys.path[0] = {str(SOURCE)!r}; import hyperagents.__main__"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen([*command, *arguments], cwd=self.root, text=True, **pipes)

    def events(self, run_id, kind=None):
        lines = self.read(f"runs/{run_id}/journal.jsonl").splitlines()[1:]
        return [event for event in map(json.loads, lines) if kind in (None, event["event"])]

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/hyperagents").split()

    def _log_name(self, name):
        return repr(str(self.root.parent / f"{name}.log"))
