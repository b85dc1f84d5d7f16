"""A run's jobs and their results, read from its whole journal. Sealed tasks are shown only once they are opened."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from hyperagents.commands.diff import made_files
from hyperagents.commands.results.history import (
    Grid,
    GridRow,
    JobDetail,
    JobInfo,
    JobList,
    TaskOutput,
    TaskOutputs,
    VariantDetail,
)
from hyperagents.commands.review import Review
from hyperagents.errors import InputError, NotFound
from hyperagents.spec.archive import Entry
from hyperagents.spec.cost import Cost, Spent
from hyperagents.spec.events import Ended, Failed, Finished, Resumed, Started
from hyperagents.spec.jobs import COMBINE, Failure, Job, JobResult, Judgement, Probe, ProposalJob, RewriteJob, Trial
from hyperagents.spec.ledger_events import Reviewed
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.transcript import Transcript
from hyperagents.store.run_folder import log_name
from hyperagents.util.text import count, one_line

PAGE = 100  # jobs, or tasks
GRID_COLUMNS = 40
_FATES = {
    "running": "It was still being tested.",
    "refused": "It was refused before any task was run: {reason}.",
    "staged": "It was dropped: it was {reason}.",
    "invalid": "It was dropped, since there was {reason}.",
    "budget": "The budget ran out before it had been tested.",
    "pooled": "It passed the staged check, and its hunks joined the pool from which finalists are mixed.",
    "evaluated": "It was scored on the `select` tasks.",
    "tested": "It went straight to the verdict.",
}


@dataclass
class _Record:
    """All the attempts at one job."""

    job: Job
    status: str = "running"
    failures: list[Failure] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    result: JobResult = field(default_factory=JobResult)


class History:
    def __init__(self, review: Review) -> None:
        self.state = review.state
        self._review = review
        self._tasks = {name: splits.by_key for name, splits in review.context.splits.items()}
        self._sealed = {task.key for splits in review.context.splits.values() for task in splits.sealed}
        entries = sorted(self.state.archive.entries.items(), reverse=True)
        self._generations = {entry.variant: number for number, entry in entries if entry.variant}
        if self.state.best.variant:  # a mix may have the text of a proposal
            self._generations[self.state.best.variant] = self.state.best.generation

    @cached_property
    def _records(self) -> dict[int, _Record]:
        records: dict[int, _Record] = {}
        for event in self._review.run.journal.read():
            match event:
                case Started():
                    records.setdefault(event.id, _Record(event.job)).status = "running"
                case Failed():
                    records[event.id].status = "failed"
                    records[event.id].failures.append(event.failure)
                    records[event.id].cost += event.cost
                case Finished(result=result):
                    records[event.id].status = "failed" if result.failure else "done"
                    records[event.id].failures += [result.failure] if result.failure else []
                    records[event.id].cost += result.cost
                    records[event.id].result = result
                case Ended() | Resumed():
                    for record in records.values():
                        if record.status == "running":
                            record.status = "lost"
        return records

    def jobs(self, page: int = 0, *, failed: bool = False) -> JobList:
        """The latest first. With `failed`, only those of which some attempt failed."""
        numbers = [
            number for number in sorted(self._records, reverse=True) if self._records[number].failures or not failed
        ]
        shown = numbers[page * PAGE : (page + 1) * PAGE]
        return JobList(
            run_id=self.state.id,
            total=len(numbers),
            has_more=len(numbers) > (page + 1) * PAGE,
            jobs=list(map(self._info, shown)),
        )

    def job(self, number: int) -> JobDetail:
        if number not in self._records:
            raise NotFound(f"the run {self.state.id} has no job {number}")
        info = self._info(number)
        if info.is_sealed and not self._review.store.ledger.was_opened(self.state.id):
            return JobDetail(**dict(info), is_hidden=True, log="", outputs=[], transcript=Transcript())
        record = self._records[number]
        outputs = []
        if isinstance(record.job, Trial):
            domain = record.job.domain
            outputs = [self._output(domain, key, info.generation, run) for key, run in record.result.outcomes.items()]
        transcript = self._review.run.blobs.transcript(record.result.transcript)
        return JobDetail(**dict(info), is_hidden=False, log=self._log(number), outputs=outputs, transcript=transcript)

    def variant(self, generation: int) -> VariantDetail:
        if not (entry := self.state.archive.entries.get(generation)):
            raise NotFound(f"the run {self.state.id} has no generation {generation}")
        numbers = [number for number, record in self._records.items() if self._is_about(record.job, entry)]
        proposals = [job for number in numbers if isinstance(job := self._records[number].job, ProposalJob)]
        source = proposals[0].variant if proposals else self.state.started.baseline
        return VariantDetail(
            run_id=self.state.id,
            entry=entry,
            fate=self._fate(entry),
            patch=self._patch(source, entry.variant) if entry.variant else "",
            transcript=self._review.run.blobs.transcript(entry.transcript),
            mutator=self.state.mutators.number_of(entry.mutator),
            jobs=list(map(self._info, numbers[-PAGE:])),
        )

    def grid(self, page: int = 0) -> Grid:
        ran = sorted({generation for by_generation in self._outcomes.values() for generation in by_generation})
        kept = {0, self.state.best.generation, *ran[-GRID_COLUMNS:]}
        generations = [generation for generation in ran if generation in kept]
        rows = []
        for (domain, key), runs in self._outcomes.items():
            task = self._tasks[domain][key]
            scores = [runs[each].score if each in runs and not runs[each].left_out else None for each in generations]
            rows.append(
                GridRow(domain=domain, task=key, question_id=task.id, input=one_line(task.input, 120), scores=scores)
            )
        rows.sort(
            key=lambda row: (len(set(row.scores) - {None}) < 2, row.domain, len(row.question_id), row.question_id)
        )
        return Grid(
            run_id=self.state.id,
            generations=generations,
            total=len(rows),
            has_more=len(rows) > (page + 1) * PAGE,
            rows=rows[page * PAGE : (page + 1) * PAGE],
        )

    def outputs(self, domain: str, key: str) -> TaskOutputs:
        task = self._open_task(domain, key)
        runs = sorted(self._outcomes[domain, key].items())
        return TaskOutputs(
            run_id=self.state.id,
            domain=domain,
            task=key,
            question_id=task.id,
            input=task.input,
            expected=task.expected,
            others={
                name: value for name, value in task.data.items() if name not in ("question_id", "input", "expected")
            },
            outputs=[self._output(domain, key, generation, run) for generation, run in runs],
        )

    def leave_note(self, domain: str, key: str, generation: int, text: str) -> None:
        """The next proposer on these targets reads it, with the task and the output, in this run or a later one."""
        task = self._open_task(domain, key)
        if generation not in self._outcomes[domain, key]:
            raise NotFound(f"generation {generation} did not run that task")
        if not text.strip():
            raise InputError("the note is empty")
        output = self._outcomes[domain, key][generation].output
        note = f'Asked "{one_line(task.input, 300)}", it gave "{one_line(output, 300)}". {text}'
        summary = self.state.archive.entries[generation].summary
        targets = self.state.started.targets
        self._review.store.ledger.record_review(
            Reviewed(run_id=self.state.id, decision="noted", targets=targets, variant=None, summary=summary, note=note)
        )

    def _open_task(self, domain: str, key: str) -> Task:
        if (domain, key) not in self._outcomes:
            raise NotFound(f"the run {self.state.id} has no results for such a task, or it is sealed")
        return self._tasks[domain][key]

    @cached_property
    def _outcomes(self) -> dict[tuple[str, str], dict[int, Outcome]]:
        """By domain and task, each generation's first result. A sealed task has none."""
        outcomes: dict[tuple[str, str], dict[int, Outcome]] = defaultdict(dict)
        for record in self._records.values():
            job = record.job
            if isinstance(job, Trial) and job.cell.key in self._generations:
                for key in record.result.outcomes.keys() - self._sealed:
                    outcomes[job.domain, key].setdefault(self._generations[job.cell.key], record.result.outcomes[key])
        return dict(outcomes)

    def _info(self, number: int) -> JobInfo:
        record = self._records[number]
        job = record.job
        generation = None
        keys = []
        what = job.kind.capitalize()
        match job:
            case Trial():
                generation = self._generations.get(job.cell.variant)
                keys = job.tasks
                what = f"{count(len(job.tasks), 'task')} of {job.domain} ({job.purpose})"
            case ProposalJob():
                generation = job.generation
            case RewriteJob():
                what = f"Rewrite, for version {job.version} of the mutator"
            case Judgement():
                keys = [job.task]
            case Probe():
                what = f"Probe of {job.role}"
        is_sealed = not self._sealed.isdisjoint(keys)
        failures = record.failures
        if failures and is_sealed and not self._review.store.ledger.was_opened(self.state.id):
            failures = [Failure(kind=each.kind, message="The message may show sealed tasks.") for each in failures]
        return JobInfo(
            id=number,
            what=what,
            generation=generation,
            status="lost" if record.status == "running" and not self.state.is_going else record.status,
            failures=failures,
            spent=Spent.of(record.cost),
            seconds=record.result.seconds,
            is_sealed=is_sealed,
        )

    def _output(self, domain: str, key: str, generation: int | None, run: Outcome) -> TaskOutput:
        whole = self._review.run.blobs.get(run.output_blob).decode() if run.output_blob else run.output
        return TaskOutput(
            domain=domain,
            task=key,
            question_id=self._tasks[domain][key].id,
            generation=generation,
            score=None if run.left_out else run.score,
            output=whole,
            feedback=run.feedback,
            trace=run.trace,
            files=made_files(self._review, run),
        )

    def _log(self, number: int) -> str:
        """Older runs, and a cluster's trials, have only their scripts' own logs."""
        run = self._review.run
        ours = run.logs / log_name(number)
        paths = [ours] if ours.is_file() else sorted(run.evaluations.glob(f"{number:05}-*/*.log"))
        return "".join(path.read_text("utf-8", "replace") for path in paths if not path.is_symlink())

    def _patch(self, before: str, after: str) -> str:
        snapshot = self._review.context.snapshot
        old, new = map(self._review.run.blobs.variant, (before, after))
        patch = self._review.store.repo.patch(snapshot.changes(new, old), snapshot.changes(old, new), to_read=True)
        return patch.decode("utf-8", "replace")

    def _fate(self, entry: Entry) -> str:
        verdict = self.state.verdict
        if not entry.generation:
            return "It is the baseline: the target as it was when the run began."
        if verdict and self.state.has_finalist and entry.generation == self.state.best.generation:
            return f"It was the finalist, and its verdict is {verdict.outcome}. {' '.join(verdict.reasons)}"
        vetoes = [
            reason
            for reason in (verdict.reasons if verdict else [])
            if reason.startswith(f"Generation {entry.generation} ")
        ]
        origin = ["The search mixed it from the hunks of several proposals."] if entry.operator == COMBINE else []
        return " ".join(
            [*origin, _FATES.get(entry.stage, entry.stage).format(reason=entry.reason.rstrip(".")), *vetoes]
        )

    @staticmethod
    def _is_about(job: Job, entry: Entry) -> bool:
        if isinstance(job, ProposalJob):
            return job.generation == entry.generation and entry.operator != COMBINE
        return isinstance(job, Trial) and job.cell.variant == entry.variant
