"""Where runs stand, as `status --json` and the service both give it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hyperagents.commands import queue
from hyperagents.errors import InputError
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.upgrades import scored_version

LISTED = ("evolve", "compare")
Json = dict[str, Any]


def status_of(store: ProjectStore, run: RunFolder, state: RunState) -> Json:
    """The imports are late because most runs need neither, and `status` should be quick."""
    if state.started.matrix:
        from hyperagents.commands.compare import summary

        status = summary(state)
    else:
        status = state.summary() | {"decision": store.ledger.decisions().get(run.id), "stale": []}
    if state.started.command == "evaluate" and (scored := scored_version(state.started, run.journal.read())):
        status["revision"] = scored.revision or "another revision"
        for side in ("baseline", "best"):
            status[side]["commit"] = scored.commit
    if state.promotion and not status["decision"]:
        from hyperagents.commands.review import Review

        status["stale"] = Review(store, run, state).stale()
    if state.status != "finished" and not state.is_going and (error := queue.last_error(run)):
        status["reasons"] += [error] * (not state.reason.startswith(error))
    return status | {"command": state.started.command, "started": state.started.at}


def statuses(store: ProjectStore, read: Callable[[RunFolder], RunState] = RunState.read) -> list[Json]:
    """The oldest first. A run whose journal is damaged is listed as failed, and hides no other."""
    found = []
    for run in store.runs():
        try:
            if (state := read(run)).started.command in LISTED:
                found.append(status_of(store, run, state))
        except InputError as error:
            found.append({"run_id": run.id, "status": "failed", "reasons": [str(error)]})
    return found
