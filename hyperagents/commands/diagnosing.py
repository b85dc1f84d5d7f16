"""What `doctor` makes of its sample's results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.commands.results.checks import Diagnosis, Finding, TasksNeeded
from hyperagents.engine.context import RunContext
from hyperagents.evaluation.tracker import TrialTracker
from hyperagents.spec.scores import Outcome, all_scored
from hyperagents.spec.variant import Variant
from hyperagents.verdict.power import BaselineSpread, detectable, sealed_for
from hyperagents.verdict.stats import Sample, estimate

_UNPROVEN = 0.2  # a blank prompt that is not worse even at this level is suspect


@dataclass(frozen=True)
class SampleResults:
    context: RunContext
    tasks: Mapping[str, Sequence[str]]
    tracker: TrialTracker

    def runs(self, variant: Variant, domain: str, repeat: int = 0) -> list[Outcome]:
        return [self.tracker.results(variant.digest, domain, repeat)[key] for key in self.tasks[domain]]

    def baseline_pairs(self, domain: str) -> list[tuple[Outcome, Outcome]]:
        baseline = self.context.snapshot.baseline
        return list(zip(self.runs(baseline, domain), self.runs(baseline, domain, 1), strict=True))


def weigh_baseline(results: SampleResults) -> Diagnosis:
    bar = results.context.config.bar
    spreads = [_spread(results, name) for name in results.tasks]
    headroom = fmean(spread.headroom for spread in spreads)
    gain = detectable(spreads, bar)
    goal = min(max(2 * bar.min_gain, 0.02), headroom)
    sealed = sealed_for(goal, spreads, bar)
    findings = []
    if headroom < max(bar.min_gain, 1e-9):
        message = (
            f"The baseline scores {1 - headroom:.3f}, which leaves less than min_gain. Add harder tasks, or try "
            "--goal cheaper."
        )
        findings.append(Finding(check="saturated", message=message, is_fatal=True))
    elif gain is None:
        message = "With so few tasks, even a perfect prompt might not be promoted."
        findings.append(Finding(check="too_few_tasks", message=message, is_fatal=True))
    return Diagnosis(
        targets=list(results.context.snapshot.targets),
        fitness=1 - headroom,
        headroom=headroom,
        noise=fmean(spread.noise for spread in spreads) ** 0.5,
        detectable_gain=gain,
        tasks_needed=TasksNeeded(gain=goal, tasks=3 * sealed) if sealed else None,
        findings=findings,
    )


def weigh_blank(results: SampleResults, diagnosis: Diagnosis, blank: Variant, unread: Sequence[str]) -> Diagnosis:
    """`unread` has the warnings of harnesses that never opened the prompt."""
    samples = []
    is_same = True
    for name, keys in results.tasks.items():
        for key, empty, full in zip(keys, results.runs(blank, name), results.baseline_pairs(name), strict=True):
            if all_scored(empty, *full):
                samples.append(Sample(name, key, [empty.score], [run.score for run in full]))
                is_same = is_same and all((run.output, run.score) == (empty.output, empty.score) for run in full)
    if not samples:
        return _with(
            diagnosis, "floor", "A blank prompt could not be scored, so nothing shows that the prompt matters."
        )
    gain = estimate(samples)
    fitness = diagnosis.fitness or 0.0
    diagnosis = diagnosis.model_copy(update={"blank": round(abs(fitness - gain.mean), 9)})
    if unread or (is_same and fitness > 0):
        message = (
            "A blank prompt gives the very same outputs, so the prompt is not being read, "
            "or these tasks do not need it."
        )
        return _with(diagnosis, "ignores_prompt", " ".join(unread) or message, is_fatal=True)
    if not fitness:
        return _with(
            diagnosis, "floor", "The baseline scores 0, so a blank prompt cannot score lower. Check the scoring."
        )
    if gain.mean <= 0 or (gain.p > _UNPROVEN and len(samples) >= 10):
        message = (
            f"A blank prompt scores {fitness - gain.mean:.3f}, not clearly below {fitness:.3f}. Check that the harness "
            "uses the prompt."
        )
        return _with(diagnosis, "ignores_prompt", message)
    return diagnosis


def _spread(results: SampleResults, name: str) -> BaselineSpread:
    pairs = results.baseline_pairs(name)
    pairs = [pair for pair in pairs if all_scored(*pair)] or pairs
    splits = results.context.splits[name]
    units = len({task.cluster for task in splits.deciding})
    if name in results.tracker.in_blocks:
        units = max(1, units // results.tracker.step(name, units))
    return BaselineSpread.of([run.score for run, _ in pairs], [run.score for _, run in pairs], units, not splits.sealed)


def _with(diagnosis: Diagnosis, check: str, message: str, *, is_fatal: bool = False) -> Diagnosis:
    finding = Finding(check=check, message=message, is_fatal=is_fatal)
    return diagnosis.model_copy(update={"findings": [*diagnosis.findings, finding]})
