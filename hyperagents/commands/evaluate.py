"""`evaluate`: score one version of the targets on one split."""

from __future__ import annotations

from hyperagents.commands.caps import options_from, with_cap
from hyperagents.commands.requests import EvaluateRequest
from hyperagents.commands.results.runs import Evaluation, FlakyTask
from hyperagents.commands.summaries import run_report
from hyperagents.commands.versions import variant_at
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.executor import RunExecutor, Watcher
from hyperagents.engine.preparing import context_warnings, prepare_context
from hyperagents.engine.sealed_use import use_of
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.measure import MeasurePlan
from hyperagents.evaluation.tracker import TrialRequest
from hyperagents.spec.events import ScoredVersion
from hyperagents.spec.tasks import Task
from hyperagents.store.project import ProjectStore

SPLITS = ("learn", "select", "sealed", "all")


class PreparedEvaluation:
    """Every run is fresh: whoever asks for a score wants it measured now."""

    def __init__(self, store: ProjectStore, request: EvaluateRequest) -> None:
        self._request = request
        self._context = prepare_context(
            store, resolve_config(store, request.targets, request.domains, request.folder, None)
        )
        self.options = with_cap(self._context, options_from(request.options))
        self._variant = variant_at(self._context, request.revision)
        self._tasks = tasks_of(self._context, request.split)
        self.task_runs = request.repeats * sum(map(len, self._tasks.values()))

    def run(self, on_event: Watcher | None = None) -> Evaluation:
        context = self._context
        request = self._request
        digest = self._variant.digest
        scored = None
        if request.revision:
            commit = context.store.repo.resolve(request.revision)
            scored = ScoredVersion(variant=digest, revision=request.revision, commit=commit)
        run = begin(
            context, self.options, "evaluate", context_warnings(context), variants=[self._variant], scored=scored
        )
        trials = [
            TrialRequest(digest, name, [task.key for task in tasks], "evaluate", repeat)
            for repeat in range(request.repeats)
            for name, tasks in self._tasks.items()
        ]
        plan = MeasurePlan(context.batch_limits, trials, request.split)
        executor = RunExecutor(context, run, on_event)
        with executor.running() as runner:
            self._claim_sealed(run.id)
            runner.run(plan)
            scores = executor.state.archive.entries[0].standing
            if not scores:
                raise HyperagentsError(plan.failure or "the budget ran out before every task had a score")
        ids = {(name, task.key): task.id for name, tasks in self._tasks.items() for task in tasks}
        return Evaluation(
            **dict(run_report(executor.state)),
            **dict(scores),
            revision=request.revision,
            repeats=request.repeats,
            flaky=[FlakyTask(domain=name, question_id=ids[name, key]) for name, key in plan.flaky()],
        )

    def _claim_sealed(self, run_id: str) -> None:
        """Looking at how a variant does on sealed tasks uses them up, just as a verdict does."""
        context = self._context
        sealed = {task.cluster for splits in context.splits.values() for task in splits.sealed}
        used = [task for tasks in self._tasks.values() for task in tasks if task.cluster in sealed]
        if used and self._variant != context.snapshot.baseline:
            context.store.ledger.claim(use_of(context, run_id, used), 0)


def tasks_of(context: RunContext, split: str) -> dict[str, list[Task]]:
    """By domain. A split may also go by the name that a domain gives it, such as `val`."""
    found = {}
    for name, splits in context.splits.items():
        names = context.config.domains[name].split_names
        roles = (
            dict.fromkeys(names, "select") | {names[-1]: "sealed", names[0]: "learn"} | {role: role for role in SPLITS}
        )
        if split not in roles:
            raise InputError(f'the domain {name} has no split "{split}". Choose from: {", ".join(roles)}')
        if tasks := list(splits.by_key.values()) if roles[split] == "all" else getattr(splits, roles[split]):
            found[name] = tasks
    if not found:
        raise InputError(f'no task is in the split "{split}". `hyperagents domain list` shows the splits.')
    return found
