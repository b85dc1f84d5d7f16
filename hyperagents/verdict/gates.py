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
    """Runs a variant on the tasks that it must pass, and through the `check` command if `checks` says there is one.

    A gate fails on a majority of three runs. The third is bought only where the first two disagree.
    """

    def __init__(
        self, batch_limits: Mapping[str, BatchLimits], splits: Mapping[str, Splits], check: CheckJob, checks: bool
    ) -> None:
        self.result: Screened | None = None
        self._gates = {name: domain_splits.gates for name, domain_splits in splits.items() if domain_splits.gates}
        self._tracker = TrialTracker(batch_limits, ["gate"])
        self._check = check
        self._has_check = checks
        self._variant = check.variant
        self._check_id: int | None = None
        self._check_result: JobResult | None = None
        self._exhausted = False

    def ask(self, rng: Random) -> Step:
        if self.result:
            return Signal.DONE
        broken = self._tracker.failures.get(self._variant)
        requests = self._requests()
        if not broken and not self._exhausted:
            if self._has_check and self._check_id is None:
                return self._check
            if trial := self._tracker.next_trial(requests):
                return trial
        checking = self._check_id is not None and not self._check_result and not self._exhausted
        if checking or not self._tracker.idle:
            return Signal.WAIT
        failures = [f"it could not be scored in {broken}"] if broken else []
        for name in self._gates:
            if failed := self._failed_gates(name):
                failures.append(f"it fails must_pass in {name}: {', '.join(failed)}")
        if self._check_result and self._check_result.refusal:
            failures.append(self._check_result.refusal)
        complete = self._tracker.has(requests) and (bool(self._check_result) or not self._has_check)
        return Screened(variant=self._variant, failures=failures, complete=complete or bool(failures))

    def tell(self, event: BaseEvent) -> None:
        self._tracker.tell(event)
        match event:
            case Started() if event.job == self._check:
                self._check_id = event.id
            case Finished() if event.id == self._check_id:
                self._check_result = event.result
            case Exhausted() if event.final == self._check.final:
                self._exhausted = True
            case Screened() if event.variant == self._variant:
                self.result = event

    def _failed_gates(self, domain: str) -> list[str]:
        """The ids of the domain's gates that the variant fails."""
        tasks = self._gates[domain]
        failed = [task.id for task in tasks if self._passes(domain, task.key).count(False) > GATE_RUNS // 2]
        first = self._tracker.results(self._variant, domain)
        unscored = {task.id for task in tasks if task.key in first and first[task.key].left_out}
        return [f"{gate} (it could not be scored)" if gate in unscored else gate for gate in failed]

    def _passes(self, domain: str, key: str) -> list[bool]:
        """Whether each run of this gate so far has passed."""
        results = [self._tracker.results(self._variant, domain, repeat) for repeat in range(GATE_RUNS)]
        return [outcomes[key].score > 1 - 1e-9 for outcomes in results if key in outcomes]

    def _requests(self) -> list[TrialRequest]:
        """Two runs of every gate, and a third of those on which the two disagree."""
        requests = []
        for name, tasks in self._gates.items():
            keys = [task.key for task in tasks]
            disputed = [key for key in keys if len(set(self._passes(name, key)[:2])) > 1]
            requests += [
                TrialRequest(self._variant, name, chosen, "gate", repeat, final=self._check.final)
                for repeat, chosen in enumerate([keys, keys, disputed])
            ]
        return requests
