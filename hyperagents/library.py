"""`hyperagents.optimize`: a whole run from Python, with functions in place of scripts."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock
from pydantic import ValidationError

from hyperagents.builtin.callback import Evaluate, Mutate
from hyperagents.commands.forecast import prepared
from hyperagents.engine.choices import resolve_proposer
from hyperagents.engine.context import RunContext
from hyperagents.engine.executor import RunExecutor
from hyperagents.engine.starting import begin
from hyperagents.errors import InputError
from hyperagents.evaluation import splits
from hyperagents.formats.tasks import checked_tasks
from hyperagents.spec.config import Config, parse_config
from hyperagents.spec.options import ADJUSTABLE, Options
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState, find_run
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.git import Repo

DOMAIN = "tasks"
REPOSITORY = "hyperagents-repository"


@dataclass(frozen=True)
class Candidate:
    files: dict[str, str]
    fitness: float | None  # on the verdict's tasks if there was a finalist, and else on the search's
    commit: str | None


@dataclass(frozen=True)
class Result:
    verdict: str  # promoted, provisional, inconclusive or rejected
    reasons: list[str]
    baseline: Candidate
    best: Candidate  # the finalist, whatever its verdict; with none, the baseline
    summary: dict[str, Any]  # what `hyperagents evolve --json` prints
    repository: Path


def optimize(
    *,
    files: Mapping[str, str],
    tasks: Sequence[Mapping[str, Any]],
    evaluate: Evaluate,
    mutate: Mutate | None = None,
    model: str | Mapping[str, Any] | None = None,
    max_cost_usd: float | None = None,
    max_task_cost_usd: float | None = None,
    max_proposal_cost_usd: float | None = None,
    max_task_runs: int | None = None,
    generations: int | None = None,
    strategy: str = "pooled",
    goal: str = "better",
    bar: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int = 1,
    root: str | os.PathLike[str] | None = None,
    resume: bool = False,
    objective: str | None = None,
    background: str | None = None,
) -> Result:
    """Search for better `files`, and test the best found against them on tasks that the search never saw.

    `evaluate(files, task)` gives a `Score`, or a number from 0 to 1. `mutate(files, examples)` gives a `Proposal`, or
    a dict of files; without it, `model` proposes, and is told the `objective` and the `background`.
    `workers` bounds all calls in flight. The run is recorded in a git
    repository under `root`, by default a new temporary folder. Adopt `result.best.files` if `result.verdict` is
    "promoted". With `resume`, an unfinished run under `root` is taken up where it stopped.

    Raises `InputError` for a bad argument or return value, and `Paused` if a function or a model keeps failing.
    """
    caps = {"max_cost_usd": max_cost_usd, "max_task_runs": max_task_runs, "generations": generations}
    try:
        options = Options.model_validate(caps | {"strategy": strategy, "goal": goal, "seed": seed, "workers": workers})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{''.join(map(str, problem['loc'])) or 'optimize'}: {problem['msg']}") from None
    if not callable(evaluate) or not (mutate is None or callable(mutate)):
        raise InputError("evaluate and mutate must be functions")
    if resume and root is None:
        raise InputError("resume needs the root of the run to take up")
    baseline, proposer = (
        _baseline(files),
        _proposer(mutate, model, options) | {"max_proposal_cost_usd": max_proposal_cost_usd},
    )
    settings = {"proposer": proposer, "bar": bar or {}, "objective": objective, "background": background}
    config = _config(list(files), settings, max_task_cost_usd, options)
    listing = splits.assign(config.domains[DOMAIN], {None: ("tasks", checked_tasks(_listed(tasks), "tasks"))})
    snapshot = Snapshot(list(files), baseline, Variant({}))
    store = _repository(Path(root or tempfile.mkdtemp(prefix="hyperagents-")), snapshot)
    context = RunContext(store, config, snapshot, splits.resolve({DOMAIN: listing}), {}, listing.warnings)
    context.evaluate, context.mutate = evaluate, mutate
    context.connect()
    options = prepared(context, options)
    context.guard  # noqa: B018  # refuses a baseline that could not pass
    if run := _unfinished(context, options) if resume else None:
        session = RunExecutor(context, run, resumed={"workers": workers})
    else:
        session = RunExecutor(context, run := begin(context, options))
    session.evolve()
    return _result(store, run, session.state)


def _listed(tasks: object) -> object:
    if isinstance(tasks, Sequence) and not isinstance(tasks, str):
        return [dict(task) if isinstance(task, Mapping) else task for task in tasks]
    return tasks


def _baseline(files: Mapping[str, str]) -> Variant:
    if (
        not isinstance(files, Mapping)
        or not files
        or not all(isinstance(x, str) for pair in files.items() for x in pair)
    ):
        raise InputError("files: expected a dict of path to text, with at least one file")
    baseline = Variant({}).with_texts(files)
    for name in files:
        path = PurePosixPath(name)
        inside = path.parts and str(path) == name and not path.is_absolute() and not {"..", ".git"} & set(path.parts)
        if not inside or "::" in name or "\0" in name or any(str(above) in files for above in path.parents):
            raise InputError(f"files: {name!r} is not a plain relative path")
        if name not in baseline.texts:
            raise InputError(f"files: {name} is not UTF-8 text")
    return baseline


def _proposer(mutate: Mutate | None, model: str | Mapping[str, Any] | None, options: Options) -> dict[str, Any]:
    if mutate:
        return {"operators": ["mutate", *["delete"] * (options.goal == "cheaper")]}
    return dict(model) if isinstance(model, Mapping) else {"model": model}


def _config(targets: list[str], settings: Mapping[str, object], bound: float | None, options: Options) -> Config:
    domain: dict[str, Any] = {"builtin": "callback", "tasks": "tasks", "target": targets, "staged_eval_samples": 5}
    # Calls in a batch are made in turn, so with several workers each call is a job.
    domain |= {"max_task_cost_usd": bound, "batch_size": 5 if options.workers == 1 else 1}
    given = {"target": targets, "domains": {DOMAIN: domain}, **settings}
    config = parse_config(given, "optimize")
    if config.bar.review:
        raise InputError('bar: "review" needs a repository for the reviewers to read, so `optimize` cannot keep it')
    return config.model_copy(update={"proposer": resolve_proposer(config, options.goal)})


def _repository(root: Path, snapshot: Snapshot) -> ProjectStore:
    """Later calls with the same root share its ledger, so that rerunning is not a way to win."""
    folder = root.resolve() / REPOSITORY
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if (folder / ".git").exists():
            return ProjectStore(Repo(folder))
        snapshot.write(snapshot.baseline, folder, folder)
        return ProjectStore(Repo.create(folder, "Add the files to improve"))


def _unfinished(context: RunContext, options: Options) -> RunFolder | None:
    """The latest run, if it is unfinished. It must have been begun with the same arguments."""
    if not context.store.runs():
        return None
    run, state = find_run(context.store, None)
    if state.status == "finished":
        return None
    then, settings = RunContext.restore(context.store, run, state.started), {"domains": {DOMAIN: {"batch_size"}}}
    same = {
        "files": then.snapshot.baseline == context.snapshot.baseline,
        "tasks": then.splits == context.splits,
        "bar, bounds, objective, background or proposer": then.config.model_dump(exclude=settings)
        == context.config.model_dump(exclude=settings),
        **{name: value == getattr(options, name) for name, value in state.options if name not in ADJUSTABLE},
    }
    if changed := [name for name, is_same in same.items() if not is_same]:
        raise InputError(f"the run {run.id} cannot be resumed with other {changed[0]} than it began with")
    return run


def _result(store: ProjectStore, run: RunFolder, state: RunState) -> Result:
    summary = state.summary()
    baseline, best = (
        Candidate(dict(run.blobs.variant(variant or "").texts), summary[side]["fitness"], summary[side]["commit"])
        for side, variant in (("baseline", state.started.baseline), ("best", state.best.variant))
    )
    return Result(summary["verdict"], summary["reasons"], baseline, best, summary, store.root)
