"""What to do when a job ends without a measurement. A missing score is never taken for a bad one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from hyperagents.errors import HyperagentsError, InputError, Paused
from hyperagents.models.throttle import backoff
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Failed, Finished
from hyperagents.spec.jobs import Failure, Job, JobResult, Probe, Trial
from hyperagents.spec.scores import Outcome
from hyperagents.util.text import one_line

CRASH_TRIES = 3
BASELINE_TIMEOUTS = 3
DECLINED_AT_FIRST = 8  # with so many declined, and none scored, the fault is not the tasks'


@dataclass
class Response:
    events: list[BaseEvent]
    again: list[int] = field(default_factory=list)  # open jobs to start
    control: Trial | None = None
    wait: float = 0.0  # before the first of them
    stop: HyperagentsError | None = None


class Recovery:
    def __init__(self, baseline: str, patience: float, limited: Collection[str] = ()) -> None:
        """`limited` names the domains that have `max_workers`, where a job that is held open would block others."""
        self._baseline = baseline
        self._patience = patience
        self._tries: Counter[tuple[int, bool]] = Counter()  # by job, and by whether it was an outage
        self._controlled: set[int] = set()
        self._suspects: dict[int, int] = {}  # for each control, the job that it was run for
        self._scouts: dict[str, int] = {}  # by domain that is having an outage, the one job that may run
        self._invalid: set[str] = set()
        self._working: set[str] = set()  # domains in which the baseline has finished a task in time
        self._late: dict[int, Trial] = {}  # the baseline's timeouts, until it is known to work at all
        self._scored: set[str] = set()  # domains in which any task has been scored
        self._declined: dict[int, tuple[Trial, Failure]] = {}  # held open, until their domain is among those
        self._declines: Counter[str] = Counter()  # by domain, before any task was scored
        self._limited = limited

    def holds_back(self, number: int | None, job: Job) -> bool:
        return isinstance(job, Trial) and self._scouts.get(job.domain, number) != number

    def note(self, job: Job, result: JobResult) -> None:
        """Learn of a finished job, live or replayed."""
        if isinstance(job, Trial):
            if result.failure:
                self._invalid.add(job.cell.variant)
            elif not all(run.timed_out or run.left_out for run in result.outcomes.values()):
                self._scored.add(job.domain)
                if job.cell.variant == self._baseline:
                    self._working.add(job.domain)

    def respond(self, number: int, job: Job, result: JobResult, next_id: int) -> Response:
        """`next_id` is the first id that is free for any new job."""
        self._scouts = {domain: scout for domain, scout in self._scouts.items() if scout != number}
        if not (failure := result.failure):
            return self._succeeded(number, job, result)
        failed = Failed(id=number, failure=failure, cost=result.cost)
        where = _prefix_for(job)
        if failure.kind == "contract":
            return Response([failed], stop=InputError(where + failure.message))
        if failure.kind in ("blocked", "changed", "cancelled"):
            return Response([failed], stop=Paused(failure.message))
        if failure.kind == "budget":
            return Response([failed], again=[number])
        if failure.kind == "timeout" and isinstance(job, Trial):
            return self._timed_out(job, failed, next_id)
        if failure.kind == "declined":
            return self._decline(job, failed, next_id)
        outage = failure.kind == "outage"
        self._tries[number, outage] += 1
        tries = self._tries[number, outage]
        if outage and sum(map(backoff, range(1, tries))) < self._patience:
            return self._wait_out(job, failed, next_id, tries)
        if not outage and isinstance(job, Trial) and job.cell.variant != self._baseline:
            if number in self._controlled or job.cell.variant in self._invalid:
                return Response([Finished(id=number, result=result)])
            if tries >= CRASH_TRIES:
                return self._control(number, job, failed, next_id)
        if not outage and tries < CRASH_TRIES:
            return Response([failed], again=[number], wait=backoff(tries))
        who = "the baseline has no score in " if isinstance(job, Trial) and not outage else ""
        return Response([failed], stop=Paused(f"{who}{where}{failure.message} (tried {tries} times)"))

    def forget_open_jobs(self) -> None:
        self._late.clear()
        self._declined.clear()
        self._scouts.clear()
        self._suspects.clear()

    def stuck(self) -> Paused | None:
        """Why nothing can run, if it is because every task so far has timed out or been declined."""
        for trial, failure in self._declined.values():
            return Paused(f"no task could be scored in {trial.domain}: {failure.message}")
        for trial in self._late.values():
            return Paused(
                f"the baseline timed out on every task so far in {trial.domain}. If its tasks really take longer, "
                'raise "eval_timeout" and start a new run'
            )
        return None

    def _succeeded(self, number: int, job: Job, result: JobResult) -> Response:
        response = Response([Finished(id=number, result=result)])
        if number in self._suspects:  # one last try, in case whatever was wrong has just passed
            response.again = [self._suspects.pop(number)]
        if isinstance(job, Trial) and job.cell.variant == self._baseline:
            for late, trial in list(self._late.items()):
                if trial.domain == job.domain:
                    response.events.append(_zero(late, self._late.pop(late), Cost()))
        for held, (trial, failure) in list(self._declined.items()):
            if isinstance(job, Trial) and trial.domain == job.domain:
                del self._declined[held]
                response.events.append(_left_out(held, trial, failure, Cost()))
        return response

    def _decline(self, job: Job, failed: Failed, next_id: int) -> Response:
        """Asking again would not help. One such task is left out, and the run goes on."""
        number = failed.id
        failure = failed.failure
        if isinstance(job, Probe):
            return Response([failed], stop=Paused(failure.message))
        if not isinstance(job, Trial):
            warning = f"The run did without one {job.kind}: {failure.message}"
            result = JobResult(cost=failed.cost, refusal=failure.message, warnings=[warning])
            return Response([Finished(id=number, result=result)])
        if job.purpose == "control":  # it shows nothing either way, so the variant's own failure stands
            return self._succeeded(number, job, JobResult(cost=failed.cost))
        if len(job.tasks) > 1 and not job.as_block:
            return _one_by_one(job, failed, next_id)
        if job.domain not in self._scored and job.purpose != "gate":
            self._declines[job.domain] += 1
            is_hopeless = self._declines[job.domain] >= DECLINED_AT_FIRST
            if is_hopeless or job.domain not in self._limited:
                self._declined[number] = job, failure
                return Response([failed], stop=self.stuck() if is_hopeless else None)
        return Response([_left_out(number, job, failure, failed.cost)])

    def _wait_out(self, job: Job, failed: Failed, next_id: int, tries: int) -> Response:
        """Each failed try may have been paid for, so one task finds out when the outage is over, and the rest wait."""
        if isinstance(job, Trial) and job.domain not in self._scouts:
            self._scouts[job.domain] = failed.id
            if len(job.tasks) > 1 and not job.as_block and job.purpose != "control":
                first, rest = (job.model_copy(update={"tasks": tasks}) for tasks in (job.tasks[:1], job.tasks[1:]))
                self._scouts[job.domain] = next_id
                self._tries[next_id, True] = tries
                failed = failed.model_copy(update={"parts": {next_id: first, next_id + 1: rest}})
        return Response([failed], again=list(failed.parts) or [failed.id], wait=backoff(tries))

    def _control(self, number: int, job: Trial, failed: Failed, next_id: int) -> Response:
        """Blame the variant only if the baseline, now and on the same tasks, does work."""
        self._controlled.add(number)
        self._suspects[next_id] = number
        cell = job.cell.model_copy(update={"variant": self._baseline})
        return Response([failed], control=job.model_copy(update={"cell": cell, "purpose": "control"}))

    def _timed_out(self, job: Trial, failed: Failed, next_id: int) -> Response:
        number = failed.id
        if job.purpose == "control":
            return Response([failed], stop=Paused(f"the baseline timed out in {job.domain}: {failed.failure.message}"))
        if len(job.tasks) > 1:
            return _one_by_one(job, failed, next_id)
        if job.cell.variant != self._baseline or job.domain in self._working:
            return Response([_zero(number, job, failed.cost)])
        self._late[number] = job
        late = sum(trial.domain == job.domain for trial in self._late.values())
        return Response([failed], stop=self.stuck() if late >= BASELINE_TIMEOUTS else None)


def _one_by_one(job: Trial, failed: Failed, next_id: int) -> Response:
    parts: dict[int, Job] = {
        next_id + place: job.model_copy(update={"tasks": [key], "as_block": False})
        for place, key in enumerate(job.tasks)
    }
    return Response([failed.model_copy(update={"parts": parts})], again=list(parts))


def _left_out(number: int, job: Trial, failure: Failure, cost: Cost) -> Finished:
    outcome = Outcome(score=0.0, feedback=failure.message, left_out=True)
    warning = f"{job.domain}: tasks that could not be scored were left out: {one_line(failure.message, 120)}"
    return Finished(
        id=number, result=JobResult(cost=cost, outcomes=dict.fromkeys(job.tasks, outcome), warnings=[warning])
    )


def _zero(number: int, job: Trial, cost: Cost) -> Finished:
    outcome = Outcome(score=0.0, feedback="It ran out of time.", timed_out=True)
    return Finished(id=number, result=JobResult(cost=cost, outcomes={job.tasks[0]: outcome}))


def _prefix_for(job: Job) -> str:
    """What goes before its failure's message. A probe's message names its role already."""
    if isinstance(job, Trial):
        return f"{job.domain}: "
    return "" if isinstance(job, Probe) else f"the {job.kind}: "
