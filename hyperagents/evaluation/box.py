"""Where code that is not trusted runs: in the sandbox, on a checkout with no answers, with only the gateway to call."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.evaluation.hiding import TaskFilter
from hyperagents.evaluation.workspace import Workspace
from hyperagents.models.bridge import bridged
from hyperagents.models.gateway import Gateway
from hyperagents.spec.config import Isolation
from hyperagents.system.functions import STANDALONE
from hyperagents.system.process import Exit, ProcessManager
from hyperagents.system.quota import Quota

Variables = Mapping[str, str | None]


@dataclass(frozen=True)
class Driver:
    """A trusted program that runs outside the sandbox, and starts the confined one itself.

    It finds how to do so in the variable `HYPERAGENTS_ISOLATED`.
    """

    argv: Sequence[str]
    cwd: Path
    variables: Variables


@dataclass(frozen=True)
class Box:
    """Once anything has run in it, nothing in its workspace can be trusted: a file may be a link, or a pipe."""

    workspace: Workspace
    processes: ProcessManager
    limits: Isolation
    tasks: TaskFilter = field(default_factory=TaskFilter)

    @property
    def exchange(self) -> Path:
        """A folder for the files that go in and come out."""
        folder = self.workspace.scratch / "home" / "exchange"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def run(
        self,
        argv: Sequence[str],
        seconds: float,
        variables: Variables,
        gateway: Gateway | None = None,
        driver: Driver | None = None,
    ) -> Exit:
        """The gateway must be serving. Raises `Unscored` if the program passes a limit other than its time."""
        workspace = self.workspace
        ways_out = gateway.variables if gateway else {}
        with contextlib.ExitStack() as stack:
            descriptors = []
            if gateway and workspace.sandbox.enabled:
                descriptors.append(stack.enter_context(bridged(gateway)))
                opener = [sys.executable, "-I", "-S", str(STANDALONE / "open_gateway.py")]
                argv = [*opener, str(descriptors[0]), str(gateway.server_address[1]), *argv]
            argv = [*self._prefix({**workspace.variables, **ways_out, **variables}), *argv]
            cwd = workspace.folder
            outside: Variables = {}
            if driver:
                start = {"argv": argv, "cwd": str(cwd), "fds": descriptors, "log": str(self.exchange / "errors.log")}
                outside = {**ways_out, **driver.variables, "HYPERAGENTS_ISOLATED": json.dumps(start)}
                argv = driver.argv
                cwd = driver.cwd
            quota = Quota(workspace.scratch, self.limits.memory_mb, self.limits.output_mb)
            excused = gateway.is_waiting if gateway else lambda: False
            done = self.processes.run(argv, cwd, seconds, outside, excused, watch=quota.check, pass_fds=descriptors)
        quota.check_files()
        return done

    def _prefix(self, variables: Variables) -> list[str]:
        workspace = self.workspace
        inherited = {name: os.environ.get(name) for name in self.limits.env}
        environment = {name: value for name, value in {**inherited, **variables}.items() if value is not None}
        shown = [STANDALONE, workspace.scratch / "target.txt", *workspace.environments]
        return workspace.confined(environment, shown, is_measured=True)
