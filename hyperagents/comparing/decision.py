"""Which cell to use. Pure: quality comes first, then cost, and a tie keeps the incumbent."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from typing import get_args

from hyperagents.spec.cells import Choice
from hyperagents.spec.config import Effort
from hyperagents.spec.scores import Gain

LEAST_RUNS = 3
LEAST_JUDGES = 2
_TIERS = ("haiku", "sonnet", "opus", "fable", "mythos")
_SAME_DOLLARS = 0.05  # a smaller share of difference is taken for noise
_SAME_SECONDS = 0.25  # likewise
_ERRORS = 3.0  # and so is one of fewer standard errors
_TIE = 1e-9


@dataclass(frozen=True)
class Rival:
    """A cell, as the decision sees it."""

    name: str
    fitness: float
    gain: Gain | None = None  # over the incumbent, which has none
    is_new_version: bool = False
    vetoes: Sequence[str] = ()
    doubts: Sequence[str] = ()  # vetoes that may be noise
    usd: float | None = None  # for one task
    model: str | None = None
    effort: str | None = None
    seconds: float = 0.0
    usd_error: float = 0.0  # standard errors
    seconds_error: float = 0.0


def holm(p_values: Mapping[str, float], level: float) -> set[str]:
    """The Holm-Bonferroni method: the tests that pass, with at most `level` risk that any does so by chance."""
    passed: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > level / (len(p_values) - len(passed)):
            break
        passed.add(name)
    return passed


def too_little(runs: int, judges: int | None) -> str | None:
    """Why there is too little evidence to decide, if there is. `judges` is none where none has a say."""
    if runs < LEAST_RUNS:
        return f"A decision takes {LEAST_RUNS} runs of each task, and this has {runs}."
    if judges is not None and judges < LEAST_JUDGES:
        return f"A decision that rests on judges takes {LEAST_JUDGES} of them, and this has {judges}."
    return None


def decide(incumbent: Rival, rivals: Sequence[Rival], margin: float, level: float) -> Choice:
    """Choose a cell. A rival qualifies if it is proven better by `margin`, or is cheaper and holds the quality."""
    gains = {rival.name: rival.gain for rival in rivals if rival.gain}
    proven = holm({name: gain.p for name, gain in gains.items()}, level)
    qualified = []
    reasons = {}
    is_open = False  # whether more runs might let a rival qualify
    for rival in rivals:
        gain = gains[rival.name]
        # Of another version, only measured dollars count: its model and effort may be the same, and time is noisy.
        is_cheaper = (_dearer_in_dollars if rival.is_new_version else dearer)(rival, incumbent) < 0
        is_ahead = gain.mean >= margin - _TIE and gain.mean > _TIE
        measured = f"{gain.mean:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})"
        if is_ahead and rival.name in proven:
            qualifies = True
            why = f"is better, by {measured}"
        elif is_cheaper and gain.low > -margin:
            qualifies = True
            why = f"is cheaper, and holds the quality: {measured}"
        elif is_ahead:
            qualifies = False
            why = f"is ahead by {measured}, which is not proven (p = {gain.p:.2g})"
            is_open = True
        elif gain.high < 0:
            qualifies = False
            why = f"is worse, by {measured}"
        elif is_cheaper:
            qualifies = False
            why = f"is cheaper, but a loss of {margin:g} is not ruled out: {measured}"
        else:
            qualifies = False
            why = f"ties: {measured}, where a change takes {margin:+g}"
        objections = [*rival.vetoes, *rival.doubts] if qualifies else []
        if objections and not rival.vetoes:
            is_open = True
        reasons[rival.name] = " ".join([f"{rival.name} {why}.", *objections])
        if qualifies and not objections:
            qualified.append(rival)
    if not qualified:
        return Choice(
            outcome="inconclusive" if is_open else "keep", cell=incumbent.name, reasons=list(reasons.values())
        )
    best = max(qualified, key=lambda rival: rival.fitness)
    close = [rival for rival in qualified if rival is best or rival.fitness > best.fitness - margin + _TIE]
    close.sort(key=lambda rival: -rival.fitness)
    chosen = min(close, key=cmp_to_key(dearer))
    if above := [rival.name for rival in rivals if rival.fitness > chosen.fitness + margin + _TIE and not rival.vetoes]:
        lead = f"{chosen.name} qualifies, but {above[0]} may be much better."
        return Choice(outcome="inconclusive", cell=incumbent.name, reasons=[lead, *reasons.values()])
    first = [reasons.pop(chosen.name)]
    if chosen is not best:
        first.append(f"It is the cheapest of those within {margin:g} of the best, {best.name}.")
    return Choice(outcome="adopt", cell=chosen.name, reasons=[*first, *reasons.values()])


def dearer(a: Rival, b: Rival) -> int:
    """1 if `a` costs more, -1 if less. By measured dollars, or else the model's tier, then effort, then time."""
    if in_dollars := _dearer_in_dollars(a, b):
        return in_dollars
    time_noise = max(_SAME_SECONDS * max(a.seconds, b.seconds), _ERRORS * math.hypot(a.seconds_error, b.seconds_error))
    measures: list[tuple[float | None, float | None, float]] = [
        (_tier(a.model), _tier(b.model), 0.0),
        (_size(a.model), _size(b.model), 0.0),
        (_effort_rank(a.effort), _effort_rank(b.effort), 0.0),
        (a.seconds, b.seconds, time_noise),
    ]
    for first, second, noise in measures:
        if first is not None and second is not None and abs(first - second) > noise:
            return 1 if first > second else -1
    return 0


def _dearer_in_dollars(a: Rival, b: Rival) -> int:
    """As `dearer`. It is 0 where the dollars are unknown, or their difference may be noise."""
    if a.usd is None or b.usd is None:
        return 0
    noise = max(_SAME_DOLLARS * max(a.usd, b.usd), _ERRORS * math.hypot(a.usd_error, b.usd_error))
    if abs(a.usd - b.usd) <= noise:
        return 0
    return 1 if a.usd > b.usd else -1


def _effort_rank(effort: str | None) -> int | None:
    return None if effort is None else get_args(Effort).index(effort)


def _tier(model: str | None) -> int | None:
    """The place of a Claude model's family, from the cheapest up."""
    return next((place for place, name in enumerate(_TIERS) if name in (model or "")), None)


def _size(model: str | None) -> float | None:
    """An open model's parameters in millions, if its name gives them, as in `8b` or `135M`."""
    match = re.search(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([mb])(?![a-z])", (model or "").lower())
    if not match:
        return None
    number = float(match[1])
    return number * 1000 if match[2] == "b" else number
