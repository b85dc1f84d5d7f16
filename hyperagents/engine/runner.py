"""The one loop that drives any plan. It alone starts jobs, starts them again, and pauses."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from random import Random

from hyperagents.engine.budget import Budget, JobAccount
from hyperagents.engine.recovery import Recovery
from hyperagents.engine.threads import Threads
from hyperagents.errors import HyperagentsError, RunDeleted, Unscored
from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import BaseEvent, Decision, Ended, Exhausted, Failed, Finished, Held, RunStarted, Started
from hyperagents.spec.jobs import Job, JobResult, Trial
from hyperagents.spec.options import Options
from hyperagents.spec.plan import Plan, Signal, Step
from hyperagents.store.journal import Journal

Execute = Callable[[Job, JobAccount], JobResult]
Recall = Callable[[Job], tuple[Job, JobResult] | None]  # a part of the job that need not be run, and its result
Listener = Callable[[BaseEvent], None]
SYNC_SECONDS = 0.5  # results that come faster than this share one flush to the disk


class Runner:
    def __init__(
        self,
        journal: Journal[BaseEvent],
        options: Options,
        budget: Budget,
        batch_limits: Mapping[str, BatchLimits],
        execute: Execute,
        listener: Listener,
    ) -> None:
        """Replays the journal, which must hold the run's first event. `listener` hears the replayed events too."""
        self._journal = journal
        self._budget = budget
        self._batch_limits = batch_limits
        self._execute = execute
        self._options = options
        self._listener = listener
        self.listeners: list[Listener] = []
        self.before_writing: list[Listener] = []
        self.recall: Recall = lambda job: None
        self._events = journal.read()
        first = self._events[0]
        assert isinstance(first, RunStarted)
        self._recovery = Recovery(
            first.matrix.entrants[0].cell.variant if first.matrix else first.baseline,
            options.patience,
            [name for name, limits in batch_limits.items() if limits.max_workers],
        )
        self._plan: Plan | None = None
        self._open: dict[int, Job] = {}
        self._next_id = self._decisions = 0
        self._flying: set[int] = set()
        self._threads = Threads()
        self._done: queue.SimpleQueue[tuple[int, JobResult | BaseException]] = queue.SimpleQueue()
        self._waits: dict[int, float] = {}  # by job, before its next attempt
        self._starved: Counter[int] = Counter()  # by job, how often the cap refused one of its calls
        self._stop: BaseException | None = None
        self._writing = threading.RLock()
        self._closed = threading.Event()
        self._synced = 0.0
        for event in self._events:
            self._hear(event)
        self._queue = [n for n, job in self._open.items() if not (isinstance(job, Trial) and job.purpose == "control")]

    def record(self, event: BaseEvent) -> None:
        with self._writing:
            for prepare in self.before_writing:
                prepare(event)
            paid = isinstance(event, Finished | Failed) and time.monotonic() - self._synced > SYNC_SECONDS
            if paid:
                self._synced = time.monotonic()
            event = self._journal.append(event, sync=paid or isinstance(event, Ended))
            self._events.append(event)
            self._hear(event)

    def run(self, plan: Plan) -> None:
        """Until the plan is done. Unless it is interrupted, jobs in flight are recorded before it raises."""
        for event in self._events:
            plan.tell(event)
        self._plan = plan
        while True:
            if self._journal.was_deleted:
                raise RunDeleted(self._journal.path.parent.name)
            if not self._stop and len(self._flying) < self._options.workers:
                step = plan.ask(Random(f"{self._options.seed} {self._decisions}"))
                if step is Signal.DONE and not self._flying:
                    return
                if self._take(step):
                    continue
            if not self._flying:
                raise self._stop or self._recovery.stuck() or HyperagentsError("the run is waiting for nothing")
            self._land(*self._done.get())

    def close(self, ending: Ended) -> None:
        """Record the results that have come in, and then the end. Any job still going is lost."""
        with self._writing:
            self._closed.set()
            self._threads.close()
            self._plan = None
            self.listeners = []
            self.before_writing = []
            with contextlib.suppress(queue.Empty):
                while True:
                    number, result = self._done.get_nowait()
                    if isinstance(result, JobResult) and not result.failure:
                        self.record(Finished(id=number, result=self._budget.charged(number, result)))
            self.record(ending)

    def _take(self, step: Step) -> bool:
        """Whether anything was done. Open jobs go before new steps."""
        number = next((n for n in self._queue if self._may_start(n, self._open[n])), None)
        if number is None and isinstance(step, Decision):
            self.record(step)
            return True
        job = step if number is None else self._open[number]
        if isinstance(job, Signal | Decision) or not self._may_start(number, job):
            return False
        if (known := self.recall(job)) and (number is None or known[0] == job):
            number = self._open_job(number, known[0], Cost())
            self._respond(number, known[1])
            return True
        answer = self._budget.admits(job)
        if number is None and answer != "yes":
            answer = self._budget.admits(job := self._budget.trimmed(job))
        if number is not None and self._starved[number]:  # it gets one more try, once others have settled
            if self._flying:
                answer = "wait"
            elif self._starved[number] > 1:
                answer = "no"
        if answer == "no":
            self._queue.clear()
            self.record(Exhausted(final=job.final))
        elif answer == "yes":
            self._start(self._open_job(number, job, self._budget.reservation(job)), job)
        return answer != "wait"

    def _may_start(self, number: int | None, job: Job) -> bool:
        if self._recovery.holds_back(number, job):
            return False
        if not isinstance(job, Trial) or not (most := self._batch_limits[job.domain].max_workers):
            return True
        jobs = (self._open[number] for number in self._flying)
        return sum(isinstance(other, Trial) and other.domain == job.domain for other in jobs) < most

    def _open_job(self, number: int | None, job: Job, reserved: Cost) -> int:
        if number is None:
            number = self._next_id
        else:
            self._queue.remove(number)
        self.record(Started(id=number, job=job, reserved=reserved))
        return number

    def _start(self, number: int, job: Job) -> None:
        wait = self._waits.pop(number, 0.0)  # spent in its worker's place, so an outage lowers the load

        def work() -> None:
            try:
                if not (wait and self._closed.wait(wait)):
                    self._done.put((number, self._execute(job, JobAccount(self._budget, number, self._note))))
            except BaseException as error:
                if self._options.workers == 1:
                    raise
                self._done.put((number, error))

        self._flying.add(number)
        if self._options.workers == 1:
            work()
        else:
            self._threads.submit(work, len(self._flying))

    def _note(self, held: Held) -> None:
        """Called by workers. No plan needs to hear of it."""
        with self._writing:
            if self._closed.is_set():
                raise Unscored("cancelled", "the run was interrupted")
            self._listener(self._journal.append(held, sync=False))

    def _land(self, number: int, result: JobResult | BaseException) -> None:
        self._flying.remove(number)
        if isinstance(result, BaseException):
            self._stop = self._stop or result
            self._budget.lose(number)
            return
        if result.failure and result.failure.kind == "budget":
            self._starved[number] += 1
        self._respond(number, self._budget.charged(number, result))

    def _respond(self, number: int, result: JobResult) -> None:
        response = self._recovery.respond(number, self._open[number], result, self._next_id)
        for event in response.events:
            self.record(event)
        if response.control:
            self._open[self._next_id] = response.control
            self._queue.insert(0, self._next_id)
            self._next_id += 1
        self._queue += response.again
        if response.wait:
            self._waits[response.again[0]] = response.wait
        self._stop = self._stop or response.stop

    def _hear(self, event: BaseEvent) -> None:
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
        for listener in (self._listener, *self.listeners):
            listener(event)
