"""`confirm`: go on testing a finalist that is not proven yet, on the tasks that are left and on any added since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hyperagents.commands.caps import options_from, with_cap
from hyperagents.commands.evolve import search_execution
from hyperagents.commands.execution import Execution
from hyperagents.commands.forecast import rate_of, rounded_up
from hyperagents.commands.queue import enqueue
from hyperagents.commands.results.previews import ConfirmationPreview
from hyperagents.commands.results.runs import SearchSummary
from hyperagents.commands.review import Review
from hyperagents.commands.terms import terms_of
from hyperagents.engine.commits import require_free_names
from hyperagents.engine.conditions import code_of, without_task_files
from hyperagents.engine.context import RunContext
from hyperagents.engine.preparing import prepare_context
from hyperagents.engine.roles import payers
from hyperagents.engine.starting import begin
from hyperagents.errors import Conflict, InputError
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.spec.scores import SequentialTest
from hyperagents.spec.tasks import Splits, Task
from hyperagents.store.run_folder import RunFolder
from hyperagents.verdict.size import can_stop_early, next_look, verdict_runs

_OPENED = "You have opened this test's sealed tasks. Tasks that you wrote with them in mind flatter the finalist."


class PreparedConfirmation:
    """Making one checks all that can be checked for free."""

    def __init__(self, review: Review, present: RunContext, given: Mapping[str, Any]) -> None:
        """`present` has the tasks as they are now."""
        state = review.state
        self._review = review
        self._test = review.store.ledger.open_test(state.id)
        self._warnings = [_OPENED] if review.store.ledger.any_opened(state.started.targets) else []
        changes = _changes(review, present, self._test)
        if self._test and changes:
            self._test = None
            self._warnings.append(f"{changes[0]} has changed, so the test starts again, at a stricter level.")
        elif not self._test and state.claim:
            self._warnings.append(
                "The earlier test cannot go on. This is a new one, at a stricter level if it shares tasks."
            )
        tested = _tested(review, self._test)
        self._context = replace(present, snapshot=review.context.snapshot, splits=_splits(review, present, tested))
        kept = {"goal": state.options.goal, "seed": state.options.seed, "generations": 0}
        self._options = with_cap(self._context, options_from(kept | dict(given)))
        self._task_runs = verdict_runs(self._context.splits)
        for name, tasks in tested.items():
            self._task_runs[name] -= 2 * len(tasks)
        self._tasks_done = sum(map(len, tested.values()))
        self._tasks_left = sum(len(splits.deciding) for splits in self._context.splits.values()) - self._tasks_done
        if not changes:
            self._require_something_new()
        self._require_enough(tested)
        require_free_names(review.store.repo)

    @classmethod
    def of(cls, review: Review, given: Mapping[str, Any]) -> PreparedConfirmation:
        require_confirmable(review)
        if not review.context.fingerprints:
            raise InputError(f"{review.run.id} is a run of `optimize`. Call `hyperagents.confirm` with its function")
        if changed := review.changed_targets():
            raise Conflict(f"{changed[0]} has changed since the run, so its finalist is a change to other text")
        return cls(review, prepare_context(review.store, review.present_config()), given)

    @property
    def estimate(self) -> ConfirmationPreview:
        """What a person is asked to agree to."""
        prices = {name: rate_of(self._context, name).usd for name in self._task_runs}
        usd = sum((prices[name] or 0.0) * runs for name, runs in self._task_runs.items())
        return ConfirmationPreview(
            confirms=self._review.run.id,
            tasks_done=self._tasks_done,
            tasks_left=self._tasks_left,
            task_runs=sum(self._task_runs.values()),
            usd=None if None in prices.values() else round(usd, 4),
            options=self._options,
            billed=payers(self._context),
            warnings=self._warnings,
            terms=terms_of(self._context, self._options),
        )

    def begin(self) -> Execution[SearchSummary]:
        """Records the run. Nothing is spent until the execution is run."""
        return search_execution(self._context, self._begin())

    def queue(self) -> str:
        """Leaves the run to a process of its own, and returns its id."""
        run = self._begin()
        enqueue(self._context.store, run)
        return run.id

    def _begin(self) -> RunFolder:
        finalist = self._review.variant(self._review.state.best)
        return begin(
            self._context,
            self._options,
            "evolve",
            self._warnings,
            variants=[finalist],
            candidate=finalist.digest,
            confirms=self._review.run.id,
            continues=self._test.runs[0] if self._test else None,
        )

    @property
    def _is_sequential(self) -> bool:
        return can_stop_early(self._context.splits, self._options.goal)

    def _require_enough(self, tested: Mapping[str, Sequence[Task]]) -> None:
        """The caps must cover one call for each prompt or, for a test of fixed size, all of it."""
        context = self._context
        least = self._task_runs
        if self._is_sequential:
            look = next_look(context.splits, {(name, task.key) for name in tested for task in tested[name]})
            least = {name: 2 * min(len(keys), context.batch_limits[name].batch_size) for name, keys in look.items()}
        runs = sum(least.values())
        usd = sum((rate_of(context, name).usd or 0.0) * least[name] for name in least)
        most_runs = self._options.max_task_runs
        most_usd = self._options.max_cost_usd
        if (most_runs is not None and most_runs < runs) or (most_usd is not None and most_usd < usd - 1e-9):
            price = f", for about {rounded_up(usd)}" if usd else ""
            raise InputError(f"the cap is too small to add to the test. The minimum is {runs} task runs{price}.")

    def _require_something_new(self) -> None:
        """A test is not bought again on the very same tasks."""
        verdict = self._review.state.verdict
        assert verdict
        if self._test or not verdict.gain or (verdict.outcome == "provisional" and self._is_sequential):
            has_news = self._tasks_left > 0
        else:
            has_news = self._tasks_left > verdict.gain.tasks
        if not has_news:
            wanted = verdict.proof.new_tasks if verdict.proof else 0
            raise InputError(
                f"there are too few unused tasks to test the finalist of {self._review.run.id}. "
                f"Add about {max(wanted, MIN_SEALED)} that no search has seen to each domain, and confirm it again"
            )


def require_confirmable(review: Review) -> None:
    state = review.state
    if state.started.command != "evolve" or state.status != "finished" or not state.verdict:
        raise InputError(f"{state.id} is not a finished run of `evolve`")
    if state.verdict.outcome == "promoted":
        raise InputError(f"the run {state.id} is promoted already")
    if not state.is_unproven and state.verdict.outcome != "provisional":
        raise InputError(f"the run {state.id} has no finalist that more tasks could prove: {state.verdict.reasons[0]}")
    confirmations = review.confirmations()
    for outcome in ("promoted", "rejected"):
        if later := confirmations.get(outcome):
            raise InputError(f"the finalist of {state.id} is settled already: the run {later.id} {outcome} it")


def _changes(review: Review, present: RunContext, test: SequentialTest | None) -> list[str]:
    """What has changed, so that the results so far are about something else. Adding tasks changes nothing."""
    changes = without_task_files(present, review.changed_tests())
    if review.state.started.code not in (None, code_of(present)):
        changes.append("A tracked file that the scripts may use (`depends_on` can narrow those)")
    keys = {key for splits in present.splits.values() for key in splits.by_key}
    if test and any(pair.task not in keys for pair in test.pairs):
        changes.append("A task that it was tested on")
    return changes


def _tested(review: Review, test: SequentialTest | None) -> dict[str, list[Task]]:
    """By domain, the tasks that the test has results for, as its last run had them."""
    if not test:
        return {}
    last = next((run for run in review.store.runs() if run.id == test.runs[-1]), review.run)
    splits = Review.of(review.store, last).context.splits
    done = {(pair.domain, pair.task) for pair in test.pairs}
    return {name: [task for task in splits[name].sealed if (name, task.key) in done] for name in splits}


def _splits(review: Review, present: RunContext, tested: Mapping[str, Sequence[Task]]) -> dict[str, Splits]:
    """The run's splits, with every task sealed that is new to its finalist: those tested first, and then the rest."""
    stored = review.context.splits
    if missing := stored.keys() - present.splits.keys():
        raise Conflict(f"the domain {min(missing)} is no longer in the config, so the same test cannot go on")
    tasks = [task for splits in present.splits.values() for task in splits.by_key.values()]
    versions = Past(review.store.past_tasks()).versions(tasks)
    were_sealed = {task.cluster for splits in stored.values() for task in splits.sealed}
    used = {task.cluster for in_domain in tested.values() for task in in_domain}
    spoilt = set()  # the present clusters that a search has seen, or that the test has used
    for task in tasks:
        clusters = {version.cluster for version in versions[task.key]}
        is_seen = any(version.seen for version in versions[task.key]) and clusters.isdisjoint(were_sealed)
        if is_seen or not clusters.isdisjoint(used):
            spoilt.add(task.cluster)
    splits = {}
    for name, before in stored.items():
        now = present.splits[name]
        others = {task.key: task for task in (*now.learn, *now.select)}.values()
        new = sorted(
            (task for task in (*now.sealed, *others) if task.cluster not in spoilt),
            key=lambda task: (task.cluster not in were_sealed, task.cluster, task.key),
        )
        sealed = [*tested.get(name, ()), *new]
        has_enough = bool(before.sealed) or len(sealed) >= MIN_SEALED
        splits[name] = before.model_copy(update={"sealed": sealed if has_enough else [], "gates": now.gates})
    return splits
