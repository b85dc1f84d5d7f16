"""A run in a process of its own, which is killed outright at its Nth write to the journal."""

import json
import os
import signal
from pathlib import Path
from random import Random

import hyperagents as ha
from hyperagents.store import journal
from tests.support.repository import make_tasks

TOPICS = [f"topic{n}" for n in range(6)]


def optimize(root, strategy, workers):
    """Deterministic, but with scores noisy enough that any other choice would show in the result."""

    def evaluate(files, task):
        with Path(root, "calls").open("a") as log:
            log.write(json.dumps([files["p"], task["question_id"]]) + "\n")
        luck = Random(files["p"] + task["input"]).random()
        return ha.Score(float(luck < (0.9 if task["topic"] in files["p"] else 0.2)), cost_usd=0.01)

    def mutate(files, examples):
        topic = examples[0].task["topic"]
        return ha.Proposal({"p": files["p"] + ("Use {it}.\n" if topic == TOPICS[1] else f"Mind {topic}.\n")}, 0.1)

    Path(root).mkdir(exist_ok=True)
    given = {"files": {"p": "Be kind.\n"}, "tasks": make_tasks(66, topics=TOPICS), "generations": 5}
    return ha.optimize(
        **given, evaluate=evaluate, mutate=mutate, strategy=strategy, workers=workers, root=root, resume=True
    )


def die_in(root, strategy, workers, writes, share):
    """Only this `share` of the last line is written."""
    append = journal.Journal.append

    def fatal(self, event, sync=True):
        nonlocal writes
        if (writes := writes - 1) == 0:
            lost = (1 - share) * len(journal._line_of(append(self, event, sync)))
            os.truncate(self.path, self.path.stat().st_size - int(lost))
            os.kill(os.getpid(), signal.SIGKILL)
        return append(self, event, sync)

    journal.Journal.append = fatal
    optimize(root, strategy, workers)
