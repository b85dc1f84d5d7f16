"""Does a mutator that rewrites itself gain more for the money? A simulation, through `hyperagents.optimize`.

Each edit is of one of five kinds, whose worth is hidden and differs from seed to seed. The simulated model picks a kind
by chance, and heeds "Prefer" and "Avoid" in its instructions. Asked to rewrite those, it has only the record that a
real model is shown: it prefers the kind that measured best, and avoids those that measured below nothing.

    python benchmarks/self_improvement.py [--seeds 30] [--usd 10] [--worlds matters slight deaf blind flat]
"""

import argparse
import json
import math
import re
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from random import Random
from statistics import fmean, stdev

import hyperagents

WORLDS = {
    "matters": "its instructions change which kinds of edit it makes",
    "slight": "as `matters`, but the kinds differ a third as much",
    "deaf": "its instructions change nothing",
    "blind": "as `matters`, but it rewrites its instructions at random",
    "flat": "no edit has any effect",
}
KINDS = ["examples", "definitions", "steps", "warnings", "persona"]
WORTH = [0.2, 0.06, 0.0, -0.06, -0.15]  # in logits, the mean effect of an edit of each kind
SPREAD = 0.08  # of one edit's effect, about its kind's
HEEDING = {"Prefer": 5.0, "Avoid": 0.1}  # by how much a line changes a kind's odds
TASKS = 300
TASK_USD = 0.01
PROPOSAL_USD = 0.05


class Simulation:
    def __init__(self, world: str, seed: int, target: int = 0) -> None:
        """Targets of one seed have other tasks, and other edits, but the same kinds are good for them."""
        self._world = world
        worths = [worth / 3 for worth in WORTH] if world == "slight" else WORTH
        self._worth = dict(zip(Random(seed).sample(KINDS, len(KINDS)), worths, strict=True))
        self._name = f"{seed} {target}"
        self._rng = Random(self._name)
        self._ease = [self._rng.gauss(-1.0, 1.0) for _ in range(TASKS)]
        self._tasks = [{"question_id": n, "input": f"{self._rng.getrandbits(64):x}"} for n in range(TASKS)]
        self._seed = seed

    def run(self, usd: float, **keys: object) -> tuple[float, hyperagents.Result]:
        """The finalist's true gain in points, and the result."""
        with tempfile.TemporaryDirectory() as root:
            result = hyperagents.optimize(
                files={"prompt.md": "Answer the question.\n"},
                tasks=self._tasks,
                evaluate=self._evaluate,
                model=self._model,
                max_cost_usd=usd,
                max_task_cost_usd=TASK_USD,
                max_proposal_cost_usd=PROPOSAL_USD,
                seed=self._seed,
                root=root,
                **keys,
            )
        effect = self._effect(result.best.files["prompt.md"])
        return 100 * fmean(chance(ease + effect) - chance(ease) for ease in self._ease), result

    def _effect(self, prompt: str) -> float:
        rules = re.findall(r"Use (\w+), in way (\d+)", prompt) if self._world != "flat" else []
        return sum(Random(f"{self._name} {way}").gauss(self._worth[kind], SPREAD) for kind, way in rules)

    def _evaluate(self, files: dict[str, str], task: dict) -> hyperagents.Score:
        passed = self._rng.random() < chance(self._ease[task["question_id"]] + self._effect(files["prompt.md"]))
        return hyperagents.Score(float(passed), cost_usd=TASK_USD)

    def _model(self, prompt: str) -> str:
        if "<record>" in prompt:
            return self._rewrite(prompt)
        advice = re.findall(r"^(Prefer|Avoid) (\w+)\.$", prompt, re.MULTILINE) if self._world != "deaf" else []
        odds = [math.prod(HEEDING[verb] for verb, about in advice if about == kind) for kind in KINDS]
        (kind,) = self._rng.choices(KINDS, odds)
        rule = f"Use {kind}, in way {self._rng.randrange(10_000)}."
        return json.dumps({"summary": kind, "edits": [{"path": "prompt.md", "old": "", "new": f"\n{rule}"}]})

    def _rewrite(self, prompt: str) -> str:
        gains = defaultdict(list)
        for gain, kind in re.findall(r'gain="([-+][\d.]+)">\n(\w+)', prompt):
            gains[kind].append(float(gain))
        means = {kind: fmean(values) for kind, values in gains.items()}
        if self._world == "blind":
            means = {kind: self._rng.gauss(0, 1) for kind in means}
        lines = [f"Prefer {max(means, key=means.__getitem__)}."] if max(means.values(), default=0) > 0 else []
        lines += [f"Avoid {kind}." for kind in sorted(means) if means[kind] < 0]
        edit = {"path": "mutator/instructions.md", "old": "[...]", "new": "\n".join(["Improve the prompt.", *lines])}
        return json.dumps({"summary": " ".join(lines), "edits": [edit]})


def chance(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def one_seed(world: str, seed: int, usd: float) -> dict[str, tuple[float, bool]]:
    """By entrant, its finalist's true gain, and whether that was promoted."""
    runs = {"improving": Simulation(world, seed).run(usd, self_improve=True)}
    if world != "flat":
        runs["fixed"] = Simulation(world, seed).run(usd)
    if world == "matters":
        runs["fixed, new target"] = Simulation(world, seed, 1).run(usd)
        runs["transferred"] = Simulation(world, seed, 1).run(usd, mutator=runs["improving"][1].mutator)
    return {name: (gain, result.verdict == "promoted") for name, (gain, result) in runs.items()}


def with_error(values: list[float], form: str = ".1f") -> str:
    return f"{fmean(values):{form}} +-{stdev(values) / math.sqrt(len(values)):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--usd", type=float, default=10)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for world in given.worlds:
        with ProcessPoolExecutor() as pool:
            rows = list(pool.map(one_seed, [world for _ in seeds], seeds, [given.usd for _ in seeds]))
        print(f"{world}, at ${given.usd:g}: {WORLDS[world]}")
        gains = {name: [row[name][0] for row in rows] for name in rows[0]}
        for name, values in gains.items():
            print(f"  {name}: {with_error(values)} points, {sum(row[name][1] for row in rows)} of {len(rows)} promoted")
        for name, other in (("improving", "fixed"), ("transferred", "fixed, new target")):
            if other in gains:
                lead = with_error(
                    [ours - theirs for ours, theirs in zip(gains[name], gains[other], strict=True)], "+.1f"
                )
                print(
                    f"  {name} over {other}: {fmean(gains[name]) / fmean(gains[other]):.2f} times, {lead} points",
                    flush=True,
                )


if __name__ == "__main__":
    main()
