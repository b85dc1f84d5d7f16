"""The `code-quality` domain: tests, lint, types and complexity, each measured against the baseline's."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import ClassVar
from xml.etree import ElementTree

from hyperagents.builtin.shortcuts import is_yardstick, shortcuts
from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import BuiltInKind, TaskFiles
from hyperagents.evaluation.workspace import Workspace
from hyperagents.spec.config import CodeCheck, DomainConfig
from hyperagents.spec.scores import Outcome
from hyperagents.spec.targets import is_prose
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot, clear_path
from hyperagents.system.process import Exit, ProcessManager

FILES = "{files}"
REPORT = "{report}"
WEIGHTS: dict[CodeCheck, float] = {"tests": 0.5, "lint": 0.2, "types": 0.2, "complexity": 0.1}
COMMANDS: dict[CodeCheck, list[str]] = {
    "tests": ["pytest", "-q", "--tb=short", "--continue-on-collection-errors", f"--junitxml={REPORT}"],
    "lint": ["ruff", "check", "--no-cache", "--no-fix", "--output-format=concise", FILES],
    "types": ["mypy", "--cache-dir=/dev/null", "--check-untyped-defs", "--no-pretty", FILES],
    "complexity": ["radon", "cc", "--json", FILES],
}
_FINDING = re.compile(r"^\S[^\n:]*(?::\d+|\(\d+,\d+\))(?::\d+)?:(?! *note:) .*", re.MULTILINE)
_SHOWN = 15


@dataclass
class Measured:
    """What the checks found in one version of the code."""

    tests: dict[str, bool] = field(default_factory=dict)  # whether each passed. A skipped one did not.
    counts: dict[CodeCheck, float] = field(default_factory=dict)  # fewer is better
    said: list[str] = field(default_factory=list)  # failures and findings, for the proposer


class CodeDomain(Domain[tuple[Measured, Measured]]):
    """Runs the checks on the variant, and scores it against the baseline, which is measured once."""

    batch_size = 1
    new_mix_runs = 0.0

    def __init__(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> None:
        self._name = name
        self._config = config
        self._root = root
        self._view = view
        self._weights = {check: weight for check, weight in (WEIGHTS | config.weights).items() if weight}
        self._lock = threading.Lock()
        self._baseline: Measured | None = None

    def needs_sandbox(self) -> bool:
        return True

    def validate(self, tasks: Sequence[Task]) -> None:
        if not self._weights:
            raise InputError(f'the domain {self._name} needs one of its "weights" above 0')
        for check in self._weights:
            if not self._files(check, self._view.baseline):
                raise InputError(f"the domain {self._name} has no code among its targets for the {check} command")
            self._command(check, self._view.baseline, Path())

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> tuple[Measured, Measured]:
        context.reported_usd = 0.0
        with self._lock:
            if not self._baseline:
                with context.workspace.with_variant(self._view.baseline) as workspace:
                    self._baseline = self._measure(workspace, context.processes, is_baseline=True)
        return self._baseline, self._measure(context.workspace, context.processes, is_baseline=False)

    def score(
        self, context: TrialContext, tasks: Sequence[Task], outputs: tuple[Measured, Measured]
    ) -> dict[str, Outcome]:
        (task,) = tasks
        before, after = outputs
        old_texts = Variant(self._view.files(self._view.baseline)).texts
        new_texts = Variant(self._view.files(context.workspace.variant)).texts
        faults = shortcuts(old_texts, new_texts)
        faults += [f"{name} no longer passes" for name, ok in before.tests.items() if ok and not after.tests.get(name)]
        parts = self._parts(before, after)
        baseline_parts = self._parts(before, before)
        if faults:
            parts = {check: min(part, baseline_parts[check]) for check, part in parts.items()}
        measures: dict[str, float] = {str(check): count for check, count in after.counts.items()}
        if "tests" in parts:
            measures["pass rate"] = self._parts(before, after)["tests"]
        output = ", ".join(f"{name}: {value:g}" for name, value in measures.items())
        feedback = "\n".join([*(f"No gain counts, because {fault}." for fault in faults[:_SHOWN]), *after.said])
        score = fmean(parts.values(), [self._weights[check] for check in parts])
        return {task.key: Outcome(score=score, output=output, feedback=feedback, measures=measures)}

    def _parts(self, before: Measured, after: Measured) -> dict[CodeCheck, float]:
        """The score of each check, from 0 to 1.

        A count scores 1 at none, and a half at the baseline's. Only the baseline's tests count.
        """
        parts = {check: 1 / (1 + count / max(1.0, before.counts[check])) for check, count in after.counts.items()}
        if before.tests:
            parts["tests"] = fmean(after.tests.get(name, False) for name in before.tests)
        return parts

    def _measure(self, workspace: Workspace, processes: ProcessManager, *, is_baseline: bool) -> Measured:
        """Run every check in the workspace, with the baseline's tests and settings.

        The tests go last: they run the variant's code, which could change what the others read.
        """
        for name, data in self._view.files(self._view.baseline).items():
            if is_yardstick(name):
                clear_path(workspace.folder, name).write_bytes(data)
        measured = Measured()
        report = workspace.scratch / "home" / "report.xml"
        for check in sorted(self._weights, key=lambda check: check == "tests"):
            argv = self._command(check, workspace.variant, report)
            printed = workspace.scratch / "printed"
            environment = Path(argv[0]).parent.parent
            shown = [environment] if (environment / "pyvenv.cfg").exists() else []
            confined = workspace.confined({"PYTHONPATH": workspace.variables["PYTHONPATH"] or ""}, shown)
            done = processes.run([*confined, *argv], workspace.folder, self._config.eval_timeout, stdout=printed)
            if done.timed_out:
                raise Unscored("timeout", f"the {check} command did not finish within {self._config.eval_timeout:g} s")
            text = printed.read_bytes().decode("utf-8", "replace")
            try:
                _read(check, Exit(done.code, text, False), report, measured)
                unloaded = any("error: collection failure" in line for line in measured.said)
                if is_baseline and check == "tests" and (unloaded or not any(measured.tests.values())):
                    raise ValueError(
                        'cannot load the tests, or none passes. If they need an ignored file, add it to "carry"'
                    )
            except ValueError as error:
                if is_baseline or check != "tests":
                    said = Exit(done.code, text + done.output, False).tail()
                    raise Unscored(
                        "contract" if is_baseline else "crash", f"the {check} command {error}{said}"
                    ) from None
        return measured

    def _files(self, check: CodeCheck, variant: Variant) -> list[str]:
        """The targets that a check is run on. Our default commands take only Python."""
        names = [name for name in self._view.files(variant) if not is_yardstick(name) and not is_prose(name)]
        return [f"./{name}" for name in names if check in self._config.commands or name.endswith(".py")]

    def _command(self, check: CodeCheck, variant: Variant, report: Path) -> list[str]:
        """A check's command line, with its program found and its placeholders filled in."""
        program, *arguments = self._config.commands.get(check) or COMMANDS[check]
        program_path = self._find_program(program)
        if not program_path:
            raise InputError(
                f'the domain {self._name} needs {program}. Install it, give another in "commands", or set '
                f'"weights": {{"{check}": 0}}'
            )
        argv = [program_path]
        for word in arguments:
            if word == FILES:
                argv += self._files(check, variant)
            else:
                argv.append(word.replace(REPORT, str(report)))
        return argv

    def _find_program(self, program: str) -> str | None:
        """Look in the project and its virtual environments, then on the PATH, then beside our own Python."""
        if "/" in program and (self._root / program).is_file():
            return program
        project_folders = [str(self._root / name / "bin") for name in (*self._config.carry, ".venv")]
        path = os.pathsep.join([*project_folders, *os.get_exec_path(), str(Path(sys.executable).parent)])
        return shutil.which(program, path=path)


