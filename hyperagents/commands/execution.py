"""A run that is about to go on in this process, whether it is new or resumed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from hyperagents.commands.listing import keep_row
from hyperagents.commands.results.runs import ComparisonSummary, SearchSummary
from hyperagents.spec.estimate import Estimate
from hyperagents.store.run_state import RunState

if TYPE_CHECKING:
    from hyperagents.engine.executor import RunExecutor, Watcher

Summary = TypeVar("Summary", SearchSummary, ComparisonSummary)


@dataclass(frozen=True)
class Execution(Generic[Summary]):
    _executor: RunExecutor
    _work: Callable[[RunExecutor], None]
    _summarize: Callable[[RunState], Summary]
    size: Estimate | int  # in task runs

    def run(self, on_event: Watcher | None = None) -> Summary:
        """Raises `Paused` or another error once the journal says so."""
        self._executor.watcher = on_event
        self._work(self._executor)
        keep_row(self._executor.run, self._executor.state)
        return self.summary()

    def summary(self) -> Summary:
        """From memory, so it is right even if the disk was too full for the journal."""
        return self._summarize(self._executor.state)

    @property
    def command(self) -> str:
        return self._executor.state.started.command

    @property
    def has_begun(self) -> bool:
        """False if another process had the run, or if it was refused."""
        return self._executor.has_held
