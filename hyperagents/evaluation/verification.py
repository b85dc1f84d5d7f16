"""Running a task's `verify` on what an agent left, with the tests as they were meant to be."""

from __future__ import annotations

import contextlib
import fnmatch
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hyperagents.errors import Unscored
from hyperagents.evaluation import changes
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats import junit
from hyperagents.formats.shell_line import invocations
from hyperagents.spec.coding import Verify
from hyperagents.spec.targets import covers
from hyperagents.store.snapshot import clear_path
from hyperagents.system.process import Exit, ProcessManager

REPORT = "HYPERAGENTS_JUNIT"  # the variable that says where a command should write its JUnit report
_TEST = re.compile(
    r"^spec/|(^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata)/"
    r"|(^|/)(test_[^/]*|tests?\.py|conftest\.py|[^/]*(_test|_spec|\.test|\.spec|Tests?)\.\w+)$"
)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|(site|user)customize(\.py$|/.*)|package\.json"
    r"|\.npmrc|(GNUm|M|m)akefile|(jest|vitest|vite)\.config\.\w+|\.mocharc\.\w+|\.rspec|[^/]+\.(dist|egg)-info/.*)$"
)
_RUNNERS = ("pytest", "unittest", "doctest", "tox", "nox", "mypy", "ruff")
_NAMED = 5


@dataclass(frozen=True)
class Verification:
    """What `verify` made of the work."""

    passed: bool
    feedback: str
    tests: Mapping[str, bool]  # whether each passed, if the command wrote a report
    timed_out: bool = False


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def deciding_scripts(verify: Verify) -> set[str]:
    """The scripts whose exit status may decide. One whose output is piped on is what is being tested."""
    return {call.script for call in invocations(verify.command) if call.script and not call.is_piped}


def verified(
    workspace: Workspace, verify: Verify, hidden: Mapping[str, bytes | None], processes: ProcessManager
) -> Verification:
    """Run the command in the sandbox, on a copy of the work. `hidden` has its own files, or none for one to delete.

    Whatever the agent did to the tests, or to how they are run, is undone first.
    """
    home = workspace.scratch / "verifying"
    shutil.rmtree(home, ignore_errors=True)
    report = home / "junit.xml"
    with _on_a_copy(workspace.folder):
        undone = [name for name in _restore_tests(workspace, verify) if name not in hidden]
        workspace.link_carried()
        for name, data in hidden.items():
            path = clear_path(workspace.folder, name)
            if data is not None:
                path.write_bytes(data)
                path.chmod(0o755)
        prefix = workspace.confined(workspace.working_variables | {REPORT: str(report)}, home=home)
        done = processes.run([*prefix, "bash", "-c", verify.command], workspace.folder, verify.timeout)
    if workspace.is_baseline and _did_not_start(verify, done, workspace.folder):
        hint = 'It has no network. If it needs an ignored folder, such as .venv, add that to "carry"'
        raise Unscored("contract", f'a task\'s "verify" could not start in its sandbox{done.tail()}\n{hint}.')
    tests = junit.results(report)
    if why := _why_failed(verify, done, tests):
        undoing = f"\nChanges to these were undone first: {', '.join(undone[:_NAMED])}." if undone else ""
        return Verification(False, f"{why}{undoing}\n{done.output.strip()[-2500:]}".strip(), tests, done.timed_out)
    return Verification(True, "", tests)


def _why_failed(verify: Verify, done: Exit, tests: Mapping[str, bool]) -> str | None:
    if done.timed_out:
        return f"The tests did not finish within {verify.timeout:g} s."
    if not verify.passing:
        return f"The tests exited with status {done.code}." if done.code else None
    failing = [name for name in verify.passing if not tests.get(name)]
    return f"{len(failing)} of the tests did not pass: {', '.join(failing[:_NAMED])}." if failing else None


def _did_not_start(verify: Verify, done: Exit, folder: Path) -> bool:
    """Whether the command's own program is missing, and not one that the agent might have written."""
    output = done.output.strip()
    for call in invocations(verify.command):
        if call.module and output.endswith(f"No module named {call.module}") and call.module in _RUNNERS:
            return True
        is_installed = "/" not in call.program or "bin/" in call.program
        if is_installed and re.search(
            rf"^bash: (line \d+: )?{re.escape(call.program)}: (command not|No such)", output, re.M
        ):
            return True
        if call.program in ("npm", "yarn", "pnpm") and done.code == 127 and not (folder / "node_modules").exists():
            return True
    return output.startswith("bwrap: ")


@contextlib.contextmanager
def _on_a_copy(folder: Path) -> Iterator[None]:
    """Put a copy in the folder's place for a while, so that paths still hold, and judges later see the real work."""
    work = folder.rename(folder.with_name("work"))
    try:
        changes.copy_files(work, folder)
        yield
    finally:
        folder.rename(folder.with_name(f"verified-{folder.stat().st_ino}"))
        work.rename(folder)


def _restore_tests(workspace: Workspace, verify: Verify) -> list[str]:
    """Put back the tests, their runner's settings and the command's scripts. Returns those that had been changed."""
    start = workspace.start
    folder = workspace.folder
    scripts = deciding_scripts(verify)
    # A module that the agent adds would be run in place of the test runner of the same name.
    runners = [name for module in _RUNNERS for name in (module, f"_{module}", f"{module}.py")]
    shadows = [f"{top}{name}" for top in ("", "src/") for name in runners if not (start / top / name).exists()]
    undone = []
    for name in sorted({*changes.stamps(start), *changes.stamps(folder)}):
        is_shadow = any(covers(shadow, name) for shadow in shadows)
        is_protected = is_test(name) or _RUNNER_SETTINGS.search(name) or name in scripts or is_shadow
        if not is_protected or any(fnmatch.fnmatch(name, glob) for glob in verify.editable):
            continue
        if not changes.are_same(start / name, folder / name):
            path = clear_path(folder, name)
            if (start / name).is_symlink() or (start / name).is_file():
                shutil.copy2(start / name, path, follow_symlinks=False)
            undone.append(name)
    return undone
