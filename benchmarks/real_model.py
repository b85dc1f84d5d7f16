"""`pooled`, `generational` and GEPA on the embedded model, with the same proposer and budget, scored on `final.json`.

Each folder holds `tasks.json`, which an optimizer may use, and `final.json`, which it may not. A run takes minutes, so
each result is appended to a file as it comes, and a run that is already there is not made again. The model
decodes greedily, so its scores are kept beside that file too. An optimizer pays for one each time it asks.
"""

from __future__ import annotations

import argparse
import json
import string
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, stdev
from typing import Any

from joblib import Memory

import hyperagents
from hyperagents.builtin.scoring import exact
from hyperagents.models.local import LocalModel
from hyperagents.models.messages import text_of

TASK_USD, PROPOSAL_USD = 0.01, 0.10  # made-up prices, so that both kinds of call draw on one budget
Task = dict[str, Any]
Scorer = Callable[[str, str, str], float]
MODEL = LocalModel("local")


def score(prompt: str, message: str, label: str) -> float:
    """A reply is given up at its first letter that the label lacks. That saves time, and changes no score."""
    turn = {"role": "user", "content": f"Message: {message}\nCategory:"}
    hopeless = [letter for letter in string.ascii_letters if letter.lower() not in label.lower()]
    reply = MODEL.complete({"system": prompt, "max_tokens": 8, "messages": [turn], "stop_sequences": hopeless}, 600)
    return 0.0 if reply["stop_sequence"] else exact(text_of(reply["content"]), label, 0)[0]


class Problem:
    def __init__(self, model: Scorer, folder: Path, seed: int) -> None:
        self.tasks, self._final = (json.loads((folder / name).read_bytes()) for name in ("tasks.json", "final.json"))
        labels = ", ".join(sorted({task["expected"] for task in self.tasks}))
        self.prompt = (
            f"Classify the customer's message into one of these intents: {labels}.\nAnswer with the intent only.\n"
        )
        self.seed, self.usd = seed, 0.0
        self._model, self._rng = model, Random(seed)

    def run(self, prompt: str, task: Task) -> float:
        self.usd += TASK_USD
        return self._model(prompt, task["input"], task["expected"])

    def propose(self, prompt: str, failed: list[Task]) -> str:
        """Add one or two failed tasks as worked examples."""
        self.usd += PROPOSAL_USD
        new = [task for task in failed if task["input"] not in prompt]
        for task in self._rng.sample(new, min(len(new), self._rng.choice([1, 2]))):
            prompt += (
                "\nExamples:\n" * ("Examples:" not in prompt)
                + f"\nInput: {task['input']}\nOutput: {task['expected']}\n"
            )
        return prompt

    def final_score(self, prompt: str) -> float:
        return fmean(self.run(prompt, task) for task in self._final)


def ours(problem: Problem, usd: float, strategy: str) -> tuple[str, bool]:
    def mutate(files: dict[str, str], examples: list[hyperagents.Example]) -> hyperagents.Proposal:
        prompt = problem.propose(files["prompt.md"], [example.task for example in examples if example.score < 1])
        return hyperagents.Proposal({"prompt.md": prompt}, PROPOSAL_USD)

    with tempfile.TemporaryDirectory() as root:
        result = hyperagents.optimize(
            files={"prompt.md": problem.prompt},
            tasks=problem.tasks,
            evaluate=lambda files, task: hyperagents.Score(problem.run(files["prompt.md"], task), cost_usd=TASK_USD),
            mutate=mutate,
            max_cost_usd=usd,
            strategy=strategy,
            seed=problem.seed,
            root=root,
        )
    return result.best.files["prompt.md"], result.verdict == "promoted"


def peer(problem: Problem, usd: float) -> tuple[str, bool]:
    """GEPA, with a quarter of the tasks for validation and a minibatch of 6. With no gate, its best always ships."""
    import gepa

    class Adapter:
        def evaluate(self, batch: list[Task], candidate: dict[str, str], capture_traces: bool = False) -> Any:
            scores = [problem.run(candidate["prompt"], task) for task in batch]
            return gepa.EvaluationBatch(outputs=scores, scores=scores, trajectories=list(batch))

        def make_reflective_dataset(self, candidate: Any, batch: Any, components: Any) -> Any:
            return {"prompt": [task for task, score in zip(batch.trajectories, batch.scores, strict=True) if score < 1]}

        def propose_new_texts(self, candidate: Any, dataset: Any, components: Any) -> dict[str, str]:
            return {"prompt": problem.propose(candidate["prompt"], dataset["prompt"])}

        def log(self, message: str) -> None:
            pass

    tasks, cut = Random(problem.seed).sample(problem.tasks, len(problem.tasks)), len(problem.tasks) // 4
    best = gepa.optimize(
        seed_candidate={"prompt": problem.prompt},
        trainset=tasks[cut:],
        valset=tasks[:cut],
        adapter=Adapter(),
        logger=Adapter(),
        reflection_minibatch_size=6,
        stop_callbacks=lambda state: problem.usd >= usd,
        seed=problem.seed,
    ).best_candidate["prompt"]
    return best, best != problem.prompt


def play(model: Scorer, folder: Path, optimizer: str, seed: int, usd: float) -> dict[str, Any]:
    problem, prompt, shipped = Problem(model, folder, seed), None, False
    if optimizer != "none":
        prompt, shipped = peer(problem, usd) if optimizer == "gepa" else ours(problem, usd, optimizer)
    found = {"key": [folder.name, optimizer, seed, usd], "shipped": shipped, "usd": round(problem.usd, 2)}
    return found | {"final": problem.final_score(prompt or problem.prompt), "prompt": prompt}


def report(results: list[dict[str, Any]]) -> None:
    groups = defaultdict(list)
    for result in results:
        name, optimizer, _, usd = result["key"]
        groups[name, usd, optimizer].append(result)
    print("| Tasks | Budget | Optimizer | Seeds | On final.json | Shipped | Most spent |\n" + "|---" * 7 + "|")
    for (name, usd, optimizer), own in sorted(groups.items()):
        scores = [result["final"] for result in own]
        error = f" ± {stdev(scores) / len(scores) ** 0.5:.3f}" if len(scores) > 1 else ""
        shipped, spent = sum(result["shipped"] for result in own), max(result["usd"] for result in own)
        print(
            f"| {name} | ${usd:g} | {optimizer} | {len(own)} | {fmean(scores):.3f}{error} | {shipped} | ${spent:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines")
    parser.add_argument("--optimizers", nargs="+", default=["pooled", "generational", "gepa"])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--usd", type=float, default=9.0)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    arguments.results.touch()
    results = [json.loads(line) for line in arguments.results.read_text().splitlines()]
    runs = [(0, folder, "none") for folder in arguments.folders]
    runs += product(range(arguments.seeds), arguments.folders, arguments.optimizers)
    done = [result["key"] for result in results]
    model = Memory(arguments.results.parent / "scores", verbose=0).cache(score)
    with ThreadPoolExecutor(arguments.jobs) as pool, arguments.results.open("a") as file:
        missing = [
            (folder, name, seed) for seed, folder, name in runs if [folder.name, name, seed, arguments.usd] not in done
        ]
        for future in as_completed([pool.submit(play, model, *run, arguments.usd) for run in missing]):
            results.append(future.result())
            print(json.dumps(results[-1]), file=file, flush=True)
    report(results)


if __name__ == "__main__":
    main()
