"""What `doctor` found, as text for a person."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hyperagents.cli.screen import Json, console, plain, table
from hyperagents.util.text import dollars, duration, figure, spend

_ANSWERS = {True: ("yes", "green"), False: ("no", "red"), None: ("not measured", "yellow")}


def reports(found: Sequence[Json]) -> None:
    out = console()
    for own in found:
        if own["domains"] or len(found) == 1:
            _report(out, own)
    if len(found) > 1:
        rows = [
            [
                ", ".join(own["targets"]),
                _ANSWERS[own["worth_it"]][0],
                figure(own["fitness"]),
                figure(own.get("detectable_gain")),
                "" if own["domains"] else own["findings"][0]["message"],
            ]
            for own in found
        ]
        table(out, ["target", "worth a run", "fitness", "detectable gain", ""], rows)
    if found[0]["worth_it"]:
        out.print(
            plain(
                "Next: hyperagents evolve "
                f"{shlex.join(word for own in found[0]['targets'] for word in ('--target', own))}"
            )
        )


def _report(out: Console, own: Json) -> None:
    word, colour = _ANSWERS[own["worth_it"]]
    out.print(Text.assemble(plain(f"{', '.join(own['targets'])}: worth a run? "), (word, f"bold {colour}")))
    lines = [f"Model of {role}: {model}" for role, model in own.get("models", {}).items()]
    if own["fitness"] is not None:
        lines.append(
            f"The baseline scores {own['fitness']:.3f}, and a task's score varies by {own['noise']:.3f} between runs."
        )
        lines += [] if own["blank"] is None else [f"A blank prompt scores {own['blank']:.3f}."]
        if gain := own["detectable_gain"]:
            lines.append(f"The smallest gain that the verdict would show, four times in five, is {gain:.2f}.")
        if (needed := own["tasks_needed"]) and (gain or 1) > needed["gain"]:
            lines.append(f"To show {needed['gain']:.2f} takes about {needed['tasks']} tasks in each domain.")
        lines.append(f"This check took {spend(own['spent'])}.")
    if price := own.get("price"):
        usd = "an unknown price" if price["usd"] is None else f"up to about {dollars(price['usd'])}"
        time = "" if price["seconds"] is None else f" and {duration(price['seconds'])}"
        lines.append(f"A run of {price['proposals']} proposals: {usd}{time}.")
    for line in lines:
        out.print(plain(f"  {line}"))
    for fault in own["findings"]:
        out.print(
            plain(
                f"  {'Problem' if fault['is_fatal'] else 'Warning'}: {fault['message']}",
                "red" if fault["is_fatal"] else "yellow",
            )
        )
    out.print()
