"""One stored run, and all that can be done with it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperagents.commands import queue
from hyperagents.commands.requests import CompareRequest, EvolveRequest
from hyperagents.commands.results.reviews import (
    Accepted,
    AcceptedMutator,
    ArchiveListing,
    Diff,
    Evidence,
    MutatorDiff,
    PullRequest,
    RecordedDecision,
    Retest,
)
from hyperagents.commands.results.runs import ComparisonSummary, RunStatus, SearchSummary
from hyperagents.commands.status import status_of
from hyperagents.commands.summaries import comparison_summary, search_summary
from hyperagents.errors import InputError, NotFound
from hyperagents.spec.archive import Entry
from hyperagents.spec.options import Options
from hyperagents.spec.transcript import Transcript
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState

if TYPE_CHECKING:
    from hyperagents.commands.confirm import PreparedConfirmation
    from hyperagents.commands.ensemble import PreparedEnsemble
    from hyperagents.commands.execution import Execution
    from hyperagents.commands.history import History
    from hyperagents.commands.retest import PreparedRetest
    from hyperagents.commands.review import Review


class Run:
    """Each method imports its command, so that `status` loads no more than it needs."""

    def __init__(self, store: ProjectStore, folder: RunFolder, state: RunState) -> None:
        self.id = folder.id
        self.state = state  # as it was when the run was looked up
        self._store = store
        self._folder = folder

    def status(self) -> RunStatus:
        return status_of(self._store, self._folder, self.state)

    def search_summary(self) -> SearchSummary:
        return search_summary(self.state)

    def comparison_summary(self) -> ComparisonSummary:
        return comparison_summary(self.state)

    def history(self) -> History:
        from hyperagents.commands.history import History
        from hyperagents.commands.review import Review

        return History(Review(self._store, self._folder, self.state))

    def open_sealed(self) -> None:
        """Let its jobs on sealed tasks be shown. That is recorded."""
        from hyperagents.commands.decide import open_sealed
        from hyperagents.commands.review import Review

        open_sealed(Review(self._store, self._folder, self.state))

    # Stopping and going on

    def stop(self) -> None:
        queue.stop(self._folder)

    def check_resume(self, request: EvolveRequest) -> None:
        """Raises `InputError` if the search could not be resumed so."""
        from hyperagents.commands.resume import check_search

        check_search(self._store, self.state, request)

    def resume_search(self, request: EvolveRequest) -> Execution[SearchSummary] | None:
        """None if it has finished."""
        from hyperagents.commands.resume import resume_search

        return resume_search(self._store, self._folder, self.state, request)

    def raised_caps(self, request: CompareRequest) -> Options | None:
        """A comparison's options under the request's higher caps, if it has any."""
        from hyperagents.commands.resume import raised_caps

        return raised_caps(self.state, request)

    def resume_comparison(self, request: CompareRequest) -> Execution[ComparisonSummary] | None:
        """None if it has ended."""
        from hyperagents.commands.resume import resume_comparison

        return resume_comparison(self._store, self._folder, self.state, request)

    def resume_in_queue(self) -> None:
        """Leaves it to a process of its own."""
        from hyperagents.commands.resume import resume_in_queue

        resume_in_queue(self._store, self._folder, self.state)

    def take_turn(self) -> Execution[SearchSummary] | Execution[ComparisonSummary] | None:
        """For the process of a queued run: wait until those before it have ended, and resume it."""
        queue.wait_for_turn(self._store, self._folder)
        run = Run(self._store, self._folder, RunState.read(self._folder))
        return (
            run.resume_comparison(CompareRequest()) if run.state.started.matrix else run.resume_search(EvolveRequest())
        )

    # Reading a search. With no generation, each is about the finalist, or else the search's leader.

    @property
    def is_finished_search(self) -> bool:
        return self.state.started.command == "evolve" and self.state.status == "finished"

    def entry(self, generation: int | None = None) -> Entry:
        return self._review.entry(generation)

    def archive(self) -> ArchiveListing:
        entries = [entry for _, entry in sorted(self.state.archive.entries.items())]
        mutators = self.state.mutators
        return ArchiveListing(
            run_id=self.id,
            best=self.entry().generation,
            variants=entries,
            mutators=list(mutators.versions.values()),
            best_mutator=mutators.best if mutators.versions else None,
            proposers=mutators.standings,
        )

    def transcript(self, generation: int) -> Transcript:
        """What the proposer was told, and what it did. It is empty for a mix, and for an operator with no model."""
        if not (entry := self.state.archive.entries.get(generation)):
            raise NotFound(f"the run {self.id} has no generation {generation}")
        return self._folder.blobs.transcript(entry.transcript)

    def texts(self, generation: int | None = None) -> dict[str, str]:
        return dict(self._review.variant(self.entry(generation)).texts)

    def task_scores(self) -> dict[str, dict[str, float]]:
        """By variant and task id, the mean score on each task that is not sealed."""
        return self._review.task_scores()

    def patch(self, generation: int | None = None) -> bytes:
        """From the baseline, ready for `git apply`."""
        return self._review.patch(self.entry(generation))

    def diff(self, generation: int | None = None) -> Diff:
        """It shows sealed tasks, and that is recorded."""
        from hyperagents.commands.diff import diff_of

        return diff_of(self._review, self.entry(generation), opens=True)

    def evidence(self, *, opens: bool) -> Evidence:
        """Sealed tasks are shown only with `opens`, and that is recorded."""
        from hyperagents.commands.diff import evidence_of

        return evidence_of(self._review, opens=opens)

    @property
    def was_opened(self) -> bool:
        return self._store.ledger.was_opened(self.id)

    def markdown(self) -> tuple[str, str]:
        """A file name and a record, for a search or a comparison."""
        from hyperagents.commands.report import markdown_report

        return markdown_report(self._store, self._folder, self.state)

    def save_report(self, name: str, text: str, output: Path | None) -> Path:
        """`output` is a file or a folder, by default the run's."""
        place = output or self._folder.path
        path = place / name if place.is_dir() else place
        write_whole(path, text.encode("utf-8", "replace"))
        return path

    def prepare_ensemble(self, top: int, options: Mapping[str, Any]) -> PreparedEnsemble:
        from hyperagents.commands.ensemble import PreparedEnsemble

        return PreparedEnsemble(self._store, self._folder, self.state, top, options)

    # Its mutator. With no version, each is about the best.

    def mutator_diff(self, version: int | None = None) -> MutatorDiff:
        from hyperagents.commands.mutator import mutator_diff

        return mutator_diff(self._review, version)

    def mutator_texts(self) -> dict[str, str]:
        from hyperagents.commands.mutator import mutator_texts

        return mutator_texts(self._review)

    def rewrite_transcript(self, version: int) -> Transcript:
        if not (found := self.state.mutators.versions.get(version)):
            raise NotFound(f"the run {self.id} has no version {version} of its mutator")
        return self._folder.blobs.transcript(found.transcript)

    def accept_mutator(
        self, version: int | None = None, *, commit: bool = True, even_if_stale: bool = False
    ) -> AcceptedMutator:
        from hyperagents.commands.mutator import accept_mutator

        return accept_mutator(self._review, version, commit=commit, even_if_stale=even_if_stale)

    # Deciding

    def stale(self) -> list[str]:
        """Why accepting it would need `even_if_stale`."""
        return self._review.stale() if self._review.applies() else []

    def is_taken(self) -> bool:
        """Whether the files already have its change."""
        return self._review.is_taken()

    def accept(self, *, commit: bool = True, even_if_stale: bool = False, unproven: bool = False) -> Accepted:
        """With `unproven`, it takes an inconclusive finalist too."""
        from hyperagents.commands.decide import accept

        stale = self.stale()
        decision = accept(self._review, commit=commit, even_if_stale=even_if_stale, unproven=unproven)
        return Accepted(**dict(decision), stale=stale)

    def open_pull_request(
        self, remote: str | None = None, base: str | None = None, *, even_if_stale: bool = False, unproven: bool = False
    ) -> PullRequest:
        from hyperagents.commands.pull_request import open_pull_request

        return open_pull_request(self._review, remote, base, even_if_stale=even_if_stale, unproven=unproven)

    def prepare_confirmation(self, options: Mapping[str, Any]) -> PreparedConfirmation:
        from hyperagents.commands.confirm import PreparedConfirmation

        return PreparedConfirmation.of(self._review, options)

    def confirm_with_functions(
        self, evaluate: Callable[..., Any], tasks: Sequence[Mapping[str, Any]] | None, options: Mapping[str, Any]
    ) -> Execution[SearchSummary]:
        from hyperagents.commands.optimize import confirm_with_functions

        return confirm_with_functions(self._review, evaluate, tasks, options)

    def retest(self, hunks: Collection[int]) -> Retest | None:
        """Queues a verdict on these hunks alone. None if they are all of them."""
        is_whole = hunks and set(hunks) == set(range(len(self._review.hunks())))
        return None if is_whole else self.prepare_retest(hunks).queue()

    def prepare_retest(self, hunks: Collection[int]) -> PreparedRetest:
        from hyperagents.commands.retest import PreparedRetest

        return PreparedRetest(self._review, hunks)

    def reject(self, note: str = "") -> RecordedDecision:
        from hyperagents.commands.decide import reject

        return reject(self._review, note)

    def leave_note(self, text: str) -> RecordedDecision:
        from hyperagents.commands.decide import leave_note

        return leave_note(self._review, text)

    def revert(self) -> RecordedDecision:
        from hyperagents.commands.decide import revert

        return revert(self._review)

    @cached_property
    def _review(self) -> Review:
        from hyperagents.commands.review import Review

        if self.state.started.matrix:
            advice = "Read it with `hyperagents report`"
            if self.state.promotion:
                advice += f", and take its result with `git merge {self.state.promotion.branch}`"
            raise InputError(f"{self.id} is a comparison. {advice}")
        return Review(self._store, self._folder, self.state)
