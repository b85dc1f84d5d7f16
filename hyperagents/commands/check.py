"""`domain check`: run three tasks, and explain any break of the contract."""

from __future__ import annotations

import json
import tempfile
import time
from pathlib import Path

from hyperagents.commands.caps import options_from
from hyperagents.commands.requests import RunRequest
from hyperagents.commands.results.checks import CheckedTask, CheckResult, DomainCheck
from hyperagents.engine.budget import DEFAULT_CAP_USD
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.configuration import read_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.preparing import prepare_context
from hyperagents.engine.rates import keep_rate
from hyperagents.engine.resources import working
from hyperagents.engine.roles import cost_bounds
from hyperagents.engine.worker import Worker
from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import Probed, TrialContext
from hyperagents.evaluation.script import WRONG_DIVISOR, ScriptDomain
from hyperagents.evaluation.trial import trial_cost
from hyperagents.formats.results import Predictions, Row
from hyperagents.formats.tasks import reading_warnings
from hyperagents.models.messages import Body
from hyperagents.models.meter import Allowance
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.spec.cost import Cost
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.wording import unfinished_replies
from hyperagents.store.likely_targets import likely_targets
from hyperagents.store.project import ProjectStore

TASKS = 3
PATIENCE = 3.0  # seconds: someone is watching
_IGNORES_PROMPT = (
    "the harness ignores the prompt: it never opened the --agent-path file ($4), so every variant would score the "
    "same. It must read the prompt from there, not from the repository"
)
_IGNORES_TARGET = (
    "nothing read the target in the checkout, so every variant would score the same. The code must find its prompt "
    "by a path that is relative to itself or to the working folder"
)


class PreparedCheck:
    def __init__(self, store: ProjectStore, request: RunRequest) -> None:
        self._options = options_from({**request.options, "patience": PATIENCE})
        self._contexts = [
            prepare_context(
                store, resolve_config(store, request.targets or _stand_in(store, names), names, request.folder, None)
            )
            for names in _groups(store, request)
        ]
        self.domains = [name for context in self._contexts for name in context.domains]
        self.tasks_each = TASKS

    def run(self) -> CheckResult:
        checks = [check for context in self._contexts for check in self._check_together(context)]
        return CheckResult(ok=not any(check.problems for check in checks), domains=checks)

    def _check_together(self, context: RunContext) -> list[DomainCheck]:
        from joblib import Parallel, delayed

        with tempfile.TemporaryDirectory(prefix="hyperagents-") as scratch, working(context, self._options) as worker:
            checkers = [_Checker(context, name) for name in context.domains]
            runs = (delayed(checker.run)(worker, Path(scratch) / checker.name) for checker in checkers)
            Parallel(n_jobs=min(4, len(checkers)), prefer="threads")(runs)
        return [checker.finish() for checker in checkers]


def _groups(store: ProjectStore, request: RunRequest) -> list[list[str]]:
    """Domains with one target are checked together, as a run would use them. An empty group stands for all."""
    if request.domains:
        return [[name] for name in request.domains]
    by_target: dict[str, list[str]] = {}
    for name, domain in read_config(store).domains.items():
        by_target.setdefault(str(domain.target), []).append(name)
    return [[]] if request.targets or not by_target else list(by_target.values())


def _stand_in(store: ProjectStore, names: list[str]) -> list[str]:
    """Domains that test any target, in a config that names none, are checked on the likeliest."""
    config = read_config(store)
    has_target = config.target or any(
        domain.target for name, domain in config.domains.items() if name in (names or [name])
    )
    return [] if has_target else list(likely_targets(store.repo))[:1]


