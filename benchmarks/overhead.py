"""The time and memory that a pooled run takes itself, in a simulated arena whose calls cost next to nothing."""

from __future__ import annotations

import argparse
import importlib
import resource
import sys
import time
from collections.abc import Callable
from typing import Any


def clocked(function: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - began)
        return result

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", help="the folder that holds the arena's run.py")
    parser.add_argument("--usd", nargs="+", type=float, default=[30, 300])
    arguments = parser.parse_args()
    sys.path.insert(0, arguments.arena)
    worlds, entrants = importlib.import_module("world"), importlib.import_module("entrants")
    for usd in arguments.usd:
        world, inside = worlds.World(worlds.WORLDS["rough"], 0), []
        world.run, world.propose = clocked(world.run, inside), clocked(world.propose, inside)
        began = time.perf_counter()
        best = entrants.hyperagents(world, usd).best
        seconds, megabytes = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        gain = 100 * (world.truth(best) - world.truth(world.seed_prompt))
        print(
            f"${usd:g}: {seconds - sum(inside):.1f} s of our own and {sum(inside):.1f} s of the simulation's, "
            f"{megabytes:.0f} MB at most, ${world.spent_usd:.2f} spent, {gain:.1f} points"
        )


if __name__ == "__main__":
    main()
