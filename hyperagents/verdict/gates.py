"""The plan that puts one variant through the gates and the bar's `check` command."""

from __future__ import annotations

from collections.abc import Mapping
from random import Random

from hyperagents.evaluation.tracker import BatchLimits, TrialRequest, TrialTracker
from hyperagents.spec.events import BaseEvent, Exhausted, Finished, Screened, Started
from hyperagents.spec.jobs import CheckJob, JobResult
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.tasks import Splits

GATE_RUNS = 3


class GatePlan:
    """A gate fails on a majority of three runs. The third is bought only where the first two disagree."""

    def __init__(
        self, batch_limits: Mapping[str, BatchLimits], splits: Mapping[str, Splits], check: CheckJob, checks: bool
    ) -> None:
        self.result: Screened | None = None
        self._gates = {name: own.gates for name, own in splits.items() if own.gates}
        self._evidence = TrialTracker(batch_limits, ["gate"])
        self._check = check
        self._checks = checks
        self._variant = check.variant
        self._check_id: int | None = None
        self._checked: JobResult | None = None
        self._exhausted = False

    def ask(self, rng: Random) -> Step:
        if self.result:
            return Signal.DONE
        broken = self._evidence.failures.get(self._variant)
        wants = self._wants()
        if not broken and not self._exhausted:
            if self._checks and self._check_id is None:
                return self._check
            if trial := self._evidence.next_trial(wants):
                return trial
        checking = self._check_id is not None and not self._checked and not self._exhausted
        if checking or not self._evidence.idle:
            return Signal.WAIT
        failures = [f"it could not be scored in {broken}"] if broken else []
        for name, tasks in self._gates.items():
            failed = [task.id for task in tasks if self._passes(name, task.key).count(False) > GATE_RUNS // 2]
            first = self._evidence.results(self._variant, name)
            unscored = {task.id for task in tasks if task.key in first and first[task.key].left_out}
            failed = [f"{gate} (it could not be scored)" if gate in unscored else gate for gate in failed]
            failures += [f"it fails must_pass in {name}: {', '.join(failed)}"] * bool(failed)
        if self._checked and self._checked.refusal:
            failures.append(self._checked.refusal)
        complete = self._evidence.has(wants) and (bool(self._checked) or not self._checks)
        return Screened(variant=self._variant, failures=failures, complete=complete or bool(failures))

    def tell(self, event: BaseEvent) -> None:
        self._evidence.tell(event)
        match event:
            case Started() if event.job == self._check:
                self._check_id = event.id
            case Finished() if event.id == self._check_id:
                self._checked = event.result
            case Exhausted() if event.final == self._check.final:
                self._exhausted = True
            case Screened() if event.variant == self._variant:
                self.result = event

    def _passes(self, domain: str, key: str) -> list[bool]:
        results = [self._evidence.results(self._variant, domain, repeat) for repeat in range(GATE_RUNS)]
        return [found[key].score > 1 - 1e-9 for found in results if key in found]

    def _wants(self) -> list[TrialRequest]:
        wants = []
        for name, tasks in self._gates.items():
            keys = [task.key for task in tasks]
            split = [key for key in keys if len(set(self._passes(name, key)[:2])) > 1]
            wants += [
                TrialRequest(self._variant, name, chosen, "gate", repeat, final=self._check.final)
                for repeat, chosen in enumerate([keys, keys, split])
            ]
        return wants
