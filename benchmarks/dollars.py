"""Plots true gain against dollars in the arena, for hyperagents and GEPA."""

from __future__ import annotations

import argparse
import importlib
import sys
from pathlib import Path

from matplotlib.figure import Figure

ENTRANTS = {"hyperagents": "hyperagents (pooled)", "gepa-tuned": "GEPA (tuned)"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", help="the folder that holds the arena's run.py")
    parser.add_argument("--worlds", nargs="+", default=["cards", "maths"])
    parser.add_argument("--usd", nargs="+", type=float, default=[3, 10, 30])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--output", type=Path, default=Path("docs/gain-per-dollar.png"))
    arguments = parser.parse_args()
    sys.path.insert(0, arguments.arena)
    arena, figure = importlib.import_module("run"), Figure((4 * len(arguments.worlds), 3.2), layout="constrained")
    (panels,) = figure.subplots(1, len(arguments.worlds), sharey=True, squeeze=False)
    for panel, world in zip(panels, arguments.worlds, strict=True):
        for name, label in ENTRANTS.items():
            found = [arena.measure(name, arena.WORLDS[world], range(arguments.seeds), usd) for usd in arguments.usd]
            print(
                world,
                name,
                *(f"${usd:g}: {s.gain:.1f} ± {s.error:.1f}" for usd, s in zip(arguments.usd, found, strict=True)),
            )
            panel.errorbar(
                arguments.usd, [s.gain for s in found], [s.error for s in found], marker="o", capsize=3, label=label
            )
        panel.set(title=world, xlabel="Budget, dollars", xlim=(0, None))
        panel.grid(alpha=0.3)
    panels[0].set(ylabel="True gain, points", ylim=(0, None))
    panels[0].legend()
    figure.savefig(arguments.output, dpi=90)


if __name__ == "__main__":
    main()
