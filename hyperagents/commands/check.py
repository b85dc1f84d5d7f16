"""`domain check`: run three tasks, and explain any break of the contract."""

from __future__ import annotations

import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import DEFAULT_CAP_USD
from hyperagents.engine.rates import keep_rate
from hyperagents.engine.resources import working
from hyperagents.engine.worker import Worker
from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import Domain, Probed, TrialContext
from hyperagents.evaluation.script import WRONG_DIVISOR, ScriptDomain
from hyperagents.evaluation.trial import trial_cost
from hyperagents.formats.results import Predictions, Row
from hyperagents.models.meter import Allowance
from hyperagents.spec.cost import Cost
from hyperagents.spec.options import Options
from hyperagents.spec.tasks import Task
from hyperagents.util.text import unfinished_replies

TASKS = 3
PATIENCE = 3.0  # seconds: someone is watching


@dataclass
class DomainCheck:
    domain: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tasks: list[dict[str, Any]] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    usual: Cost = field(default_factory=Cost)  # of the tasks alone, without any probing
    seconds: float = 0.0

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "usual"} | {"cost": self.cost.model_dump()}


def check_domains(context: RunContext, no_sandbox: bool) -> list[DomainCheck]:
    from joblib import Parallel, delayed

    with (
        tempfile.TemporaryDirectory(prefix="hyperagents-") as scratch,
        working(context, Options(patience=PATIENCE, no_sandbox=no_sandbox)) as worker,
    ):
        checks = (delayed(_check)(context, worker, name, Path(scratch) / name) for name in context.domains)
        findings: list[DomainCheck] = Parallel(n_jobs=min(4, len(context.domains)), prefer="threads")(checks)
    for finding in findings:
        if finding.tasks:
            keep_rate(context, finding.domain, finding.usual, finding.seconds)
        finding.notes += unfinished_replies(finding.cost.model_dump())
        finding.problems = [context.secrets.mask(problem) for problem in finding.problems]
        finding.tasks = [context.secrets.mask_values(task) for task in finding.tasks]
    return findings


def _check(context: RunContext, worker: Worker, name: str, folder: Path) -> DomainCheck:
    splits, domain, finding = context.splits[name], context.domains[name], DomainCheck(name)
    finding.notes += domain.warnings()
    # From the end of the file, so that a harness that reads its first N tasks cannot pass by luck.
    tasks = list({task.id: task for task in sorted(splits.learn or splits.gates, key=lambda t: t.id)}.values())[-TASKS:]
    account = Allowance(DEFAULT_CAP_USD)
    if isinstance(domain, Probed):
        probed = worker.probe(name, account)
        finding.cost = probed.cost
        if probed.failure:
            finding.problems.append(probed.failure.message)
            return finding
    for start in range(0, len(tasks), size := 1 if context.config.domains[name].runs_claude else TASKS):
        with worker.trial_context(name, None, folder, account) as trial_context:
            _try(domain, trial_context, tasks[start : start + size], finding)
        if finding.problems:
            break
    if trial_context.opened_target is False:
        finding.problems.append(
            "the harness ignores the prompt: it never opened the --agent-path file ($4), so every variant would score "
            "the same. It must read the prompt from there, not from the repository"
        )
    if finding.cost.unpriced and not finding.problems and name not in context.bounds:
        finding.notes.append('it reports no cost, so --max-cost cannot count it. Set "max_task_cost_usd", and it can')
    return finding


def _try(domain: Domain[Any], trial_context: TrialContext, tasks: list[Task], finding: DomainCheck) -> None:
    try:
        began, outputs = time.monotonic(), domain.produce(trial_context, tasks)
        outcomes = domain.score(trial_context, tasks, outputs)
        finding.seconds = round(finding.seconds + time.monotonic() - began, 3)
        finding.usual += trial_cost(trial_context, len(tasks))
        finding.tasks += [
            {"question_id": t.id} | outcomes[t.key].model_dump(include={"score", "output"}) for t in tasks
        ]
        if any(outcome.block for outcome in outcomes.values()):
            finding.notes.append("its score is not a mean over tasks, so tasks are compared in blocks, with less power")
        elif isinstance(domain, ScriptDomain) and not any(outcome.score for outcome in outcomes.values()):
            _probe_reporter(domain, trial_context, tasks, outputs, finding)
    except Unscored as error:
        finding.problems.append(str(error))
    finding.cost += trial_cost(trial_context, len(tasks))
    finding.notes += {warning for meter in trial_context.meters for warning in meter.warnings} - {*finding.notes}


def _probe_reporter(
    domain: ScriptDomain, trial_context: TrialContext, tasks: list[Task], outputs: Predictions, finding: DomainCheck
) -> None:
    """Scores of 0 say nothing of a reporter. So give it the right answers, and see what it makes of them."""
    if any(task.expected is None for task in tasks) or list(outputs.rows[tasks[0].id].cells) != [
        "question_id",
        "prediction",
    ]:
        return
    rows = {task.id: Row.of({"question_id": task.id, "prediction": task.expected or ""}) for task in tasks}
    right = Predictions(outputs.header, rows)
    one, every = domain.score_rows(trial_context, tasks[:1], right), domain.score_rows(trial_context, tasks, right)
    if one is not None and every and domain.has_fixed_divisor([one] * len(tasks), every):
        finding.problems.append(WRONG_DIVISOR)
    elif every == 0:
        finding.notes.append("the reporter gives 0 even where each prediction is the task's expected answer")