def _read(check: CodeCheck, done: Exit, report: Path, measured: Measured) -> None:
    """Add what a check's command found to `measured`.

    Raises `ValueError` if the command did not do its work. Silence must never pass for a clean result.
    """
    if check == "tests":
        try:
            cases = [] if report.is_symlink() else list(ElementTree.parse(report).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            raise ValueError(f"wrote no JUnit report to {REPORT}") from None
        if not cases:
            raise ValueError('found no tests. To go without, set "weights": {"tests": 0}')
        for case in cases:
            name = f"{case.get('classname')}.{case.get('name')}"
            bad = [element for element in case if element.tag in ("failure", "error", "skipped")]
            measured.tests[name] = not bad and measured.tests.get(name, True)
            measured.said += [f"{name}: {element.tag}: {element.get('message', '')[:300]}" for element in bad[:1]]
    elif check == "complexity":
        if done.code:
            raise ValueError(f"exited with status {done.code}")
        measured.counts[check] = _complexity(done.output)
    else:
        findings = _FINDING.findall(done.output)
        if done.code and (not findings or "errors prevented further checking" in done.output):
            raise ValueError(f"exited with status {done.code}, and listed no whole set of findings")
        measured.counts[check] = len(findings)
        measured.said += findings[:_SHOWN]


def _complexity(text: str) -> float:
    """One number, or radon's JSON. There it is the branches in all functions, so that splitting one gains nothing."""

    def branches(block: dict[str, object]) -> float:
        inner = sum(map(branches, block.get("closures") or []))  # type: ignore[call-overload]
        direct = block["complexity"] - 1  # type: ignore[operator]
        return float(inner if block["type"] == "class" else inner + direct)

    try:
        printed = json.loads(text)
        if isinstance(printed, dict):
            return sum(branches(block) for blocks in printed.values() for block in blocks)
        return max(0.0, float(printed))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ValueError("printed neither a number nor radon's JSON") from None


class CodeKind(BuiltInKind):
    """The `code-quality` kind. Its one task stands for all the checks."""

    keys = frozenset({"commands", "weights"})
    defaults: ClassVar = {"eval_timeout": 600.0, "max_tokens": 16_000}  # a test suite takes far longer than one reply
    sample_tasks = None

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(uses_model=config.gateway, runs_code=True, is_free=True)

    def check(self, config: DomainConfig) -> None:
        if config.tasks:
            raise ValueError('code-quality takes no "tasks": your tests and checkers are its test')

    def read_tasks(self, config: DomainConfig, root: Path) -> TaskFiles:
        return {None: ("", [{"question_id": "quality", "input": "Improve this code."}])}

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> CodeDomain:
        return CodeDomain(name, config, root, view)
