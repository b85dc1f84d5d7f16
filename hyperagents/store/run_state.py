"""Where a run stands: the one fold of its journal that progress, status and review all read."""

from __future__ import annotations

from collections.abc import Sequence

from hyperagents.errors import InputError
from hyperagents.spec.archive import Archive, Entry
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import (
    GOING,
    BaseEvent,
    Checkpoint,
    Claimed,
    Committed,
    Compared,
    Dropped,
    Ended,
    Evaluated,
    Exhausted,
    Failed,
    Finished,
    Inspected,
    Judged,
    Proposed,
    RepoChanges,
    Resumed,
    RunStarted,
    Screened,
    SearchEnded,
    Started,
)
from hyperagents.spec.jobs import ProposalJob, Remark
from hyperagents.spec.mutator import MutatorLineage
from hyperagents.spec.scores import Verdict
from hyperagents.spec.spending import Spending
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder

JOB_EVENTS = ("started", "held", "failed", "finished", "chosen")  # a checkpoint stands for those before it


class RunState:
    """What a run has done so far, kept up to date by `tell`."""

    def __init__(self, started: RunStarted) -> None:
        self.started = started
        self.id = started.run_id
        self.archive = Archive(started.baseline, started.baseline_commit)
        self.mutators = MutatorLineage(started.mutator)
        self.status = "running"
        self.reason = ""
        self.search_end: SearchEnded | None = None
        self.claim: Claimed | None = None
        self.judged: Judged | None = None
        self.result: Committed | None = None  # the branch of a promotion, or of an unproven finalist
        self.compared: Compared | None = None
        self.is_capped = False  # whether it is a comparison that met its cap, and so could go on under a higher one
        self.remarks: list[Remark] = []  # the review team's, on the last variant that it read
        self.spent_by: dict[int, Cost] = {}  # by generation, what had been spent when it was scored
        self._scored: list[int] = []
        self.seam: RepoChanges | None = None
        self.proposed: dict[int, Proposed] = {}
        self.in_blocks = False  # whether the baseline's scores showed that a metric is not a mean over tasks
        self._has_proposed = False
        self.refused_call: str | None = None
        self.warnings = dict.fromkeys(started.warnings)
        self.options = started.options  # a resumed run may have changed some
        self._spending = Spending()

    @classmethod
    def read(cls, run: RunFolder) -> RunState:
        """The state of a stored run. One whose process died is shown as interrupted."""
        queued = run.is_queued
        has_process = run.has_process
        events = run.journal.skim("tally", JOB_EVENTS)
        if not events or not isinstance(events[0], RunStarted):
            raise InputError(f"{run.journal.path} does not begin with the start of a run")
        state = cls(events[0])
        for event in events:
            state.tell(event)
        if state.status != "finished" and has_process:
            # While its process starts or exits, the journal still shows how the run last ended.
            state.status = "queued" if queued else "running"
            state.reason = ""
        elif state.status == "running":
            reason = "its process ended before the run did" if len(events) > 1 else "it was stopped before it began"
            state.tell(Ended(status="interrupted", reason=reason))
        return state

    def tell(self, event: BaseEvent) -> None:
        self.archive.tell(event)
        self.mutators.tell(event)
        self._spending.tell(event)
        match event:
            case Resumed():
                self.status = "running"
                self.reason = ""
                self.options = event.options
                self.warnings |= dict.fromkeys(event.warnings)
                if self.is_capped:
                    self.compared = None
                self.is_capped = False
            case Exhausted():
                self.is_capped = bool(self.started.matrix)
            case Evaluated() | Dropped():
                self._scored.append(event.generation)
            case Checkpoint():
                self.spent_by |= dict.fromkeys(self._scored, event.spent)
                self._scored = []
                self.warnings |= dict.fromkeys(event.warnings)
                self.in_blocks = event.in_blocks
                self.refused_call = event.refused_call
            case Ended():
                self.status = event.status
                self.reason = event.reason
            case Started(job=ProposalJob()):
                self._has_proposed = True
            case Finished():
                self.warnings |= dict.fromkeys(event.result.warnings)
                if self.archive.entries[0].stage == "running" and not self._has_proposed:
                    self.in_blocks |= any(outcome.block for outcome in event.result.outcomes.values())
            case Screened() if event.variant == self.started.baseline:
                self.warnings |= {
                    f"The baseline would not pass, and a finalist must: {failure}": None for failure in event.failures
                }
            case Failed() if event.failure.kind == "budget":
                self.refused_call = event.failure.message
            case Proposed():
                self.proposed[event.generation] = event
            case SearchEnded():
                self.search_end = event
            case Compared():
                self.compared = event
            case Inspected():
                self.remarks = event.remarks
            case RepoChanges():
                self.seam = event
            case Claimed():
                self.claim = event
            case Judged():
                self.judged = event
                if self.started.candidate:  # there was no search to give them a stage
                    for entry in self.archive.at("running"):
                        entry.stage = "tested"
            case Committed(generation=None):
                self.result = event

    def checkpoint(self) -> Checkpoint:
        """The event that sums up the jobs so far."""
        return Checkpoint(
            spent=self.spent,
            open=self._spending.open,
            warnings=list(self.warnings),
            in_blocks=self.in_blocks,
            refused_call=self.refused_call,
        )

    @property
    def is_going(self) -> bool:
        """Whether it is queued or running."""
        return self.status in GOING

    @property
    def can_resume(self) -> bool:
        return not self.is_going and (self.status != "finished" or self.is_capped)

    @property
    def spent(self) -> Cost:
        return self._spending.spent

    @property
    def verdict(self) -> Verdict | None:
        return self.judged.verdict if self.judged else None

    @property
    def promotion(self) -> Committed | None:
        return self.result if self.result and not self.result.unproven else None

    @property
    def is_unproven(self) -> bool:
        """Whether it ended with a finalist that was neither proven nor ruled out."""
        return bool(self.verdict and self.verdict.outcome == "inconclusive" and self.verdict.generation)

    @property
    def has_finalist(self) -> bool:
        return bool(self.claim) or self.is_unproven

    @property
    def best(self) -> Entry:
        """The finalist. Until the search ends, the leader; after it, with no finalist, the baseline."""
        if self.claim:
            return self.archive.entries[self.claim.generation]
        if self.verdict and self.verdict.generation:
            return self.archive.entries[self.verdict.generation]
        return self.archive.ranked[0] if self.archive.ranked and not self.verdict else self.archive.entries[0]


def find_run(
    store: ProjectStore, name: str | None, unfinished: bool = False, commands: Sequence[str] = ("evolve",)
) -> tuple[RunFolder, RunState]:
    """The run with this id, or the one id that starts or ends so. With no name, the latest of these commands.

    With `unfinished`, one that can be resumed goes first.
    """
    runs = store.runs()
    if name:
        name = name.removeprefix("hyperagents/promoted/").removeprefix("hyperagents/unproven/")
        partial_matches = [run for run in runs if run.id.startswith(name) or run.id.endswith(name)]
        matches = [run for run in runs if run.id == name] or partial_matches
        if len(matches) != 1:
            latest = ", ".join(run.id for run in (matches or runs)[-5:]) or "none"
            raise InputError(f'{"several runs match" if matches else "there is no run"} "{name}". The latest: {latest}')
        return matches[0], RunState.read(matches[0])
    for run in reversed(runs):
        state = RunState.read(run)
        if state.started.command in commands and (state.can_resume or not unfinished):
            return run, state
    if unfinished and runs:
        return find_run(store, None, commands=commands)
    raise InputError(f"there are no runs yet of {' or '.join(f'`hyperagents {name}`' for name in commands)}")
