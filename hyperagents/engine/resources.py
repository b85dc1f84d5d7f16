"""Getting ready to do jobs, and clearing up after them, and after any process of the run that died."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hyperagents.engine.configuration import read_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.isolating import make_blind_checkout, needs_blind_checkout
from hyperagents.engine.preparing import require_sandboxes
from hyperagents.engine.roles import models_by_role
from hyperagents.engine.starting import notes_for
from hyperagents.engine.worker import Worker, WorkerResources
from hyperagents.evaluation import project_copy
from hyperagents.evaluation.registry import traits_of
from hyperagents.evaluation.workspace import WorkspaceSource
from hyperagents.spec.config import listed
from hyperagents.spec.events import RunStarted
from hyperagents.spec.options import Options
from hyperagents.spec.targets import file_of
from hyperagents.store.blobs import Blobs
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.snapshot import clear_path
from hyperagents.system.process import ProcessManager
from hyperagents.system.sandbox import Sandbox
from hyperagents.util.extras import require_extra

if TYPE_CHECKING:
    from hyperagents.engine.cluster.driver import Cluster


def clear_up(context: RunContext, run: RunFolder) -> None:
    """After an earlier process of this run. The caller must hold the run."""
    processes = ProcessManager(context.secrets, run.tag, run.processes)
    processes.end_orphans()
    processes.cancel()
    for folder in Path(tempfile.gettempdir()).glob(f"hyperagents-{run.tag}-*"):
        shutil.rmtree(folder, ignore_errors=True)
    context.secrets.mask_files(run.evaluations)  # some were cut short


@contextlib.contextmanager
def working(context: RunContext, options: Options, run: tuple[RunFolder, RunStarted] | None = None) -> Iterator[Worker]:
    """A worker with its models loaded. With no run, it keeps nothing. On the way out, whatever it started is ended."""
    require_sandboxes(context, options)
    folder, started = run or (None, None)
    tag = folder.tag if folder else uuid.uuid4().hex
    repo = context.store.repo
    with contextlib.ExitStack() as stack:
        made = tempfile.TemporaryDirectory(prefix=f"hyperagents-{tag}-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(made)).resolve()
        checkout = None
        domains = context.config.domains.values()
        copy = None
        needs_copy = bool(context.config.reviewers) or any(traits_of(domain).needs_project_copy for domain in domains)
        needs_blind = needs_blind_checkout(context)
        if (
            needs_copy
            or needs_blind
            or context.config.bar.check
            or any(domain.workspace == "checkout" for domain in domains)
        ):
            checkout = scratch / "checkout"
            _check_out(context, started.baseline_commit if started else repo.resolve("HEAD"), checkout)
        if checkout and needs_copy:
            every = (*domains, *read_config(context.store).domains.values())
            answer_files = [
                file
                for domain in every
                for file in (*domain.task_files.values(), *listed(domain.triggers), *listed(domain.corrections))
            ]
            for name, domain in context.domains.items():
                answer_files += map(str, domain.secret_files(list(context.splits[name].by_key.values())))
            unseen = [*map(file_of, context.snapshot.targets), *(name for domain in domains for name in domain.carry)]
            copy = project_copy.build(checkout, scratch / "stage", repo.root, answer_files, unseen)
        processes = ProcessManager(context.secrets, tag, folder.processes if folder else None)
        cluster = None
        for choice in models_by_role(context).values():
            context.catalog.get(choice).model.prepare(processes)
        if options.cluster:
            from hyperagents.engine.cluster.packing import kits_for

            cluster = stack.enter_context(connect(options, tag))
            cluster.send(kits_for(repo, context.config, context.views, context.fingerprints, checkout))
        stack.callback(processes.cancel)
        blobs, evaluations = (folder.blobs, folder.evaluations) if folder else (Blobs(scratch), scratch)
        outside = [repo.root / name for name in context.fingerprints if name.startswith(("/", ".."))]
        blind = None
        if checkout and needs_blind:
            blind = scratch / "blind"
            outside += make_blind_checkout(context, checkout, blind)
        sandbox = Sandbox.around(repo, scratch, outside, enabled=not options.no_sandbox)
        source = WorkspaceSource(repo.root, context.snapshot, scratch, checkout, copy, sandbox, blind)
        resources = WorkerResources(
            source, processes, blobs, evaluations, cluster, folder.journal.read if folder else list
        )
        yield Worker(context, resources, options, partial(notes_for, context.store, started) if started else list)


def check_cluster(context: RunContext, options: Options) -> int:
    """Raises `InputError` if the run could not use it. Returns how many evaluations it can make at a time."""
    from hyperagents.engine.cluster.packing import files_to_send

    files_to_send(context.store.repo, context.config, context.fingerprints)
    with connect(options, uuid.uuid4().hex) as cluster:
        return cluster.threads


def connect(options: Options, tag: str) -> Cluster:
    require_extra("dask", "--cluster", ["distributed"])
    from hyperagents.engine.cluster.driver import Cluster

    return Cluster(options.cluster or "", tag, options.patience)


def _check_out(context: RunContext, commit: str | None, folder: Path) -> None:
    """The commit's tree, with the scripts and tasks as they are on disk: they need not be committed."""
    repo = context.store.repo
    folder.mkdir()
    if commit:
        repo.export(commit, folder)
    for name in {*context.fingerprints, *repo.files(".hyperagents")}:
        source = repo.root / name
        if source.is_file() and not Path(name).is_absolute() and ".." not in Path(name).parts:
            shutil.copy2(source, clear_path(folder, name))
