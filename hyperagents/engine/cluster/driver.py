"""The run's end of a Dask cluster. joblib carries each trial to it, and content waits on the scheduler."""

from __future__ import annotations

import concurrent.futures
import contextlib
import json
import logging
import threading
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from distributed import Client
from joblib import delayed, parallel_config
from joblib.parallel import BatchedCalls, get_active_backend

from hyperagents import __version__
from hyperagents.engine.cluster import remote
from hyperagents.engine.cluster.packing import Kit, Kits, Order, unpack
from hyperagents.errors import FailureKind, InputError
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import Failure, JobResult, Trial
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant
from hyperagents.system.orphans import end_ownerless

CONNECT_SECONDS = 10
_LOOK_SECONDS = 1.0  # between looks at whether the cluster is still there


class Cluster:
    def __init__(self, address: str, tag: str, patience: float) -> None:
        self._address = address
        self._tag = tag
        self._patience = patience
        self._kits: Mapping[str, Kit] = {}
        self._sent: set[str] = set()
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        """Also ends whatever an earlier process of the run left on the cluster."""
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters of it is reported as a failure
        try:
            self._client: Any = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"could not reach a Dask scheduler at {self._address}: {error}") from None
        try:
            versions = self._clear()
        except Exception as error:  # whatever unpickling our function raised there
            versions = {"each worker": repr(error)}
        wrong = [f"{worker} has {found}" for worker, found in versions.items() if found != __version__]
        if wrong or not versions:
            self._client.close()
            problem = f"needs hyperagents {__version__} on its workers, but {wrong[0]}" if wrong else "has no workers"
            raise InputError(f"the cluster at {self._address} {problem}")
        with parallel_config(backend="dask", client=self._client):
            self._backend, _ = get_active_backend()
        self._backend.start_call()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed = True
        self._backend.stop_call()
        with contextlib.suppress(Exception):  # the cluster may be gone
            if self._client.status == "running":
                self._clear()
        with contextlib.suppress(Exception):
            self._client.close(timeout=2)

    @property
    def threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def serves(self, domain: str) -> bool:
        return domain in self._kits

    def send(self, kits: Kits) -> None:
        self._kits = kits.by_domain or self._kits
        with self._lock:
            for name in kits.contents.keys() - self._sent:
                self._client.publish_dataset(kits.contents[name], name=remote.dataset(self._tag, name), override=True)
                self._sent.add(name)

    def attempt(
        self, job: Trial, variant: Variant, removed: list[str], tasks: Sequence[Task], folder: Path
    ) -> JobResult:
        def lost(kind: FailureKind, message: str) -> JobResult:
            cost = Cost(task_runs=len(tasks), unpriced=len(tasks))
            return JobResult(cost=cost, failure=Failure(kind=kind, message=message))

        parts = Kits()
        name = uuid.uuid4().hex
        kit = self._kits[job.domain]
        files = parts.add_parts(variant)
        order = Order(
            tag=self._tag,
            attempt=name,
            kit=kit,
            variant=files,
            tasks=list(tasks),
            as_block=job.as_block,
            removed=removed,
        )
        try:
            self.send(parts)
            answer = self._call(json.dumps(order.model_dump()).encode())
        except Exception as error:  # Dask's own, or any that was raised on the worker
            if type(error).__name__ != "KilledWorker":
                return lost("blocked", f"the cluster at {self._address} failed: {error!r}")
            answer = None
        if answer is None:
            with contextlib.suppress(Exception):
                self._client.run(end_ownerless, self._tag)
            return lost("outage", "a worker of the cluster was lost")
        folder.mkdir(parents=True)
        unpack(answer[1], folder)
        return JobResult.model_validate(json.loads(answer[0]))

    def _call(self, order: bytes) -> tuple[str, bytes] | None:
        """Not through `Parallel`, which runs here if the cluster has one thread, and hangs on a task that Dask ends."""
        calls = BatchedCalls([delayed(remote.fill)(order)], (self._backend, 1))
        future = self._backend.submit(calls, callback=lambda result: None)
        alone = 0.0
        while not concurrent.futures.wait([future], _LOOK_SECONDS).done:
            if self._closed or self._client.status != "running":
                raise ConnectionError("its scheduler is gone")
            if (alone := 0.0 if self.threads else alone + _LOOK_SECONDS) > self._patience:
                raise ConnectionError(f"it has had no workers for {alone:.0f} s")
        answer: tuple[str, bytes] | None
        (answer,) = self._backend.retrieve_result_callback(future.result())
        return answer

    def _clear(self) -> dict[str, str]:
        for name in self._client.list_datasets():
            if str(name).startswith(remote.dataset(self._tag)):
                self._client.unpublish_dataset(name)
        self._client.set_metadata(remote.dataset(self._tag), {})  # the attempts that were begun
        return dict(self._client.run(remote.leave, self._tag))
