"""Simulates the sequential verdict on 100 sealed tasks, beside one test of them all. Scores are passes and failures."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from itertools import count
from random import Random
from statistics import NormalDist, fmean

from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.spec.config import Bar
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Claimed, Finished, Judged, Started
from hyperagents.spec.jobs import JobResult, Trial
from hyperagents.spec.scores import Outcome, Verdict
from hyperagents.spec.tasks import Splits, Task
from hyperagents.verdict.plan import VerdictPlan
from hyperagents.verdict.rule import Rule

TASKS = 100
BATCH = 20  # tasks in one call of the harness
DIFFICULTY, NOISE = 1.2, 0.64  # standard deviations: of a task, and of one prompt's run of it
LEVELS = NormalDist(0, (DIFFICULTY**2 + NOISE**2) ** 0.5)
CASES = {  # the true gain, and the share of the harness's calls in which every answer is empty
    "No gain": (0.0, 0.0),
    "No gain, and one call in five is empty": (0.0, 0.2),
    "10 points": (0.1, 0.0),
    "20 points": (0.2, 0.0),
    "30 points": (0.3, 0.0),
}
Harness = Callable[[Trial], dict[str, Outcome]]


def simulated_harness(gain: float, empty_share: float, seed: int) -> Harness:
    """The baseline passes half of all tasks."""
    rng = Random(seed)
    difficulties = {str(number): rng.gauss(0, DIFFICULTY) for number in range(TASKS)}
    abilities = {"baseline": 0.0, "finalist": LEVELS.inv_cdf(0.5 + gain)}

    def run(trial: Trial) -> dict[str, Outcome]:
        if rng.random() < empty_share:
            return {key: Outcome(score=0) for key in trial.tasks}
        outcomes = {}
        for key in trial.tasks:
            noise = Random(f"{seed} {trial.cell.variant} {key}").gauss(0, NOISE)
            passes = abilities[trial.cell.variant] + noise > difficulties[key]
            outcomes[key] = Outcome(score=float(passes), output=f"an answer to {key}")
        return outcomes

    return run


def play(harness: Harness, *, is_sequential: bool) -> tuple[Verdict, int]:
    """A verdict, and the task runs that it took."""
    splits = {"tasks": Splits(sealed=[Task(key=str(number), cluster=str(number), data={}) for number in range(TASKS)])}
    rule = Rule(Bar(), splits, planned=TASKS if is_sequential else None)
    claim = Claimed(generation=1, rank=1, finalists=1, earlier=[])
    plan = VerdictPlan(rule, {"tasks": BatchLimits(BATCH)}, "baseline", "finalist", claim)
    task_runs = 0
    numbers = count()
    while isinstance(step := plan.ask(Random(0)), Trial):
        number = next(numbers)
        task_runs += len(step.tasks)
        plan.tell(Started(id=number, job=step, reserved=Cost()))
        plan.tell(Finished(id=number, result=JobResult(outcomes=harness(step))))
    assert isinstance(step, Judged)
    return step.verdict, task_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="for each row")
    seeds = range(parser.parse_args().runs)
    print("| True gain | Promoted | Task runs | Coverage | Promoted by one test of all |\n" + "|---" * 5 + "|")
    for name, (gain, empty_share) in CASES.items():
        sequential, fixed = (
            [play(simulated_harness(gain, empty_share, seed), is_sequential=is_sequential) for seed in seeds]
            for is_sequential in (True, False)
        )
        promoted, at_once = (
            fmean(verdict.outcome == "promoted" for verdict, _ in plays) for plays in (sequential, fixed)
        )
        task_runs = fmean(runs for _, runs in sequential)
        coverage = fmean(verdict.gain.low <= gain <= verdict.gain.high for verdict, _ in sequential if verdict.gain)
        print(f"| {name} | {promoted:.1%} | {task_runs:.0f} | {coverage:.1%} | {at_once:.1%} |", flush=True)


if __name__ == "__main__":
    main()
