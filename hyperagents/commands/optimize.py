"""`optimize`: a search on files and functions from Python, recorded in a repository of its own."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from hyperagents.builtin.callback import Evaluate, Functions
from hyperagents.commands.caps import options_from
from hyperagents.commands.confirm import PreparedConfirmation, require_confirmable
from hyperagents.commands.evolve import PreparedSearch
from hyperagents.commands.execution import Execution
from hyperagents.commands.requests import FunctionRequest
from hyperagents.commands.results.runs import SearchSummary
from hyperagents.commands.resume import resume_with_functions
from hyperagents.commands.review import Review
from hyperagents.engine.choices import resolve_proposer
from hyperagents.engine.configuration import parse_user_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.mutators import mutator_of, with_mutator
from hyperagents.engine.preparing import require_runnable
from hyperagents.errors import InputError
from hyperagents.evaluation import splits
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.registry import CALLBACK
from hyperagents.formats.evals import made_id
from hyperagents.formats.tasks import checked_tasks
from hyperagents.models import catalog
from hyperagents.models.catalog import Catalog
from hyperagents.models.function import FUNCTION_MODEL, FunctionModel
from hyperagents.spec.config import Config, ProposerConfig
from hyperagents.spec.options import Options
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.git import Repo
from hyperagents.util.awaiting import blocking

DOMAIN = "tasks"
REPOSITORY = "hyperagents-repository"


def prepare_with_functions(request: FunctionRequest) -> tuple[ProjectStore, Execution[SearchSummary]]:
    """The arguments are checked before the repository is made."""
    options = options_from(request.options)
    if not callable(request.evaluate) or not (request.mutate is None or callable(request.mutate)):
        raise InputError("evaluate and mutate must be functions")
    if request.resume and request.root is None:
        raise InputError("resume needs the root of the run to take up")
    baseline = _as_variant(request.files, "files")
    snapshot = Snapshot(list(request.files), baseline, Variant({}))
    config = _config(request, options)
    tasks = checked_tasks(_listed(request.tasks), "tasks")
    listing = splits.assign(config.domains[DOMAIN], {None: ("tasks", tasks)})
    store = _repository(request.root or Path(tempfile.mkdtemp(prefix="hyperagents-")), snapshot)
    resolved, warnings = splits.resolve_with_warnings({DOMAIN: listing}, Past(store.past_tasks()))
    context = RunContext(
        store=store,
        config=config,
        snapshot=snapshot,
        splits=resolved,
        fingerprints={},
        task_warnings=warnings,
        functions=Functions(request.evaluate, request.mutate),
        catalog=Catalog(FunctionModel(blocking(request.model))) if callable(request.model) else Catalog(),
    )
    context.domains[DOMAIN].validate(list(resolved[DOMAIN].by_key.values()))
    context = with_mutator(context, options, _mutator(request.mutator))
    require_runnable(context)
    prepared = PreparedSearch(context, options)
    resumed = resume_with_functions(context, prepared.options) if request.resume else None
    return store, resumed or prepared.begin()


def confirm_with_functions(
    review: Review, evaluate: Evaluate, tasks: Sequence[Mapping[str, Any]] | None, options: Mapping[str, Any]
) -> Execution[SearchSummary]:
    """`tasks` is the whole list as it is now. By default, it is the run's."""
    require_confirmable(review)
    if not callable(evaluate):
        raise InputError("evaluate must be a function")
    stored = review.context
    present = replace(
        stored,
        config=stored.config.model_copy(update={"proposer": ProposerConfig()}),
        functions=Functions(evaluate, None),
    )
    if tasks is not None:
        listed = checked_tasks(_listed(tasks), "tasks")
        listing = splits.assign(stored.config.domains[DOMAIN], {None: ("tasks", listed)})
        present = replace(present, splits=splits.resolve({DOMAIN: listing}))
    return PreparedConfirmation(review, present, options).begin()


def _config(request: FunctionRequest, options: Options) -> Config:
    targets = list(request.files)
    domain = {
        "builtin": CALLBACK,
        "tasks": "tasks",
        "target": targets,
        "staged_eval_samples": 5,
        "max_task_cost_usd": request.max_task_cost_usd,
        "batch_size": 5 if options.workers == 1 else 1,  # a batch's calls are made in turn
        **request.domain,
    }
    proposer: dict[str, Any]
    if request.mutate:
        proposer = {"operators": ["mutate", "delete"] if options.goal == "cheaper" else ["mutate"]}
    else:
        proposer = _choice(FUNCTION_MODEL if callable(request.model) else request.model)
    proposer["max_proposal_cost_usd"] = request.max_proposal_cost_usd
    proposer["self_improve"] = request.self_improve
    given = {"target": targets, "domains": {DOMAIN: domain}, "proposer": proposer, **request.settings}
    config = parse_user_config(given | {"judge": _choice(request.judge)}, "optimize")
    if request.judge and request.domain.get("scoring") != "judge":
        raise InputError('judge has no effect without scoring="judge"')
    if request.domain.get("scoring") == "judge":
        config = config.model_copy(update={"judge": catalog.resolved(config.judge, config.model, "the judge")})
    if config.bar.review:
        raise InputError('bar: "review" needs a repository for the reviewers to read, so `optimize` cannot keep it')
    return config.model_copy(update={"proposer": resolve_proposer(config, options.goal)})


def _mutator(files: Mapping[str, str] | None) -> Variant | None:
    return None if files is None else mutator_of(_as_variant(files, "mutator"), "argument")


def _choice(model: str | Mapping[str, Any] | None) -> dict[str, Any]:
    return dict(model) if isinstance(model, Mapping) else {"model": model}


def _listed(tasks: object) -> object:
    """The tasks as dicts. If none has an id, each gets one from its content."""
    if not isinstance(tasks, Sequence) or isinstance(tasks, str):
        return tasks
    listed = [dict(task) if hasattr(task, "keys") else task for task in tasks]
    if not all(isinstance(task, dict) and "question_id" not in task for task in listed):
        return listed
    times_seen = Counter[str]()
    return [task | {"question_id": made_id(repr(sorted(task.items(), key=str)), times_seen)} for task in listed]


def _as_variant(files: Mapping[str, str], argument: str) -> Variant:
    if (
        not isinstance(files, Mapping)
        or not files
        or not all(isinstance(x, str) for pair in files.items() for x in pair)
    ):
        raise InputError(f"{argument}: expected a dict of path to text, with at least one file")
    baseline = Variant({}).with_texts(files)
    for name in files:
        path = PurePosixPath(name)
        inside = path.parts and str(path) == name and not path.is_absolute() and not {"..", ".git"} & set(path.parts)
        if not inside or "::" in name or "\0" in name or any(str(above) in files for above in path.parents):
            raise InputError(f"{argument}: {name!r} is not a plain relative path")
        if name not in baseline.texts:
            raise InputError(f"{argument}: {name} is not UTF-8 text")
    return baseline


def _repository(root: Path, snapshot: Snapshot) -> ProjectStore:
    """Later calls with the same root share its ledger, so that rerunning is not a way to win."""
    folder = root.resolve() / REPOSITORY
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if (folder / ".git").exists():
            return ProjectStore(Repo(folder))
        snapshot.write(snapshot.baseline, folder, folder)
        return ProjectStore(Repo.create(folder, "Add the files to improve"))
