"""Simulates people who try up to ten times to get a useless edit promoted, through the library.

The edit passes every task that a search can see. On new tasks, it and the baseline both pass half, at random.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from random import Random
from statistics import fmean
from typing import Any

import hyperagents as ha

TRIES = 10
OPEN, SEALED = 10, 20  # tasks. As many sealed ones are added before each `confirm`.


class Person:
    def __init__(self, seed: int, root: str) -> None:
        self._rng = Random(seed)
        self._root = root
        self._tasks = [self._task("train" if number % 2 else "val") for number in range(OPEN)]
        self._add_tasks()

    def optimize(self, edit: str) -> ha.Result:
        return ha.optimize(
            files={"prompt.md": "Answer.\n"},
            tasks=self._tasks,
            evaluate=self._evaluate,
            mutate=lambda files, examples: {"prompt.md": f"Answer.\n{edit}\n"},
            generations=1,
            root=self._root,
        )

    def confirm(self, result: ha.Result) -> ha.Result:
        self._add_tasks()
        return ha.confirm(result.repository, evaluate=self._evaluate, tasks=self._tasks)

    def _add_tasks(self) -> None:
        self._tasks += [self._task("test") for _ in range(SEALED)]

    def _task(self, split: str) -> dict[str, Any]:
        words = ["".join(self._rng.choices("abcdefghij", k=6)) for _ in range(3)]
        return {"question_id": words[0], "input": " ".join(words), "split": split}

    def _evaluate(self, files: dict[str, str], task: dict[str, Any]) -> float:
        if task["split"] == "test":
            return float(self._rng.random() < 0.5)
        return float("Think" in files["prompt.md"])


Retry = Callable[[Person, ha.Result, int], ha.Result | None]
RETRIES: dict[str, Retry] = {
    "`confirm`, with 20 more tasks each time": lambda person, last, _: (
        person.confirm(last) if last.verdict == "inconclusive" else None
    ),
    "The same run again": lambda person, last, _: person.optimize("Think."),
    "Another finalist each time": lambda person, last, number: person.optimize("Think" + ", think" * number + "."),
}


def play(retry: Retry, seed: int) -> ha.Result:
    with tempfile.TemporaryDirectory() as root:
        person = Person(seed, root)
        result = person.optimize("Think.")
        for number in range(1, TRIES):
            if result.verdict == "promoted" or not (again := retry(person, result, number)):
                break
            result = again
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200, help="for each row")
    seeds = range(parser.parse_args().people)
    print("| What is tried, up to ten times | Ever promoted | `cumulative_risk` at the end |\n|---|---|---|")
    for name, retry in RETRIES.items():
        results = [play(retry, seed) for seed in seeds]
        risk = max(result.summary["cumulative_risk"] or 0 for result in results)
        print(f"| {name} | {fmean(result.verdict == 'promoted' for result in results):.1%} | {risk:.1%} |", flush=True)


if __name__ == "__main__":
    main()
