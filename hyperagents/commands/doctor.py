"""`doctor`: is a run worth it? It runs the baseline twice and a blanked prompt once, on a sample of `select`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hyperagents.authoring.suggestions import SuggestedDomain, suggested_domains
from hyperagents.commands.audit import Audit
from hyperagents.commands.caps import options_from, with_cap, with_search_caps
from hyperagents.commands.diagnosing import SampleResults, weigh_baseline, weigh_blank
from hyperagents.commands.forecast import forecast
from hyperagents.commands.lint import lint
from hyperagents.commands.requests import RunRequest
from hyperagents.commands.results.checks import Diagnosis, Finding, Use
from hyperagents.commands.results.previews import SearchPrice
from hyperagents.engine.choices import resolve_config, target_groups
from hyperagents.engine.configuration import read_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.executor import RunExecutor, Watcher
from hyperagents.engine.preparing import context_warnings, prepare_context
from hyperagents.engine.roles import models_by_role, payers
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.measure import MeasurePlan
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.evaluation.tracker import TrialRequest, shuffled
from hyperagents.formats import front_matter
from hyperagents.proposing import placeholders
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.spec.cost import Spent
from hyperagents.spec.options import Goal
from hyperagents.spec.targets import is_prose, key_of, overlap
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore

SAMPLE = 40


class Examination:
    """Of one target, with its domains. Making it makes the checks that cost nothing."""

    def __init__(self, store: ProjectStore, request: RunRequest) -> None:
        self._findings: list[Finding] = []

        def prepare(goal: Goal | None) -> RunContext:
            return prepare_context(store, resolve_config(store, request.targets, request.domains, request.folder, goal))

        try:
            context = prepare("better")
        except InputError as error:  # all else can be checked without a proposer
            context = prepare(None)
            self._findings.append(Finding(check="model", message=str(error), is_fatal=True))
        self._context = context
        self._asked = options_from(request.options)
        self.options = with_cap(context, self._asked)
        self.targets = list(context.snapshot.targets)
        self.billed = payers(context)
        self._tasks = {
            name: shuffled([task.key for task in splits.select], 0)[:SAMPLE]
            for name, splits in context.splits.items()
            if splits.select
        }
        self._blank = _blanked(context.snapshot.baseline)
        self._findings += [*lint(context), *_unsealed(context)]
        self._findings += [Finding(check="setup", message=warning) for warning in context_warnings(context)]
        self._measured = Diagnosis(targets=self.targets)
        self.task_runs = (3 if self._blank else 2) * sum(map(len, self._tasks.values()))

    def run(self, on_event: Watcher | None = None) -> None:
        context = self._context
        baseline = context.snapshot.baseline
        twice = [*self._trials(baseline, 0), *self._trials(baseline, 1)]
        blanked = self._trials(self._blank, 0) if self._blank else []
        plan = MeasurePlan(context.batch_limits, [*twice, *blanked], "select")
        variants = [self._blank] if self._blank else []
        run = begin(context, self.options, "doctor", context_warnings(context), variants=variants)
        executor = RunExecutor(context, run, on_event)
        try:
            with executor.running() as runner:
                runner.run(plan)
            if not plan.evidence.has(twice):
                raise HyperagentsError("the cap was reached before the baseline was measured. Raise --max-cost")
        except HyperagentsError as error:
            self._findings.append(Finding(check="run", message=str(error), is_fatal=True))
        else:
            results = SampleResults(context, self._tasks, plan.evidence)
            self._measured = weigh_baseline(results)
            if self._blank and plan.evidence.has(blanked):
                unread = [warning for warning in executor.state.warnings if "never opened" in warning]
                self._measured = weigh_blank(results, self._measured, self._blank, unread)
        self._measured = self._measured.model_copy(update={"spent": Spent.of(executor.state.spent)})

    def diagnosis(self) -> Diagnosis:
        findings = [*self._findings, *self._measured.findings]
        worth_it: bool | None = None
        if any(finding.is_fatal for finding in findings):
            worth_it = False
        elif self._measured.fitness is not None:
            worth_it = True
        return self._measured.model_copy(
            update={
                "domains": list(self._context.splits),
                "worth_it": worth_it,
                "price": self._price(),
                "models": {role: choice.model for role, choice in models_by_role(self._context).items()},
                "billed": self.billed,
                "findings": findings,
            }
        )

    def _trials(self, variant: Variant, repeat: int) -> list[TrialRequest]:
        return [TrialRequest(variant.digest, name, keys, "evaluate", repeat) for name, keys in self._tasks.items()]

    def _price(self) -> SearchPrice | None:
        try:
            options = with_search_caps(self._context, self._asked.model_copy(update={"max_cost_usd": None}))
            return SearchPrice(**forecast(self._context, options).model_dump(exclude={"rates"}))
        except InputError:
            return None


class PreparedDoctor:
    """For the target that is named, or else for all."""

    def __init__(self, store: ProjectStore, request: RunRequest) -> None:
        self.examinations: list[Examination] = []
        self._unexamined: list[Diagnosis] = []
        self._suggestions = [] if request.targets or request.domains else suggested_domains(store.repo, [])
        self._audit = Audit(store.root, self._suggestions, read_config(store).prices if store.has_config else {})
        if request.targets or request.domains:
            self.examinations.append(Examination(store, request))
            return
        groups = list(target_groups(store)) if store.has_config and read_config(store).domains else []
        for targets in groups:
            try:
                self.examinations.append(Examination(store, replace(request, targets=targets, folder=None)))
            except InputError as error:
                self._give_up(targets, "setup", str(error))
        configured = [target for targets in groups for target in targets]
        for suggested in self._suggestions:
            if not overlap([suggested.target], configured):
                self._give_up([suggested.target], "no_tasks", _advice(suggested))
        if not (self.examinations or self._unexamined):
            read_config(store)  # raises if there is none
            raise InputError(f"{CONFIG_PATH} has no domains. Add one with `hyperagents domain add NAME`.")

    def diagnoses(self) -> list[Diagnosis]:
        """Ranked by how far the headroom passes the smallest gain that could be detected, and then by the audit."""
        found = [*(examination.diagnosis() for examination in self.examinations), *self._unexamined]
        return sorted(map(self._audited, found), key=_rank)

    def _audited(self, diagnosis: Diagnosis) -> Diagnosis:
        suggestion = next((each for each in self._suggestions if overlap([each.target], diagnosis.targets[:1])), None)
        if not suggestion:
            return diagnosis
        findings = [*diagnosis.findings, *self._audit.findings(suggestion)]
        return diagnosis.model_copy(update={"use": self._audit.use_of(suggestion), "findings": findings})

    def _give_up(self, targets: Sequence[str], check: str, message: str) -> None:
        finding = Finding(check=check, message=message, is_fatal=True)
        self._unexamined.append(Diagnosis(targets=list(targets), worth_it=False, findings=[finding]))


def _rank(diagnosis: Diagnosis) -> tuple[float, ...]:
    use = diagnosis.use or Use(times=0, tokens=0, usd=0)
    overlaps = any(finding.check == "overlap" for finding in diagnosis.findings)
    promise = (diagnosis.headroom or 0) - (diagnosis.detectable_gain or 1)
    return diagnosis.worth_it is False, -promise, -use.usd, -use.tokens, -use.times, not overlaps


def _advice(suggested: SuggestedDomain) -> str:
    if suggested.tasks:
        return "It has tasks but no domain. `hyperagents init` adds one."
    if suggested.what == "hook":
        return f"It has no tasks. `hyperagents tasks mine {suggested.name}` takes real calls."
    if suggested.what == "instructions":
        return f"It has no tasks. `hyperagents tasks mine {suggested.name} --from-git` makes some."
    return f"It has no tasks. `hyperagents tasks grow {suggested.name}` drafts some."


def _unsealed(context: RunContext) -> Iterator[Finding]:
    for name, splits in context.splits.items():
        if splits.select and not splits.sealed:
            message = f"{name}: no task is sealed, so a gain there is at best provisional."
            if context.config.domains[name].task_files:
                message += f" It has {len(splits.select)}, and sealing takes {3 * MIN_SEALED}."
            yield Finding(check="too_few_tasks", message=message)


def _blanked(baseline: Variant) -> Variant | None:
    """Front matter and placeholders stay, so that it still loads. Code has no blank."""
    texts = {}
    for part, text in baseline.texts.items():
        if is_prose(part):
            head = "" if key_of(part) else text[: front_matter.body_start(text)]
            if "description" in head:
                head = front_matter.with_values(head, {"description": "Blank."})
            texts[part] = head + " ".join(["Blank.", *sorted(placeholders.named(text))])
    blank = baseline.with_texts(texts)
    return blank if blank != baseline else None
