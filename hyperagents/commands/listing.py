"""The list of all runs. A finished run is read from a small file beside its journal, which can always be made again."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from hyperagents import __version__
from hyperagents.commands.results.runs import ComparisonStatus, DamagedRun, RunStatus, SearchStatus
from hyperagents.commands.status import recorded_status
from hyperagents.errors import InputError
from hyperagents.spec.events import RESUMABLE
from hyperagents.spec.records import Record
from hyperagents.spec.variant import Variant, digest_of
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState

if TYPE_CHECKING:
    from hyperagents.commands.review import Review

_FORMAT = 1


class _Row(Record):
    """One run in the list, with what is needed to tell how it stands to the files."""

    stamp: str  # it is made again unless this is the same
    search: SearchStatus | None = None
    comparison: ComparisonStatus | None = None
    tests: str | None = None  # a digest of its scripts, tasks and settings. A library's run has none.
    baseline: str = ""
    finalist: str | None = None


def keep_row(run: RunFolder, state: RunState) -> _Row:
    started = state.started
    status = recorded_status(run, state) if started.command in RESUMABLE else None
    row = _Row(
        stamp=_stamp(run),
        search=status if isinstance(status, SearchStatus) else None,
        comparison=status if isinstance(status, ComparisonStatus) else None,
        tests=digest_of([started.fingerprints, started.config]) if started.fingerprints else None,
        baseline=started.baseline,
        finalist=state.best.variant,
    )
    if state.status == "finished":
        with contextlib.suppress(OSError):
            run.summary.write_bytes(row.model_dump_json().encode())
    return row


def _stamp(run: RunFolder) -> str:
    journal = run.journal.path.stat()
    return f"{_FORMAT} {__version__} {run.id} {journal.st_size} {journal.st_mtime_ns}"


class Listing:
    """One reading of the runs. What many of them share, such as the target on disk, is worked out once."""

    def __init__(self, store: ProjectStore, read: Callable[[RunFolder], RunState]) -> None:
        self._store = store
        self._read = read
        self._on_disk: dict[tuple[str, ...], Variant | None] = {}
        self._stale: dict[object, list[str]] = {}

    def statuses(self, newest: int | None = None, skipped: int = 0) -> list[RunStatus | DamagedRun]:
        """Of searches and comparisons, the oldest first: all, or so many before the `skipped` newest.

        A run whose journal is damaged hides no other.
        """
        found: list[RunStatus | DamagedRun] = []
        for run in reversed(self._store.runs()):
            if newest is not None and len(found) == newest:
                break
            try:
                row = self._row(run)
                if skipped and (row.search or row.comparison):
                    skipped -= 1
                elif status := row.comparison or (row.search and self._with_files(run, row, row.search)):
                    found.append(status)
            except InputError as error:
                if not skipped:
                    found.append(DamagedRun(run_id=run.id, reasons=[str(error)]))
                skipped = max(0, skipped - 1)
        return found[::-1]

    def followers(self, run_id: str) -> list[SearchStatus]:
        """The runs that tested this one's finalist further, whole or in part."""
        found = []
        for run in self._store.runs():
            with contextlib.suppress(InputError):
                if run.id[:15] >= run_id[:15] and (status := self._row(run).search) and status.follows == run_id:
                    found.append(status)
        return found

    def unfinished(self) -> list[RunState]:
        states = []
        for run in self._store.runs():
            with contextlib.suppress(InputError):
                row = self._row(run)
                if (status := row.search or row.comparison) and status.status != "finished":
                    states.append(self._read(run))
        return states

    def _row(self, run: RunFolder) -> _Row:
        with contextlib.suppress(OSError, ValueError):
            row = _Row.model_validate_json(run.summary.read_bytes())
            if row.stamp == _stamp(run):
                return row
        return keep_row(run, self._read(run))

    @cached_property
    def _decisions(self) -> dict[str, str]:
        return self._store.ledger.decisions()

    def _with_files(self, run: RunFolder, row: _Row, status: SearchStatus) -> SearchStatus:
        decision = self._decisions.get(run.id)
        if not (decision or status.promoted_branch) or not row.tests or not row.finalist:
            return status.model_copy(update={"decision": decision}) if decision else status
        targets = tuple(status.targets)
        if targets not in self._on_disk:
            self._on_disk[targets] = self._review(run).on_disk()
        now = self._on_disk[targets]
        if decision:
            from hyperagents.commands.hunks import decision_in

            decision = decision_in(now, run.blobs.variant(row.baseline), run.blobs.variant(row.finalist), decision)
            return status.model_copy(update={"decision": decision})
        is_either = now is not None and now.digest in (row.baseline, row.finalist)
        alike = (targets, row.tests, None if is_either else row.baseline)
        if alike not in self._stale:
            self._stale[alike] = self._review(run).stale()
        return status.model_copy(update={"stale": self._stale[alike]}) if self._stale[alike] else status

    def _review(self, run: RunFolder) -> Review:
        from hyperagents.commands.review import Review  # late, because it loads the engine

        return Review(self._store, run, self._read(run))
