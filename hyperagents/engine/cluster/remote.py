"""What runs on a cluster's workers."""

from __future__ import annotations

import json
import shutil
import tempfile
import threading
from pathlib import Path

from distributed import get_client, get_worker

from hyperagents import __version__
from hyperagents.engine.cluster.packing import Order, files_in, pack, unpack
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.domain import TrialContext
from hyperagents.evaluation.script import ScriptDomain
from hyperagents.evaluation.trial import attempt
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.spec.variant import Variant, digest
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import Secrets

_lock = threading.Lock()
_depots: dict[str, _Depot] = {}  # by run


def dataset(tag: str, name: str = "") -> str:
    """What the scheduler calls a run's content."""
    return f"hyperagents-{tag}-{name}"


class _Depot:
    """One run's content on one worker. Each piece is fetched when it is first needed."""

    def __init__(self, tag: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=dataset(tag), dir=get_worker().local_directory))
        self.processes = ProcessManager(Secrets(), tag)
        self._tag = tag
        self._lock = threading.Lock()
        self._parts: dict[str, bytes] = {}

    def variant(self, parts: dict[str, str]) -> Variant:
        with self._lock:
            self._parts |= {name: self._fetch(name) for name in set(parts.values()) - self._parts.keys()}
            return Variant({part: self._parts[name] for part, name in parts.items()})

    def tree(self, name: str) -> Path:
        with self._lock:
            if not (self.folder / name).exists():
                unpack(self._fetch(name), draft := Path(tempfile.mkdtemp(dir=self.folder)))
                draft.rename(self.folder / name)
            return self.folder / name

    def _fetch(self, name: str) -> bytes:
        if digest(data := bytes(get_client().get_dataset(dataset(self._tag, name)))) != name:
            raise HyperagentsError(f"the content {name} was damaged on its way")
        return data


def fill(sent: bytes) -> tuple[str, bytes] | None:
    """A trial's result and its files, or none if this attempt was begun before, on a worker that has been lost.

    Dask would run it again unasked, even after it has finished, and the run could charge for only one of the two.
    """
    order = Order.model_validate(json.loads(sent))
    client = get_client()
    begun = [dataset(order.tag), order.attempt]
    if client.get_metadata(begun, False):
        return None
    client.set_metadata(begun, True)
    with _lock:
        depot = _depots[order.tag] = _depots.get(order.tag) or _Depot(order.tag)
    kit = order.kit
    root = depot.tree(order.kit.tree)
    secrets = depot.processes.secrets
    source = WorkspaceSource(
        root, Snapshot(kit.targets, depot.variant(kit.baseline), depot.variant(kit.hosts)), depot.folder, root
    )
    with (
        tempfile.TemporaryDirectory(dir=depot.folder, ignore_cleanup_errors=True) as folder,
        Workspace.of(source, depot.variant(order.variant), kit.config, order.removed) as workspace,
    ):
        trial_context = TrialContext(workspace, None, depot.processes, Path(folder), order.as_block)
        result = attempt(kit.name, ScriptDomain(kit.name, kit.config, root), trial_context, order.tasks)
        secrets.mask_files(trial_context.folder)
        try:
            files = pack(
                trial_context.folder,
                [name for name in files_in(trial_context.folder) if not (trial_context.folder / name).is_symlink()],
            )
        except InputError:
            files = pack(trial_context.folder, [])
    return json.dumps(secrets.mask_values(result.model_dump())), files


def leave(tag: str) -> str:
    """End a run's scripts on this machine, a dead worker's too, and remove its files. Returns our version."""
    with _lock:
        depot = _depots.pop(tag, None)
    if depot:
        depot.processes.cancel()
        shutil.rmtree(depot.folder, ignore_errors=True)
    ProcessManager(Secrets(), tag).end_orphans()
    return __version__
