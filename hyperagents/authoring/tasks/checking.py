"""Checking a commit as a task, just as a run would score it: its fix must pass, and doing nothing must fail."""

from __future__ import annotations

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from hyperagents.authoring.tasks.history import Commit, commands_for
from hyperagents.authoring.tasks.redaction import redact
from hyperagents.authoring.tasks.writer import TaskData, TaskWriter
from hyperagents.errors import HyperagentsError, Unscored
from hyperagents.evaluation import project_copy
from hyperagents.evaluation.coding import CodingTask
from hyperagents.evaluation.verification import Verification
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.spec.targets import file_of
from hyperagents.store.snapshot import clear_path
from hyperagents.system.process import ProcessManager
from hyperagents.system.sandbox import Sandbox
from hyperagents.util.masking import Secrets

QUICK_SECONDS = 30.0  # a commit's whole test files are run if they are likely to take less
MOST_SECONDS = 120.0  # for its own tests
PATIENCE = 5  # in a run, the tests may take this many times their limit here
NO_TESTS = "have no test that pytest or npm would run (see --test-command)"
TOO_SLOW = f"have tests that take over {MOST_SECONDS:g} s"
NO_START = "have a test command that cannot start"
FAILS = "fail their own tests here"
NEEDS_NO_FIX = "have tests that pass without the change"
FLAKY = "have tests that do not always pass"


class Unfit(HyperagentsError):
    """A commit makes no task. `why` follows a count of such commits."""

    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(why)
        self.why = why
        self.output = output


class CommitChecker:
    """Several threads may use one."""

    def __init__(
        self, writer: TaskWriter, source: WorkspaceSource, processes: ProcessManager, command: str | None
    ) -> None:
        self._domain = writer.domain
        self._source = source
        self._processes = processes
        self._command = command
        self._authors = writer.store.repo.authors()

    def task_for(self, commit: Commit) -> TaskData:
        """Raises `Unfit` if there is none. The fix is run twice, so that tests which pass by chance are left out."""
        commands = commands_for(commit, self._command, self._domain.carry)
        if not commands:
            raise Unfit(NO_TESTS)
        began = time.monotonic()
        command = commands.changed
        fixed = self._with_fix(commit, command)
        seconds = time.monotonic() - began
        unfixed = self._run(commit, command, is_fixed=False)
        _require_gain(unfixed, fixed)
        if commands.whole != command and seconds / commands.share <= QUICK_SECONDS:
            whole = self._run(commit, commands.whole, is_fixed=True)
            if whole.tests:
                command = commands.whole
                fixed = whole
                unfixed = self._run(commit, command, is_fixed=False)
        again = self._run(commit, command, is_fixed=True)
        passing = [name for name, passed in fixed.tests.items() if passed and again.tests.get(name)]
        if not (any(not unfixed.tests.get(name) for name in passing) if fixed.tests else again.passed):
            raise Unfit(FLAKY)
        task = _task(commit, command)
        task["verify"]["timeout"] = PATIENCE * MOST_SECONDS
        if passing:
            task["verify"]["passing"] = passing
        request = redact(commit.request(), self._source.root, self._authors)
        return {"question_id": commit.id[:10], "input": request, **task}

    def _with_fix(self, commit: Commit, command: str) -> Verification:
        fixed = self._run(commit, command, is_fixed=True)
        if fixed.timed_out:
            raise Unfit(TOO_SLOW)
        if not (any(fixed.tests.values()) if fixed.tests else fixed.passed):
            raise Unfit(FAILS, fixed.feedback)
        return fixed

    def _run(self, commit: Commit, command: str, *, is_fixed: bool) -> Verification:
        source = self._source
        task = CodingTask(_task(commit, command), self._domain, source.root)
        with Workspace.of(source, source.snapshot.baseline, self._domain) as workspace:
            workspace.revision = commit.parent
            workspace.keep_start()
            for name in commit.changed if is_fixed else []:
                path = clear_path(workspace.folder, name)
                if (data := commit.repo.read(commit.id, name)) is not None:
                    path.write_bytes(data)
                    path.chmod(0o755)
            try:
                return task.verified(workspace, self._processes)
            except Unscored as error:
                raise Unfit(NO_START, str(error)) from None


@contextlib.contextmanager
def checker(writer: TaskWriter, command: str | None, *, is_confined: bool) -> Iterator[CommitChecker]:
    """On the way out, any tests that are still running are ended."""
    repo = writer.store.repo
    processes = ProcessManager(Secrets())
    with tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True) as made:
        scratch = Path(made).resolve()
        (checkout := scratch / "checkout").mkdir()
        snapshot = writer.snapshot
        unseen = [*map(file_of, snapshot.targets), *writer.domain.carry]
        copy = project_copy.build(checkout, scratch / "stage", repo.root, writer.files, unseen)
        sandbox = Sandbox.around(repo, scratch, enabled=is_confined)
        try:
            yield CommitChecker(
                writer, WorkspaceSource(repo.root, snapshot, scratch, None, copy, sandbox), processes, command
            )
        finally:
            processes.cancel()


def _task(commit: Commit, command: str) -> TaskData:
    verify = {"command": command, "revision": commit.id, "files": commit.tests, "timeout": MOST_SECONDS}
    return {"setup": {"revision": commit.parent}, "verify": verify}


def _require_gain(unfixed: Verification, fixed: Verification) -> None:
    mended = [name for name, passed in fixed.tests.items() if passed and not unfixed.tests.get(name)]
    if not (mended if fixed.tests else not unfixed.passed):
        raise Unfit(NEEDS_NO_FIX)
