"""A line for each decision of a run, for a terminal or a notebook."""

from __future__ import annotations

from hyperagents.spec.estimate import Estimate
from hyperagents.spec.events import (
    BaseEvent,
    Claimed,
    Dropped,
    Evaluated,
    Failed,
    MutatorProposed,
    Proposed,
    Resumed,
    SearchEnded,
)
from hyperagents.spec.scores import Scores
from hyperagents.store.run_state import RunState
from hyperagents.util.text import count, one_line


def line_for(event: BaseEvent, state: RunState, size: Estimate | int) -> str | None:
    """None for an event that is not worth a line. `size` is a search's estimate, or a number of task runs."""
    is_search = state.started.command == "evolve"
    match event:
        case Resumed():
            return f"Resuming {state.id}"
        case Proposed(refusal=str(refusal)):
            return f"gen {event.generation}: refused: {refusal}"
        case Proposed() if isinstance(size, Estimate) and not size.evaluates_whole_proposals:
            return f"gen {event.generation}: {event.summary}"
        case Proposed():
            parent = f"gen {event.parent}" if event.parent else "the baseline"
            return f"gen {event.generation}: from {parent}, {event.summary}"
        case MutatorProposed():
            outcome = f"refused: {event.refusal}" if event.refusal else event.summary
            return f"mutator {event.version}: from mutator {event.parent}, {outcome}"
        case Dropped() if event.joins_pool:
            return f"gen {event.generation}: its hunks join the pool"
        case Dropped():
            return f"gen {event.generation}: dropped: {event.reason}"
        case Evaluated() if is_search:
            name = f"gen {event.generation}" if event.generation else "baseline"
            return f"{name}: {_fitness_line(event.standing)}"
        case Failed() if event.failure.kind != "budget":
            return f"No result ({event.failure.kind}): {one_line(event.failure.message, 200)}"
        case SearchEnded() if not state.started.candidate:
            return f"The search stopped: {event.reason}."
        case Claimed() if is_search:
            return f"Testing gen {event.generation} against the baseline, both run fresh."
    return None


def _fitness_line(result: Scores) -> str:
    line = f"{result.fitness:.3f} on {count(result.tasks, f'{result.split} task')}"
    if len(result.domains) > 1:
        line += f" ({', '.join(f'{name} {score:.3f}' for name, score in result.domains.items())})"
    return line
