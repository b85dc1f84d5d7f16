"""The verdict of a search that put nothing forward, and why it did not."""

from __future__ import annotations

from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import estimate_runs
from hyperagents.spec.jobs import COMBINE
from hyperagents.spec.options import Options
from hyperagents.spec.scores import Verdict
from hyperagents.store.run_state import RunState


def no_finalist(context: RunContext, state: RunState, least_usd: float) -> Verdict:
    archive = state.archive
    end = state.search_end
    assert end
    stopped = f"The search stopped: {end.reason}."
    others = [entry for entry in archive.entries.values() if entry.operator not in ("", COMBINE)]
    if end.cause == "budget" and all(entry.stage == "budget" for entry in others):
        estimate = estimate_runs(context, Options(strategy=state.options.strategy, goal=state.options.goal))
        least = f"{estimate.least} task runs"
        if least_usd > 0:
            least += f", or over ${least_usd:.2f}"
        reason = f"The budget is too small to test one proposal and keep the verdict's share. That takes {least}."
        if call := state.refused_call:
            reason = f'The budget is too small: {call}. Raise --max-cost, or lower "max_tokens" in the config.'
        return Verdict(outcome="inconclusive", reasons=[reason])
    reasons = [stopped] if not others else [f"Nothing cleared the bar, so no sealed task was used. {stopped}"]
    if state.started.options.goal == "cheaper":
        reasons.append("No variant was both cheaper and within half of min_gain of the baseline.")
    elif ranked := [entry for entry in archive.ranked if entry.generation]:
        gain = ranked[0].fitness - archive.entries[0].fitness
        reasons.append(
            f"The best variant's gain in the search was {gain:+.3f}; min_gain is {context.config.bar.min_gain:g}."
        )
    for stage, words in (("refused", "refused"), ("invalid", "invalid"), ("staged", "dropped")):
        if entries := archive.at(stage):
            reasons.append(f"{len(entries)} of {len(others)} proposals were {words}. The last: {entries[-1].reason}.")
    return Verdict(outcome="rejected", reasons=reasons)
