"""How much a run may take, worked out before anything is spent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from hyperagents.config import CONFIG_PATH
from hyperagents.engine.commits import require_free_names
from hyperagents.engine.setup import Setup
from hyperagents.errors import InputError
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.models.prices import Prices
from hyperagents.records import Options
from hyperagents.search.generational import LEARN_SAMPLE
from hyperagents.verdict.match import verdict_runs
from hyperagents.verdict.screen import GATE_RUNS

DEFAULT_CAP_USD = 10.0


def with_cap(setup: Setup, options: Options) -> Options:
    """A model that costs money is never used without a cap, and a cap is never taken that could not be kept."""
    prices = Prices(setup.config.prices)
    models = [choice.model for choice in setup.models.values() if choice.model]
    unknown = [model for model in models if prices.of(model, {}) is None]
    if unknown and options.max_cost_usd is not None:
        raise InputError(
            f'the price of {unknown[0]} is unknown, so --max-cost could not be kept. Add "prices": '
            f'{{"{unknown[0]}": {{"input": 1.0, "output": 5.0}}}} to {CONFIG_PATH}, in dollars per million tokens, '
            "or use --max-task-runs."
        )
    if options.max_cost_usd is None and any(model not in unknown and not prices.is_free(model) for model in models):
        return options.model_copy(update={"max_cost_usd": DEFAULT_CAP_USD})
    return options


@dataclass(frozen=True)
class Estimate:
    """In task runs."""

    baseline: int
    proposal: int  # one that goes on to a full evaluation
    verdict: int
    most: int

    @classmethod
    def of(cls, setup: Setup, options: Options) -> Estimate:
        splits = setup.splits.values()
        select = sum(len(own.select) for own in splits)
        if not select:
            raise InputError("every task is a must_pass gate, so there is no fitness to improve. Add other tasks.")
        learn = sum(len({task.key for task in own.learn} - {task.key for task in own.select}) for own in splits)
        baseline = select + GATE_RUNS * sum(len(own.gates) for own in splits)
        proposal, verdict = select + min(learn, LEARN_SAMPLE), sum(verdict_runs(setup.splits).values())
        least = baseline + proposal + verdict
        if options.max_task_runs is not None and options.max_task_runs < least:
            raise InputError(
                f"--max-task-runs {options.max_task_runs} is too small to search. The minimum is {least}: {baseline} "
                f"for the baseline, {proposal} for one proposal and {verdict} for the verdict."
            )
        most = baseline + proposal * options.generations + verdict
        return cls(baseline, proposal, verdict, min(most, options.max_task_runs or most))


def preview(setup: Setup, options: Options) -> dict[str, Any]:
    """What `--dry-run` prints, and what a person is asked to agree to."""
    require_free_names(setup.project.repo)
    estimate, config = Estimate.of(setup, options), setup.config
    warnings = list(setup.warnings)
    if unsealed := [name for name, own in setup.splits.items() if own.select and not own.sealed]:
        warnings.append(
            f"{', '.join(unsealed)}: fewer than {MIN_SEALED} tasks could be sealed, so none are. "
            "A gain there can be no more than provisional."
        )
    return {
        "targets": list(setup.snapshot.targets),
        "domains": {
            name: {role: len(tasks) for role, tasks in own} | {"model": config.domains[name].model}
            for name, own in setup.splits.items()
        },
        "proposer": config.proposer.model_dump(include={"model", "command", "operators"}),
        "options": options.model_dump(),
        "task_runs": vars(estimate),
        "warnings": warnings,
    }
