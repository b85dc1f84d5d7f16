"""`doctor`: is a run worth it? It runs the baseline twice and a blanked prompt once, on a sample of `select`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from hyperagents.authoring.suggestions import suggested_domains
from hyperagents.commands.forecast import forecast
from hyperagents.commands.lint import Problem, lint
from hyperagents.engine.budget import BudgetLimits
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import for_search, with_cap
from hyperagents.engine.executor import RunExecutor, Watcher
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.measure import MeasurePlan
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.evaluation.tracker import TrialRequest, TrialTracker, shuffled
from hyperagents.formats import front_matter
from hyperagents.proposing import placeholders
from hyperagents.spec.config import CONFIG_PATH, listed
from hyperagents.spec.options import Options
from hyperagents.spec.scores import Outcome, all_scored
from hyperagents.spec.targets import covers, is_prose, key_of
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.verdict.power import BaselineSpread, detectable, sealed_for
from hyperagents.verdict.stats import Sample, estimate

SAMPLE = 40
_UNPROVEN = 0.2  # a blank prompt that is not worse even at this level is suspect
Json = dict[str, Any]


class Patient:
    """One target, with its domains."""

    def __init__(
        self, store: ProjectStore, targets: Sequence[str], domains: Sequence[str], start: Path, options: Options
    ) -> None:
        self.faults: list[Problem] = []
        try:
            self.context = RunContext.prepare(store, resolve_config(store, targets, domains, start, "better"))
        except InputError as error:  # all else can be checked without a proposer
            self.context = RunContext.prepare(store, resolve_config(store, targets, domains, start, None))
            self.faults.append(Problem("model", str(error), is_fatal=True))
        self._asked, self.options = options, with_cap(self.context, options)
        self._tasks = {
            name: shuffled([t.key for t in own.select], 0)[:SAMPLE]
            for name, own in self.context.splits.items()
            if own.select
        }
        self._blank = _blanked(self.context)
        self.faults += lint(self.context)
        self.faults += [
            Problem(
                "too_few_tasks",
                f"{name}: no task is sealed, so a gain there is at best provisional."
                + f" It has {len(own.select)}, and sealing takes {3 * MIN_SEALED}."
                * bool(self.context.config.domains[name].task_files),
            )
            for name, own in self.context.splits.items()
            if own.select and not own.sealed
        ]
        self._figures: Json = dict.fromkeys(
            ("fitness", "headroom", "noise", "blank", "detectable_gain", "tasks_needed", "spent")
        )

    @property
    def task_runs(self) -> int:
        return (2 + bool(self._blank)) * sum(map(len, self._tasks.values()))

    def examine(self, watcher: Watcher) -> None:
        context, blank, baseline = self.context, self._blank, self.context.snapshot.baseline.digest
        session = RunExecutor(context, begin(context, self.options, "doctor", [blank] if blank else []), watcher)
        wants = [
            TrialRequest(baseline, name, keys, "evaluate", repeat)
            for repeat in range(2)
            for name, keys in self._tasks.items()
        ]
        blanks = (
            [TrialRequest(blank.digest, name, keys, "evaluate") for name, keys in self._tasks.items()] if blank else []
        )
        try:
            with session.running(BudgetLimits(context.bounds)) as runner:
                runner.run(plan := MeasurePlan(context.batch_limits, [*wants, *blanks], "select"))
            if not plan.evidence.has(wants):
                raise HyperagentsError("the cap was reached before the baseline was measured. Raise --max-cost")
        except HyperagentsError as error:
            self.faults.append(Problem("run", str(error), is_fatal=True))
        else:
            self._weigh(plan.evidence)
            if blank and plan.evidence.has(blanks):
                self._weigh_blank(
                    plan.evidence, blank, [own for own in session.state.warnings if "never opened" in own]
                )
        self._figures["spent"] = session.state.summary()["spent"]

    def report(self) -> Json:
        try:
            price = forecast(
                self.context, for_search(self.context, self._asked.model_copy(update={"max_cost_usd": None}))
            )
        except InputError:
            price = None
        is_fatal = any(fault.is_fatal for fault in self.faults)
        return {
            "targets": list(self.context.snapshot.targets),
            "domains": list(self.context.splits),
            "worth_it": False if is_fatal else None if self._figures["fitness"] is None else True,
            **self._figures,
            "price": price and {key: price[key] for key in ("usd", "seconds", "proposals", "unpriced")},
            "models": {role: own.model for role, own in self.context.models.items()},
            "billed": self.context.payers,
            "findings": [asdict(fault) for fault in self.faults],
        }

    def _runs(self, evidence: TrialTracker, variant: Variant, name: str, repeat: int = 0) -> list[Outcome]:
        return [evidence.results(variant.digest, name, repeat)[key] for key in self._tasks[name]]

    def _weigh(self, evidence: TrialTracker) -> None:
        context, bar, spreads = self.context, self.context.config.bar, []
        for name in self._tasks:
            twice = list(
                zip(*(self._runs(evidence, context.snapshot.baseline, name, n) for n in range(2)), strict=True)
            )
            twice = [runs for runs in twice if all_scored(*runs)] or twice
            first, second = ([runs[n].score for runs in twice] for n in range(2))
            own = context.splits[name]
            units = len({task.cluster for task in own.deciding})
            spreads.append(
                BaselineSpread.of(
                    first,
                    second,
                    max(1, units // evidence.step(name, units)) if name in evidence.in_blocks else units,
                    not own.sealed,
                )
            )
        headroom, gain = fmean(own.headroom for own in spreads), detectable(spreads, bar)
        goal = min(max(2 * bar.min_gain, 0.02), headroom)
        sealed = sealed_for(goal, spreads, bar)
        self._figures |= {
            "fitness": 1 - headroom,
            "headroom": headroom,
            "noise": fmean(own.noise for own in spreads) ** 0.5,
            "detectable_gain": gain,
            "tasks_needed": sealed and {"gain": goal, "tasks": 3 * sealed},
        }
        if headroom < max(bar.min_gain, 1e-9):
            message = (
                f"The baseline scores {1 - headroom:.3f}, which leaves less than min_gain. Add harder "
                "tasks, or try --goal cheaper."
            )
            self.faults.append(Problem("saturated", message, is_fatal=True))
        elif gain is None:
            self.faults.append(
                Problem(
                    "too_few_tasks", "With so few tasks, even a perfect prompt might not be promoted.", is_fatal=True
                )
            )

    def _weigh_blank(self, evidence: TrialTracker, blank: Variant, unread: list[str]) -> None:
        samples, is_same = [], True
        for name, keys in self._tasks.items():
            sides = (
                self._runs(evidence, *side)
                for side in (
                    (blank, name),
                    (self.context.snapshot.baseline, name),
                    (self.context.snapshot.baseline, name, 1),
                )
            )
            for key, empty, *full in zip(keys, *sides, strict=True):
                if not all_scored(empty, *full):
                    continue
                samples.append(Sample(name, key, [empty.score], [run.score for run in full]))
                is_same &= all((run.output, run.score) == (empty.output, empty.score) for run in full)
        if not samples:
            self.faults.append(
                Problem("floor", "A blank prompt could not be scored, so nothing shows that the prompt matters.")
            )
            return
        gain, fitness = estimate(samples), self._figures["fitness"]
        self._figures["blank"] = round(abs(fitness - gain.mean), 9)
        if unread or (is_same and fitness > 0):
            message = (
                "A blank prompt gives the very same outputs, so the prompt is not being read, or these "
                "tasks do not need it."
            )
            self.faults.append(Problem("ignores_prompt", " ".join(unread) or message, is_fatal=True))
        elif not fitness:
            self.faults.append(
                Problem("floor", "The baseline scores 0, so a blank prompt cannot score lower. Check the scoring.")
            )
        elif gain.mean <= 0 or (gain.p > _UNPROVEN and len(samples) >= 10):
            message = (
                f"A blank prompt scores {fitness - gain.mean:.3f}, not clearly below {fitness:.3f}. Check "
                "that the harness uses the prompt."
            )
            self.faults.append(Problem("ignores_prompt", message))


def patients(
    store: ProjectStore, targets: Sequence[str], domains: Sequence[str], start: Path, options: Options
) -> tuple[list[Patient], list[Json]]:
    """The one that is named, or else all. With them, the reports of those that cannot be examined."""
    if targets or domains:
        return [Patient(store, targets, domains, start, options)], []
    config = store.config() if store.has_config else None
    groups = (
        dict.fromkeys(tuple(listed(own.target or config.target)) for own in config.domains.values()) if config else {}
    )
    found, others = [], []
    for group in groups:
        try:
            found.append(Patient(store, group, (), store.root, options))
        except InputError as error:
            others.append(_unexamined(group, Problem("setup", str(error), is_fatal=True)))
    for offer in suggested_domains(store.repo, []):
        if not any(covers(offer.target, own) or covers(own, offer.target) for group in groups for own in group):
            how = (
                f"`hyperagents tasks grow {offer.name}` drafts some"
                if offer.builtin != "claude-hook"
                else "`hyperagents domain add` writes samples"
            )
            what = (
                "It has tasks but no domain: see `hyperagents init` or `domain add`."
                if offer.tasks
                else f"It has no tasks. {how}."
            )
            others.append(_unexamined([offer.target], Problem("no_tasks", what, is_fatal=True)))
    if not (found or others):
        store.config()
        raise InputError(f"{CONFIG_PATH} has no domains. Add one with `hyperagents domain add NAME`.")
    return found, others


def ranked(reports: Sequence[Json]) -> list[Json]:
    """By how far the headroom passes the smallest gain that could be detected."""
    return sorted(
        reports,
        key=lambda own: (own["worth_it"] is False, (own.get("detectable_gain") or 1) - (own.get("headroom") or 0)),
    )


def _unexamined(targets: Sequence[str], fault: Problem) -> Json:
    return {"targets": list(targets), "domains": [], "worth_it": False, "fitness": None, "findings": [asdict(fault)]}


def _blanked(context: RunContext) -> Variant | None:
    """Front matter and placeholders stay, so that it still loads. Code has no blank."""
    texts = {}
    for part, text in context.snapshot.baseline.texts.items():
        if is_prose(part):
            head = "" if key_of(part) else text[: front_matter.body_start(text)]
            head = front_matter.with_values(head, {"description": "Blank."}) if "description" in head else head
            texts[part] = head + " ".join(["Blank.", *sorted(placeholders.named(text))])
    blank = context.snapshot.baseline.with_texts(texts)
    return blank if blank != context.snapshot.baseline else None
