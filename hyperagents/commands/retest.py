"""Some of a finalist's hunks, alone, are a change that nobody has tested. They go to a verdict of their own."""

from __future__ import annotations

from collections.abc import Collection

from hyperagents.commands.forecast import rate_of
from hyperagents.commands.hunks import with_only
from hyperagents.commands.queue import enqueue
from hyperagents.commands.results.previews import ConfirmationPreview
from hyperagents.commands.results.reviews import Retest
from hyperagents.commands.review import Review
from hyperagents.commands.terms import terms_of
from hyperagents.engine.preparing import context_warnings, prepare_context
from hyperagents.engine.roles import payers
from hyperagents.engine.starting import begin
from hyperagents.errors import Conflict, InputError
from hyperagents.verdict.size import verdict_runs


class PreparedRetest:
    """Making one checks all that can be checked for free. It has the first run's caps."""

    def __init__(self, review: Review, kept: Collection[int]) -> None:
        hunks = review.hunks()
        baseline = review.context.snapshot.baseline
        if not kept or not set(kept) < set(range(len(hunks))):
            raise InputError(f"choose at least one of the {len(hunks)} hunks, and not all")
        self._review = review
        self._context = prepare_context(review.store, review.present_config())
        if self._context.snapshot.baseline != baseline:
            raise Conflict("the target has changed since the run, so its hunks no longer apply")
        self._mix = with_only(baseline, hunks, kept)
        self._context.guard.check(self._mix, baseline)
        self._warnings = context_warnings(self._context)
        if review.store.ledger.any_opened(review.state.started.targets):
            self._warnings.append("You chose these hunks after opening the sealed tasks, so the test flatters them.")
        self._options = review.state.options.model_copy(update={"cluster": None})

    @property
    def estimate(self) -> ConfirmationPreview:
        context = self._context
        runs = verdict_runs(context.splits)
        prices = {name: rate_of(context, name).usd for name in runs}
        return ConfirmationPreview(
            confirms=self._review.run.id,
            tasks_done=0,
            tasks_left=sum(len(splits.deciding) for splits in context.splits.values()),
            task_runs=sum(runs.values()),
            usd=None if None in prices.values() else round(sum((prices[name] or 0.0) * runs[name] for name in runs), 4),
            options=self._options,
            billed=payers(context),
            warnings=self._warnings,
            terms=terms_of(context, self._options, self._mix),
        )

    def queue(self) -> Retest:
        first = self._review.run.id
        mix = self._mix
        run = begin(
            self._context, self._options, "evolve", self._warnings, variants=[mix], candidate=mix.digest, retests=first
        )
        enqueue(self._context.store, run)
        return Retest(run_id=first, retest=run.id)
