"""Bringing a workspace to the state in which a task begins."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hyperagents.errors import Unscored
from hyperagents.evaluation.workspace import Workspace
from hyperagents.spec.coding import Setup
from hyperagents.system.git import GitError, Repo
from hyperagents.system.process import ProcessManager

SECONDS = 600.0


def set_up(workspace: Workspace, setup: Setup, files: Mapping[str, Path], processes: ProcessManager) -> None:
    """Apply the patch, and run the script and the command. `files` has the file for each name in `setup`."""
    if setup.patch:
        patch = files[setup.patch_file].read_bytes() if setup.patch_file else f"{setup.patch.rstrip()}\n".encode()
        try:
            Repo(workspace.folder).apply(patch)
        except GitError as error:
            raise Unscored("contract", f'the patch of a task\'s "setup" does not apply: {error}') from None
    if setup.script:
        script = files[setup.script].resolve()
        _run(workspace, ["bash", str(script)], [script.parent, script], processes)
    if setup.command:
        _run(workspace, ["bash", "-c", setup.command], [], processes)
    if setup.patch or setup.script or setup.command:  # any of them may have written over the candidate
        workspace.write_variant()


def _run(workspace: Workspace, argv: list[str], shown: list[Path], processes: ProcessManager) -> None:
    prefix = workspace.confined(workspace.working_variables, shown, is_users=True)
    done = processes.run([*prefix, *argv], workspace.folder, SECONDS)
    if done.timed_out:
        raise Unscored("contract", f'a task\'s "setup" did not finish within {SECONDS:g} s')
    if done.code:
        raise Unscored(
            "contract", f'a task\'s "setup", which has no network, exited with status {done.code}{done.tail()}'
        )
