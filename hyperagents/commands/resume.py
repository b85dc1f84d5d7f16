"""`--resume`: what a stopped run may change, and what it must keep."""

from __future__ import annotations

from hyperagents.commands.compare import comparison_execution
from hyperagents.commands.evolve import search_execution
from hyperagents.commands.execution import Execution
from hyperagents.commands.queue import enqueue
from hyperagents.commands.requests import CompareRequest, EvolveRequest
from hyperagents.commands.results.runs import ComparisonSummary, SearchSummary
from hyperagents.engine.context import RunContext
from hyperagents.engine.preparing import require_runnable
from hyperagents.errors import Conflict, InputError
from hyperagents.spec.events import RESUMABLE
from hyperagents.spec.options import ADJUSTABLE, Options
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState, find_run
from hyperagents.store.snapshot import normalize

_CAP_FLAGS = {"max_cost_usd": "--max-cost", "max_task_runs": "--max-task-runs"}


def check_search(store: ProjectStore, state: RunState, request: EvolveRequest) -> None:
    started = state.started
    if started.command != "evolve":
        how = "Use `hyperagents compare --resume`" if started.matrix else "It cannot be resumed"
        raise InputError(f"{state.id} is a run of `{started.command}`. {how}")
    changed = [
        key
        for key, value in request.options.items()
        if key not in ADJUSTABLE and getattr(started.options, key) != value
    ]
    targets = [normalize(store.root, target, request.folder) for target in request.targets]
    if targets and targets != started.targets:
        changed.append("target")
    if request.domains and set(request.domains) != set(started.splits):
        changed.append("domain")
    changed += [key for key, text in request.purpose.items() if text != started.config.get(key, "")]
    if request.self_improve and not started.config["proposer"].get("self_improve"):
        changed.append("self_improve")
    if request.mutator:
        changed.append("mutator")
    if changed:
        flag = changed[0].removesuffix("_usd").replace("_", "-")
        raise InputError(f"a resumed run keeps the options that it began with. Leave out --{flag}, or start a new run.")


def resume_search(
    store: ProjectStore, run: RunFolder, state: RunState, request: EvolveRequest
) -> Execution[SearchSummary] | None:
    """None if it has finished."""
    check_search(store, state, request)
    if state.status == "finished":
        return None
    return search_execution(_restored(store, run, state), run, request.options)


def raised_caps(state: RunState, request: CompareRequest) -> Options | None:
    """The comparison's options under the higher caps that are asked for, if any are."""
    asks_only_options = request == CompareRequest(folder=request.folder, options=request.options)
    if not asks_only_options or request.options.keys() - {*ADJUSTABLE, *_CAP_FLAGS}:
        raise InputError("a resumed comparison keeps its cells and its options. Only a cap can be raised.")
    if not state.started.matrix:
        raise InputError(f"{state.id} is a run of `{state.started.command}`, not of `compare`")
    raised = {}
    for key, flag in _CAP_FLAGS.items():
        before = getattr(state.options, key)
        cap = request.options.get(key, before)
        if cap == before:
            continue
        if before is None or cap < before:
            raise InputError(f"{flag} can only be raised, and {state.id} had {before or 'no such cap'}")
        raised[key] = cap
    return state.options.model_copy(update=raised) if raised else None


def resume_comparison(
    store: ProjectStore, run: RunFolder, state: RunState, request: CompareRequest
) -> Execution[ComparisonSummary] | None:
    """None if it has ended, unless its cap ended it and is now raised."""
    is_raised = raised_caps(state, request)
    if state.status == "finished" and not (state.is_capped and is_raised):
        return None
    return comparison_execution(_restored(store, run, state), run, request.options)


def resume_in_queue(store: ProjectStore, run: RunFolder, state: RunState) -> None:
    if state.is_capped and state.status == "finished":
        raise Conflict(f"the comparison met its cap. Use `hyperagents compare --resume {run.id} --max-cost USD`")
    if state.status == "finished" or state.started.command not in RESUMABLE:
        raise Conflict(f"the run {run.id} has finished, or is of a kind that cannot be resumed")
    enqueue(store, run)


def resume_with_functions(context: RunContext, options: Options) -> Execution[SearchSummary] | None:
    """A library's latest run, if it is unfinished. It must have been begun with the same arguments."""
    if not context.store.runs():
        return None
    run, state = find_run(context.store, None)
    if state.status == "finished":
        return None
    stored = RunContext.restore(context.store, run, state.started)
    follows_workers = {"domains": {"__all__": {"batch_size"}}}
    arguments = {
        "files": (stored.snapshot.baseline, context.snapshot.baseline),
        "mutator": (stored.mutator, context.mutator),
        "tasks": (stored.splits, context.splits),
        "bar, bounds, objective, background or proposer": (
            stored.config.model_dump(exclude=follows_workers),
            context.config.model_dump(exclude=follows_workers),
        ),
        **{name: (value, getattr(options, name)) for name, value in state.options if name not in ADJUSTABLE},
    }
    for name, (before, now) in arguments.items():
        if before != now:
            raise InputError(f"the run {run.id} cannot be resumed with other {name} than it began with")
    return search_execution(context, run, {"workers": options.workers})


def _restored(store: ProjectStore, run: RunFolder, state: RunState) -> RunContext:
    context = RunContext.restore(store, run, state.started)
    require_runnable(context)
    return context
