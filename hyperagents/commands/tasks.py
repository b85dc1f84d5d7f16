"""`tasks import`, `tasks mine` and `tasks grow`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hyperagents.authoring.drafting_model import DraftingModel
from hyperagents.authoring.tasks import mining
from hyperagents.authoring.tasks.calls import mine_calls
from hyperagents.authoring.tasks.drafting import Drafter
from hyperagents.authoring.tasks.importing import import_tasks
from hyperagents.authoring.tasks.writer import TaskWriter
from hyperagents.builtin.claude.subjects import subjects_of
from hyperagents.commands.results.checks import AddedTasks, MinedTask, MinedTasks
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.registry import traits_of
from hyperagents.formats.evals import target_of
from hyperagents.formats.tasks import load
from hyperagents.formats.transcripts import Delegation
from hyperagents.spec.tasks import task_input
from hyperagents.store.project import ProjectStore


def import_file(store: ProjectStore, file: Path, name: str | None, folder: Path) -> AddedTasks:
    writer = TaskWriter(store, name or target_of(load(file, str(file))), folder)
    added, notes = import_tasks(writer, file, str(file))
    return added_tasks(writer, len(added), notes, None)


class PreparedDrafting:
    """Tasks, or oracles for mined ones, that a model is about to draft."""

    def __init__(self, writer: TaskWriter, model: str | None, cap: float | None) -> None:
        self._writer = writer
        self._model = DraftingModel(writer.config, model, cap)
        self._drafter = Drafter(writer, self._model)
        self.terms = self._model.terms
        self.lacking = self._drafter.lacking

    def grow(self, count: int, on_batch: Callable[[int], None]) -> AddedTasks:
        """`on_batch` is told how many have been added so far."""
        return self._draft(self._drafter.grow(count), on_batch)

    def label(self, mined: MinedTasks, on_batch: Callable[[int], None]) -> AddedTasks:
        return self._draft(self._drafter.label([Delegation(task.input, task.report) for task in mined.tasks]), on_batch)

    def _draft(self, batches: Iterator[None], on_batch: Callable[[int], None]) -> AddedTasks:
        drafter = self._drafter
        try:
            with self._model:
                for _ in batches:
                    on_batch(len(drafter.added))
        except HyperagentsError as error:
            raise HyperagentsError(f"{error}. The {len(drafter.added)} tasks drafted before that are saved") from None
        notes = [f"Left out {line}" for line in drafter.dropped]
        if drafter.added:
            notes.append("They are model-labelled: read them before you trust a verdict.")
        return added_tasks(self._writer, len(drafter.added), notes, self._model.usd)


def mine_tasks(writer: TaskWriter, transcripts: Path | None, most: int) -> MinedTasks:
    kind = writer.domain.kind_name
    if kind == "claude-hook":
        return MinedTasks(agent=writer.name, tasks=[], calls=mine_calls(writer, transcripts, most))
    if traits_of(writer.domain).is_always_loaded:
        raise InputError(f"tasks for {writer.name} come from commits: give --from-git")
    kind = kind if traits_of(writer.domain).runs_agent else "claude-agent"
    subject = subjects_of(writer.name, kind, writer.snapshot, writer.store.root)[0]
    found = mining.mine(writer.store, subject, transcripts, list(map(task_input, writer.tasks)), most)
    return MinedTasks(agent=subject.name, tasks=[MinedTask(input=one.task, report=one.report) for one in found])


def add_calls(writer: TaskWriter, mined: MinedTasks) -> AddedTasks:
    note = (
        'Each is labelled by what happened to it: "block" if a hook or you refused it. Correct any that was a mistake.'
    )
    return added_tasks(writer, len(writer.add(mined.calls, "mined")), [note], None)


def added_tasks(writer: TaskWriter, count: int, notes: Sequence[str], usd: float | None) -> AddedTasks:
    removed = [f"Removed the domain {name}, which had only samples." for name in writer.written.removed]
    return AddedTasks(domain=writer.name, file=writer.written.tasks, added=count, notes=[*notes, *removed], usd=usd)
