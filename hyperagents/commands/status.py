"""`status`: where a run stands, and what it was for."""

from __future__ import annotations

from typing import Any

from hyperagents.commands.queue import last_error
from hyperagents.commands.results.runs import ComparisonStatus, RunStatus, SearchStatus
from hyperagents.commands.summaries import comparison_summary, search_summary
from hyperagents.spec.events import RunStarted
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.upgrades import scored_version
from hyperagents.util.text import one_line


def status_of(store: ProjectStore, run: RunFolder, state: RunState) -> RunStatus:
    status = recorded_status(run, state)
    if isinstance(status, ComparisonStatus):
        return status
    decision = store.ledger.decisions().get(run.id)
    if not (decision or state.promotion):
        return status
    from hyperagents.commands.review import Review  # late, because most runs do not need it

    review = Review(store, run, state)
    return status.model_copy(update={"decision": review.decision} if decision else {"stale": review.stale()})


def recorded_status(run: RunFolder, state: RunState) -> RunStatus:
    """What the run itself says. It has no decision, and is not stale: those follow the ledger and the files."""
    started = state.started
    summary = comparison_summary(state) if started.matrix else search_summary(state)
    fields: dict[str, Any] = dict(summary) | {"command": started.command, "started": started.at}
    error = last_error(run) if state.status != "finished" and not state.is_going else None
    if error and not state.reason.startswith(error):
        fields["reasons"] = [*summary.reasons, error]
    if started.matrix:
        return ComparisonStatus(
            **fields, purpose=f"Compare {' with '.join(each.name for each in started.matrix.entrants)}"
        )
    revision = None
    if started.command == "evaluate" and (scored := scored_version(started, run.journal.read())):
        revision = scored.revision or "another revision"
        fields |= {side: fields[side].model_copy(update={"commit": scored.commit}) for side in ("baseline", "best")}
    follows = started.confirms or started.retests
    return SearchStatus(
        **fields, decision=None, stale=[], revision=revision, purpose=_purpose(started), follows=follows
    )


def _purpose(started: RunStarted) -> str:
    if started.command != "evolve":
        return started.command.capitalize()
    if started.confirms:
        return f"Test the finalist of {started.confirms} further"
    if started.candidate:
        return f"Retest some hunks of {started.retests or 'an earlier run'}"
    options = started.options
    words = "Search for a cheaper version" if options.goal == "cheaper" else "Search for a better version"
    words += f", on {', '.join(started.splits)}"
    if options.model:
        words += f", for {options.model}"
    if started.config["proposer"].get("self_improve"):
        words += ", with a mutator that improves itself"
    if objective := started.config.get("objective"):
        words += f": {one_line(objective, 80)}"
    return words
