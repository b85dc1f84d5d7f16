"""`status`: where runs stand."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hyperagents.commands.queue import last_error
from hyperagents.commands.results.runs import ComparisonStatus, DamagedRun, RunStatus, SearchStatus
from hyperagents.commands.summaries import comparison_summary, search_summary
from hyperagents.errors import InputError
from hyperagents.spec.events import RESUMABLE
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.upgrades import scored_version


def status_of(store: ProjectStore, run: RunFolder, state: RunState) -> RunStatus:
    started = state.started
    summary = comparison_summary(state) if started.matrix else search_summary(state)
    fields: dict[str, Any] = dict(summary) | {"command": started.command, "started": started.at}
    error = last_error(run) if state.status != "finished" and not state.is_going else None
    if error and not state.reason.startswith(error):
        fields["reasons"] = [*summary.reasons, error]
    if started.matrix:
        return ComparisonStatus(**fields)
    decision = store.ledger.decisions().get(run.id)
    stale = _stale(store, run, state) if state.promotion and not decision else []
    revision = None
    if started.command == "evaluate" and (scored := scored_version(started, run.journal.read())):
        revision = scored.revision or "another revision"
        fields |= {side: fields[side].model_copy(update={"commit": scored.commit}) for side in ("baseline", "best")}
    return SearchStatus(**fields, decision=decision, stale=stale, revision=revision)


def statuses(store: ProjectStore, read: Callable[[RunFolder], RunState]) -> list[RunStatus | DamagedRun]:
    """Of searches and comparisons, the oldest first. A run whose journal is damaged hides no other."""
    found: list[RunStatus | DamagedRun] = []
    for run in store.runs():
        try:
            state = read(run)
            if state.started.command in RESUMABLE:
                found.append(status_of(store, run, state))
        except InputError as error:
            found.append(DamagedRun(run_id=run.id, reasons=[str(error)]))
    return found


def _stale(store: ProjectStore, run: RunFolder, state: RunState) -> list[str]:
    from hyperagents.commands.review import Review  # late, because most runs do not need it

    return Review(store, run, state).stale()
