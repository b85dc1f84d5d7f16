"""The one loop that drives any plan. It alone owns concurrency, retries and pauses."""

from __future__ import annotations

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from random import Random

from hyperagents.engine.budget import Budget, JobAccount
from hyperagents.engine.recovery import Recovery
from hyperagents.errors import HyperagentsError
from hyperagents.evaluation.evidence import Shape
from hyperagents.events import Chosen, Decision, Exhausted, Failed, Finished, RunStarted, Stamped, Started
from hyperagents.journal import Journal
from hyperagents.plan import Plan, Signal, Step
from hyperagents.records import Job, Result, Trial

Execute = Callable[[Job, JobAccount], Result]
Listener = Callable[[Stamped], None]


class Runner:
    def __init__(
        self,
        journal: Journal[Stamped],
        budget: Budget,
        shapes: Mapping[str, Shape],
        execute: Execute,
        listener: Listener,
    ) -> None:
        """Replays the journal, which must hold the run's first event. `listener` hears the replayed events too."""
        self._journal, self._budget, self._shapes, self._execute = journal, budget, shapes, execute
        self.listeners = [listener]
        self.before_writing: list[Listener] = []
        self._events = journal.read()
        first, self.has_history = self._events[0], len(self._events) > 1
        assert isinstance(first, RunStarted)
        self._options, self._recovery = first.options, Recovery(first.baseline)
        self._plan: Plan | None = None
        self._open: dict[int, Job] = {}
        self._next_id = self._decisions = 0
        self._flying: set[int] = set()
        self._done: queue.SimpleQueue[tuple[int, Result | BaseException]] = queue.SimpleQueue()
        self._not_before = 0.0
        self._starved: Counter[int] = Counter()  # by job, how often the cap refused one of its calls
        self._stop: BaseException | None = None
        for event in self._events:
            self._hear(event)
        self._queue = [n for n, job in self._open.items() if not (isinstance(job, Trial) and job.purpose == "control")]

    def record(self, event: Stamped) -> None:
        for prepare in self.before_writing:
            prepare(event)
        event = self._journal.append(event, sync=not isinstance(event, Started | Chosen))  # nothing is paid for yet
        self._events.append(event)
        self._hear(event)

    def run(self, plan: Plan) -> None:
        """Until the plan is done. Unless it is interrupted, jobs in flight are recorded before it raises."""
        for event in self._events:
            plan.tell(event)
        self._plan = plan
        while True:
            pause = max(0.0, self._not_before - time.monotonic())
            if not self._stop and len(self._flying) < self._options.workers:
                step = plan.ask(Random(f"{self._options.seed} {self._decisions}"))
                if step is Signal.DONE and not self._flying:
                    return
                if self._take(step if step is not Signal.DONE else Signal.WAIT, held=pause > 0):
                    continue
            if not self._flying and (self._stop or not pause):
                raise self._stop or self._recovery.stuck() or HyperagentsError("the run is waiting for nothing")
            try:
                self._land(*self._done.get(timeout=pause or None))
            except queue.Empty:
                continue

    def _take(self, step: Step, held: bool) -> bool:
        """Whether anything was done. Open jobs go before new steps, and while `held` no job starts."""
        number = next((n for n in self._queue if self._has_worker(self._open[n])), None)
        if number is None and isinstance(step, Decision):
            self.record(step)
            return True
        job = step if number is None else self._open[number]
        if isinstance(job, Signal | Decision) or not self._has_worker(job):
            return False
        if held:
            return False
        answer = self._budget.admits(job)
        if number is not None and self._starved[number]:  # it gets one more try, once others have settled
            answer = "wait" if self._flying else "no" if self._starved[number] > 1 else answer
        if answer == "no":
            self._queue.clear()
            self.record(Exhausted(final=job.final))
        elif answer == "yes":
            self._start(self._next_id if number is None else number, job)
        return answer != "wait"

    def _has_worker(self, job: Job) -> bool:
        if not isinstance(job, Trial) or not (most := self._shapes[job.domain].max_workers):
            return True
        jobs = (self._open[number] for number in self._flying)
        return sum(isinstance(other, Trial) and other.domain == job.domain for other in jobs) < most

    def _start(self, number: int, job: Job) -> None:
        def work() -> None:
            try:
                self._done.put((number, self._execute(job, JobAccount(self._budget, number))))
            except BaseException as error:
                if self._options.workers == 1:
                    raise
                self._done.put((number, error))

        if number in self._queue:
            self._queue.remove(number)
        self.record(Started(id=number, job=job, reserved=self._budget.reservation(job)))
        self._flying.add(number)
        if self._options.workers == 1:
            work()
        else:  # a daemon, so that an interrupt need not wait for a slow model
            threading.Thread(target=work, daemon=True).start()

    def _land(self, number: int, result: Result | BaseException) -> None:
        self._flying.remove(number)
        if isinstance(result, BaseException):
            self._stop = self._stop or result
            return
        if result.failure:
            self._starved[number] += result.failure.kind == "budget"
            result = result.model_copy(update={"cost": self._budget.charge_for_failure(number, result.cost)})
        response = self._recovery.respond(number, self._open[number], result, self._next_id)
        for event in response.events:
            self.record(event)
        if response.control:
            self._open[self._next_id] = response.control
            self._queue.insert(0, self._next_id)
            self._next_id += 1
        self._queue += response.again
        self._not_before = max(self._not_before, time.monotonic() + response.wait)
        self._stop = self._stop or response.stop

    def _hear(self, event: Stamped) -> None:
        match event:
            case Started():
                self._open[event.id] = event.job
                self._next_id = max(self._next_id, event.id + 1)
            case Failed() if event.parts:
                del self._open[event.id]
                self._open |= event.parts
                self._next_id = max(self._next_id, max(event.parts) + 1)
            case Finished():
                self._recovery.note(self._open.pop(event.id), event.result)
            case Exhausted():
                self._open.clear()
                self._recovery.forget_open_jobs()
            case Decision():
                self._decisions += 1
        self._budget.tell(event)
        if self._plan:
            self._plan.tell(event)
        for listener in self.listeners:
            listener(event)
