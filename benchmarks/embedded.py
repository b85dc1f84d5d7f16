"""What the benchmarks on SmolLM3 share: the model as a worker and as our proposer, and a file of results."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from joblib import Memory

from hyperagents.builtin.scoring import exact
from hyperagents.formats.front_matter import body_start
from hyperagents.models.catalog import Catalog
from hyperagents.models.local import SMOLLM3
from hyperagents.models.messages import Body, answer_of
from hyperagents.models.meter import Allowance, Meter, Waiting
from hyperagents.models.prices import Pricing
from hyperagents.proposing.guard import Guard
from hyperagents.proposing.reflect import reflect
from hyperagents.proposing.request import ProposalRequest, ScoredExample
from hyperagents.spec.config import ModelChoice, ProposerConfig, parse_config
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Splits, Task
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot

Row = dict[str, Any]
FILE = "prompt.md"
_CHOICE, _CATALOG = ModelChoice(model=SMOLLM3), Catalog()


class RecordingMeter(Meter):
    """Keeps each reply, so that it can be read afterwards."""

    def __init__(self) -> None:
        waiting = Waiting(3600.0, 0.0, threading.Event())
        super().__init__(_CATALOG.get(_CHOICE), None, Pricing(_CHOICE, {}), Allowance(0.0), waiting)
        self.replies: list[str] = []

    def complete(self, request: Body, *rest: Any) -> Body:
        reply = super().complete(request, *rest)
        self.replies.append(answer_of(reply))
        return reply


def ask(system: str, question: str, max_tokens: int) -> tuple[str, bool]:
    """The reply, and whether it was cut off."""
    request = {"system": system, "max_tokens": max_tokens, "messages": [{"role": "user", "content": question}]}
    reply = RecordingMeter().complete(request)
    return answer_of(reply), reply["stop_reason"] == "max_tokens"


class Results:
    """A file of JSON lines, so that a benchmark goes on from where it stopped.

    The model decodes greedily, so its replies are kept beside that file, and none is waited for twice.
    """

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self.rows: list[Row] = [json.loads(line) for line in path.read_text().splitlines()]
        self.ask = Memory(path.parent / "replies", verbose=0).cache(ask)

    def missing(self, keys: Sequence[Sequence[object]]) -> Iterator[Any]:
        return (key for key in keys if list(key) not in [row["key"] for row in self.rows])

    def add(self, key: Sequence[object], **figures: object) -> None:
        self.rows.append({"key": list(key), **figures})
        with self._path.open("a") as file:
            print(json.dumps(self.rows[-1]), file=file)

    def run(self, prompt: str, task: Row, max_tokens: int = 16) -> Outcome:
        """As the `prompt` domain does, with exact scoring."""
        answer, is_cut_off = self.ask(prompt[body_start(prompt) :], task["input"], max_tokens)
        score, feedback = exact(answer, task["expected"], 0)
        return Outcome(score=score, output=answer, feedback=feedback, ending="cut off" if is_cut_off else None)

    def accuracy(self, prompt: str, tasks: Sequence[Row], max_tokens: int = 16) -> float:
        return fmean(self.run(prompt, task, max_tokens).score for task in tasks)


def classifier(tasks: Sequence[Row]) -> str:
    categories = ", ".join(sorted({task["expected"] for task in tasks}))
    return f"Classify the customer's message into one of these categories: {categories}.\nAnswer with the category.\n"


def propose(meter: Meter, baseline: str, parent: str, results: Sequence[tuple[Row, Outcome]], rng: Random) -> str:
    """One proposal of `reflect`, held to the guard. Raises `Refused`."""
    examples = [
        ScoredExample("tasks", Task(key=task["question_id"], cluster=task["question_id"], data=task), outcome)
        for task, outcome in results
    ]
    variants = [Variant({FILE: text.encode()}) for text in (baseline, parent)]
    elsewhere = Task(key="sealed", cluster="sealed", data={"question_id": "sealed", "input": "Not shown"})
    splits = Splits(learn=[example.task for example in examples], sealed=[elsewhere])
    guard = Guard(Snapshot([FILE], variants[0], Variant({})), {"tasks": splits}, parse_config({"domains": {}}))
    brief = ProposalRequest(
        variants[1], examples, [], [], guard.rules, lambda variant: guard.check(variant, variants[1]), rng
    )
    return reflect(brief, meter, ProposerConfig(), None).variant.texts[FILE]
