"""How often the interval that `diff` gives for a hunk holds its true effect, in the arena's worlds."""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import hyperagents as ha
from hyperagents.api.project import Project
from hyperagents.api.results import Effect

FILE = "agent.md"


def effects(world: Any, usd: float) -> Iterator[tuple[Effect, float]]:
    """Each hunk of one run's finalist, with what would truly be lost without it. Deletions are left out."""

    def evaluate(files: dict[str, str], task: dict[str, Any]) -> ha.Score:
        return ha.Score(world.run(files[FILE], task["question_id"]), cost_usd=0.01)

    def mutate(files: dict[str, str], examples: list[Any]) -> ha.Proposal:
        failed = [example.task["question_id"] for example in examples if example.score < 1]
        return ha.Proposal({FILE: world.propose(files[FILE], failed)}, cost_usd=0.10)

    with tempfile.TemporaryDirectory() as root:
        arguments = {"max_cost_usd": usd, "seed": world.seed, "root": root}
        result = ha.optimize(
            files={FILE: world.seed_prompt}, tasks=world.tasks, evaluate=evaluate, mutate=mutate, **arguments
        )
        best = result.best.files[FILE]
        if best == world.seed_prompt:
            return
        for hunk in Project.open(result.repository).find_run(None).diff().hunks:
            if hunk.new.strip() and best.count(hunk.new) == 1:
                yield hunk, world.truth(best) - world.truth(best.replace(hunk.new, hunk.old))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", help="the folder that holds the arena's run.py")
    parser.add_argument("--worlds", nargs="+", default=["cards", "transfers", "rough", "tangled", "brittle", "flat"])
    parser.add_argument("--usd", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    sys.path.insert(0, arguments.arena)
    worlds = importlib.import_module("run").WORLDS
    print("| World | Hunks | Held | Truly below | Truly above | Mean width |\n" + "|---" * 6 + "|")
    for name in arguments.worlds:
        found = [pair for seed in range(arguments.seeds) for pair in effects(worlds[name].build(seed), arguments.usd)]
        below = fmean(truth < hunk.low for hunk, truth in found)
        above = fmean(truth > hunk.high for hunk, truth in found)
        width = fmean(hunk.high - hunk.low for hunk, _ in found)
        print(
            f"| `{name}` | {len(found)} | {1 - below - above:.0%} | {below:.0%} | {above:.0%} | {width:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