class _Checker:
    """Checks one domain."""

    def __init__(self, context: RunContext, name: str) -> None:
        self.name = name
        self._context = context
        self._domain = context.domains[name]
        self._problems: list[str] = []
        self._notes = [warning.removeprefix(f"{name}: ") for warning in self._domain.warnings()]
        written = read_config(context.store)
        if name in written.domains and not (written.target or written.domains[name].target):
            self._notes.append(f"it names no target, so it was checked on {', '.join(context.snapshot.targets)}")
        task_files = context.config.domains[name].task_files.values()
        self._notes += reading_warnings(context.store.root, [CONFIG_PATH, *task_files])
        self._results: list[tuple[Task, Outcome]] = []
        self._cost = Cost()
        self._task_cost = Cost()  # without any probing
        self._seconds = 0.0
        self._log = ""
        self._request: Body | None = None

    def run(self, worker: Worker, folder: Path) -> None:
        with worker.processes.logging() as printed:
            self._run(worker, folder)
        self._log = printed()

    def _run(self, worker: Worker, folder: Path) -> None:
        account = Allowance(DEFAULT_CAP_USD)
        if isinstance(self._domain, Probed):
            probed = worker.probe(self.name, account)
            self._cost = probed.cost
            if probed.failure:
                self._problems.append(probed.failure.message)
                return
        splits = self._context.splits[self.name]
        by_id = {task.id: task for task in sorted(splits.learn or splits.gates, key=lambda task: task.id)}
        tasks = list(by_id.values())[-TASKS:]  # the last, so that a harness that reads its first N cannot pass by luck
        size = TASKS if isinstance(self._domain, ScriptDomain) else min(TASKS, self._domain.batch_size)
        for start in range(0, len(tasks), size):
            with worker.trial_context(self.name, None, folder, account) as trial:
                self._try(trial, tasks[start : start + size])
            if self._problems:
                break
        if trial.opened_target is False and not self._problems:
            self._problems.append(_IGNORES_PROMPT if isinstance(self._domain, ScriptDomain) else _IGNORES_TARGET)
        if self._cost.unpriced and not self._problems and self.name not in cost_bounds(self._context):
            self._note('it reports no cost, so --max-cost cannot count it. Set "max_task_cost_usd", and it can')

    def finish(self) -> DomainCheck:
        """What the tasks cost is kept, for later estimates."""
        if self._results:
            keep_rate(self._context, self.name, self._task_cost, self._seconds)
        mask = self._context.secrets.mask
        return DomainCheck(
            domain=self.name,
            problems=list(map(mask, self._problems)),
            notes=[*self._notes, *unfinished_replies(self._cost)],
            tasks=[
                CheckedTask(
                    question_id=mask(task.id), score=run.score, output=mask(run.output), feedback=mask(run.feedback)
                )
                for task, run in self._results
            ],
            cost=self._cost,
            log=self._log,
            seconds=round(self._seconds, 3),
            request=self._request and json.loads(mask(json.dumps(self._request))),
        )

    def _try(self, trial: TrialContext, tasks: list[Task]) -> None:
        began = time.monotonic()
        try:
            outputs = self._domain.produce(trial, tasks)
            outcomes = self._domain.score(trial, tasks, outputs)
            self._seconds += time.monotonic() - began
            self._task_cost += trial_cost(trial, len(tasks))
            for task in tasks:
                if outcomes[task.key].left_out:
                    self._note(f"{task.id} has no score: {outcomes[task.key].feedback}")
                else:
                    self._results.append((task, outcomes[task.key]))
            if any(outcome.block for outcome in outcomes.values()):
                self._note("its score is not a mean over tasks, so tasks are compared in blocks, with less power")
            elif isinstance(self._domain, ScriptDomain) and not any(outcome.score for outcome in outcomes.values()):
                self._probe_reporter(self._domain, trial, tasks, outputs)
        except Unscored as error:
            self._problems.append(str(error))
        self._cost += trial_cost(trial, len(tasks))
        for warning in trial.warnings:
            self._note(warning.removeprefix(f"{self.name}: "))
        for meter in trial.meters:
            if not self._context.traits[self.name].runs_agent:
                self._request = self._request or meter.first_request
            for warning in meter.warnings:
                self._note(warning)

    def _probe_reporter(
        self, domain: ScriptDomain, trial: TrialContext, tasks: list[Task], outputs: Predictions
    ) -> None:
        """Scores of 0 say nothing of a reporter. So give it the right answers, and see what it makes of them."""
        columns = list(outputs.rows[tasks[0].id].cells)
        if columns != ["question_id", "prediction"] or any(task.expected is None for task in tasks):
            return
        rows = {task.id: Row.of({"question_id": task.id, "prediction": task.expected or ""}) for task in tasks}
        right = Predictions(outputs.header, rows)
        one = domain.score_rows(trial, tasks[:1], right)
        every = domain.score_rows(trial, tasks, right)
        if one is not None and every and domain.has_fixed_divisor([one for _ in tasks], every):
            self._problems.append(WRONG_DIVISOR)
        elif every == 0:
            self._note("the reporter gives 0 even where each prediction is the task's expected answer")

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)
