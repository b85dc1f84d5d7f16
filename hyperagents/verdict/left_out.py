"""What a comparison must say of the runs that could not be scored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hyperagents.spec.scores import Outcome, Pair, all_scored

MOST_SHARE = 0.2  # of a domain's runs. What is left out depends on the outputs, so more could hide a fault.
AT_WORST = "It would not pass if the runs that only it could not be scored on were failures."


def scored(pairs: Iterable[Pair], *, at_worst: bool = False) -> list[Pair]:
    """The pairs without their runs that could not be scored. See `Pair.scored`."""
    trimmed = (pair.scored(at_worst=at_worst) for pair in pairs)
    return [pair for pair in trimmed if pair]


def left_out_of(pairs: Sequence[Pair]) -> tuple[list[str], bool]:
    """A note for each domain that left any out, and whether too many were left out to decide."""
    notes = []
    are_too_many = False
    for domain in dict.fromkeys(pair.domain for pair in pairs):
        runs: list[tuple[Outcome, Outcome]] = []
        for pair in pairs:
            if pair.domain == domain:
                runs += zip(pair.baseline, pair.finalist, strict=True)
        lost = [(old, new) for old, new in runs if not all_scored(old, new)]
        if not lost:
            continue
        note = f"In {domain}, {len(lost)} of {len(runs)} pairs of runs had no score, and are left out on both sides."
        if only_new := sum(not old.left_out for old, _ in lost):
            note += f" In {only_new}, only the new version's run could not."
        if len(lost) > MOST_SHARE * len(runs):
            note += " That is too many to decide on the rest."
            are_too_many = True
        notes.append(note)
    return notes, are_too_many
