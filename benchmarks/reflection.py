"""Our `reflect` beside GEPA's own reflection, with SmolLM3 as worker and proposer, scored on `final.json`.

Both propose inside GEPA's search, from the same tasks and with the same limits, so only the proposer differs. It takes
hours at its defaults, and goes on from where it stopped.
"""

from __future__ import annotations

import argparse
import json
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, stdev
from typing import Any

import gepa
from embedded import RecordingMeter, Results, Row, classifier, propose

from hyperagents.errors import Refused

PROPOSERS = ("ours", "gepa")
REFLECTION_TOKENS = 1000


class Adapter:
    propose_new_texts: Any = None  # so GEPA reflects in its own way

    def __init__(self, results: Results) -> None:
        self._results = results
        self.task_runs = self.proposals = 0

    def evaluate(self, batch: list[Row], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        self.task_runs += len(batch)
        outcomes = [self._results.run(candidate["prompt"], task) for task in batch]
        scores, trajectories = [outcome.score for outcome in outcomes], list(zip(batch, outcomes, strict=True))
        return gepa.EvaluationBatch(outputs=scores, scores=scores, trajectories=trajectories)

    def make_reflective_dataset(self, candidate: Any, batch: Any, components: Any) -> Any:
        """GEPA is told all that our proposer is, in the fields that its own adapter uses."""
        self.proposals += 1
        self.latest = batch.trajectories
        return {
            "prompt": [
                {
                    "Inputs": task["input"],
                    "Generated Outputs": outcome.output,
                    "Feedback": (outcome.feedback or "Correct.") + (" (It was cut off.)" if outcome.ending else ""),
                }
                for task, outcome in batch.trajectories
            ]
        }

    def log(self, message: str) -> None:
        pass


def search(results: Results, tasks: list[Row], proposer: str, seed: int, limits: argparse.Namespace) -> Row:
    baseline, adapter, rng = classifier(tasks), Adapter(results), Random(seed)

    def ours(candidate: dict[str, str], dataset: Any, components: Any) -> dict[str, str]:
        try:
            return {"prompt": propose(RecordingMeter(), baseline, candidate["prompt"], adapter.latest, rng)}
        except Refused:
            return candidate

    if proposer == "ours":
        adapter.propose_new_texts = ours
    shuffled = Random(seed).sample(tasks, len(tasks))
    best = gepa.optimize(
        seed_candidate={"prompt": baseline},
        trainset=shuffled[limits.validation :],
        valset=shuffled[: limits.validation],
        adapter=adapter,
        logger=adapter,
        reflection_lm=lambda question: results.ask("", question, REFLECTION_TOKENS)[0],
        stop_callbacks=lambda state: adapter.task_runs >= limits.task_runs or adapter.proposals >= limits.proposals,
        seed=seed,
    ).best_candidate["prompt"]
    return {"prompt": best, "task_runs": adapter.task_runs, "proposals": adapter.proposals}


def report(rows: list[Row]) -> None:
    print("| Tasks | Proposer | Seeds | Before | Gain | Task runs | Proposals |\n" + "|---" * 7 + "|")
    for name, proposer in product(dict.fromkeys(row["key"][1] for row in rows), PROPOSERS):
        if runs := [row for row in rows if row["key"][1:3] == [name, proposer]]:
            used = " | ".join(f"{fmean(run[key] for run in runs):.1f}" for key in ("task_runs", "proposals"))
            gain = _mean([run["after"] - run["before"] for run in runs])
            print(f"| {name} | {proposer} | {len(runs)} | {runs[0]['before']:.3f} | {gain} | {used} |")
    gains = {tuple(row["key"][:3]): row["after"] - row["before"] for row in rows}
    pairs = [(gains[*key[:2], "ours"], gain) for key, gain in gains.items() if key[2] == "gepa"]
    if pairs:
        ours, theirs = zip(*pairs, strict=True)
        print(f"\nOver {len(pairs)} pairs: ours {_mean(ours)}, GEPA {_mean(theirs)}")
        print(f"Difference: {_mean([first - second for first, second in pairs])}")


def _mean(values: Any) -> str:
    return f"{fmean(values):+.3f}" + (f" ± {stdev(values) / len(values) ** 0.5:.3f}" if values[1:] else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with tasks.json and final.json")
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--task-runs", type=int, default=200, help="a search stops once it has made so many")
    parser.add_argument("--proposals", type=int, default=8, help="or so many")
    parser.add_argument("--validation", type=int, default=25, help="tasks on which a search ranks its prompts")
    parser.add_argument("--final", type=int, default=120, help="tasks on which its best is scored")
    arguments = parser.parse_args()
    results, folders = Results(arguments.results), {folder.name: folder for folder in arguments.folders}
    limits = [arguments.task_runs, arguments.proposals, arguments.validation, arguments.final]
    for key in results.missing(list(product(range(arguments.seeds), folders, PROPOSERS, [limits]))):
        seed, name, proposer, _ = key
        tasks, final = (json.loads((folders[name] / file).read_bytes()) for file in ("tasks.json", "final.json"))
        found, final = search(results, tasks, proposer, seed, arguments), Random(0).sample(final, arguments.final)
        before, after = (results.accuracy(prompt, final) for prompt in (classifier(tasks), found["prompt"]))
        results.add(key, before=before, after=after, **found)
    report([row for row in results.rows if row["key"][3] == limits])


if __name__ == "__main__":
    main()
