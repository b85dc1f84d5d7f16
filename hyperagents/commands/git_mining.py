"""`tasks mine --from-git`: commits as coding tasks. It calls no model."""

from __future__ import annotations

import os
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from hyperagents.authoring.suggestions import SESSION, suggested_domains
from hyperagents.authoring.tasks import history
from hyperagents.authoring.tasks.checking import FAILS, NO_START, CommitChecker, Unfit, checker
from hyperagents.authoring.tasks.writer import TaskData, TaskWriter
from hyperagents.builtin.claude.tools import ignored_dependencies
from hyperagents.commands.results.checks import AddedTasks
from hyperagents.commands.tasks import added_tasks
from hyperagents.engine.configuration import read_config
from hyperagents.errors import InputError
from hyperagents.evaluation.registry import traits_of
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.spec.coding import verify_of
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.system.sandbox import require_sandbox
from hyperagents.util.text import count, duration, shortened

NEW_FILE = "CLAUDE.md"
_FIRST_TEXT = b"# Instructions for Claude\n"
_MOST_FALSE_STARTS = 5
_MOST_WORKERS = 4


class PreparedGitMining:
    """Making one only reads the history. `commits` are those that are worth checking."""

    def __init__(self, store: ProjectStore, name: str | None, folder: Path) -> None:
        self._store = store
        name = name or _usual_target(store)
        self._writer = TaskWriter(store, name, folder) if name else None
        present = set()
        if self._writer:
            if not traits_of(self._writer.domain).runs_agent:
                raise InputError(f"commits make tasks for CLAUDE.md, an agent or a skill, and {name} is none of them")
            present = {verify.revision for verify in map(verify_of, self._writer.tasks) if verify}
        self.is_shallow = (store.repo.shared_folder / "shallow").exists()
        self.commits = [commit for commit in history.candidates(store.repo) if commit.id not in present]

    def run(
        self, most: int, command: str | None, workers: int | None, on_commit: Callable[[str], None], *, no_sandbox: bool
    ) -> AddedTasks:
        """Add up to `most` tasks, each as soon as it is checked. `on_commit` is given a line about each commit."""
        if not no_sandbox:
            require_sandbox("these tasks run the code of old commits")
        notes = []
        writer = self._writer
        if not writer:
            write_whole(self._store.root / NEW_FILE, _FIRST_TEXT)
            writer = TaskWriter(self._store, NEW_FILE, self._store.root)
            notes.append(f"Wrote {NEW_FILE}, with only a title, for a search to start from.")
        writer.carry(ignored_dependencies(self._store.root))
        began = time.monotonic()
        workers = workers or min(_MOST_WORKERS, os.cpu_count() or 1)
        with ThreadPoolExecutor(workers) as pool, checker(writer, command, is_confined=not no_sandbox) as checks:
            added, unfit = self._check(writer, checks, pool, workers, most, on_commit)
        notes.insert(0, f"Checked {count(added + len(unfit), 'commit')} in {duration(time.monotonic() - began)}.")
        notes += [f"Left out {times} that {why}." for why, times in Counter(one.why for one in unfit).most_common()]
        if not added and (failed := next((one for one in unfit if one.why == FAILS), None)):
            notes.append(f"The newest said: {shortened(failed.output, 1000)}")
            notes.append("Tests run with no network, on the packages that are installed now. See also --test-command.")
        if 0 < len(writer.tasks) < 3 * MIN_SEALED:
            notes.append(f"With fewer than {3 * MIN_SEALED} tasks, none is sealed, and a gain is at best provisional.")
        return added_tasks(writer, added, notes, None)

    def _check(
        self,
        writer: TaskWriter,
        checks: CommitChecker,
        pool: ThreadPoolExecutor,
        workers: int,
        most: int,
        on_commit: Callable[[str], None],
    ) -> tuple[int, list[Unfit]]:
        """Returns how many tasks were added, and why the other commits made none."""
        waiting = deque(self.commits)
        running = deque[tuple[history.Commit, Future[TaskData]]]()
        added = 0
        unfit = []
        while (waiting or running) and added < most:
            while waiting and len(running) < min(2 * workers, most - added):
                commit = waiting.popleft()
                running.append((commit, pool.submit(checks.task_for, commit)))
            commit, checked = running.popleft()
            try:
                added += len(writer.add([checked.result()], "commits"))
                fate = f"task {added}"
            except Unfit as error:
                unfit.append(error)
                fate = "left out"
            is_hopeless = len(unfit) == min(_MOST_FALSE_STARTS, len(self.commits)) and not added
            if is_hopeless and all(one.why == NO_START for one in unfit):
                raise InputError(f"{unfit[0].output}\n--test-command says how to run the tests.")
            on_commit(f"{commit.id[:10]} {fate}: {commit.message.splitlines()[0][:80]}")
        return added, unfit


def _usual_target(store: ProjectStore) -> str | None:
    """The one session domain, or else the project's main file of instructions. None if it has neither."""
    domains = read_config(store).domains if store.has_config else {}
    names = [name for name, domain in domains.items() if traits_of(domain).is_always_loaded]
    if len(names) > 1:
        raise InputError(f"name the domain that the tasks are for: {', '.join(names)}")
    files = [each.target for each in suggested_domains(store.repo, []) if each.kind == SESSION]
    return next(iter([*names, *(file for file in files if not file.startswith(".claude/rules/"))]), None)
