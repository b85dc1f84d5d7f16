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
_SCRIPT = re.compile(r"(?:^|[;&|(]|\b(?:python[\d.]*|(?:ba|z)?sh|node|ruby)\s)\s*(?:\./)?([\w./-]+)")
_MODULE = re.compile(r"\s-m\s+(\w+)")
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
        undone = _restore_tests(workspace, verify)
        workspace.link_carried()
        for name, data in hidden.items():
            path = clear_path(workspace.folder, name)
            if data is not None:
                path.write_bytes(data)
                path.chmod(0o755)
        prefix = workspace.confined(workspace.working_variables | {REPORT: str(report)}, home=home)
        done = processes.run([*prefix, "bash", "-c", verify.command], workspace.folder, verify.timeout)
    if workspace.is_baseline and _did_not_start(verify, done):
        hint = 'It has no network. If it needs an ignored folder, such as .venv, add that to "carry"'
        raise Unscored("contract", f'a task\'s "verify" could not start in its sandbox. {hint}{done.tail()}')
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


def _did_not_start(verify: Verify, done: Exit) -> bool:
    """Whether the command itself is missing. That would be scored as everyone's failure."""
    modules = _MODULE.findall(verify.command)
    lacks_runner = any(done.output.strip().endswith(f"No module named {module}") for module in modules)
    lacks_program = done.code == 127 and re.search(r": (command )?not found|/bin/\S+: No such file", done.output)
    return bool(lacks_runner or lacks_program or done.output.startswith("bwrap: "))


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
    scripts = set(_SCRIPT.findall(verify.command))
    # A module that the agent adds would be run in place of an installed one of the same name.
    runners = [name for module in _MODULE.findall(verify.command) for name in (module, f"_{module}", f"{module}.py")]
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
