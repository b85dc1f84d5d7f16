"""The commits that could become coding tasks: each changes a little code, and the tests of that code."""

from __future__ import annotations

import ast
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hyperagents.evaluation.verification import REPORT, is_test
from hyperagents.system.git import Repo

MOST_COMMITS = 2000  # that are looked at
MOST_LINES = 400  # of code, added or removed
LEAST_WORDS = 3  # in a message
FILES = "{files}"  # in a user's test command
_NOT_CODE = re.compile(r"\.(md|rst|txt|lock|png|svg|jpe?g)$|(^|/)(docs?|\.github|\.claude|\.hyperagents)/|-lock\.json$")
_PYTEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_NODE_FILE = re.compile(r"(\.(test|spec)|(^|/)(test|__tests__)/[^/]+)\.[cm]?[jt]sx?$")
_TRAILER = re.compile(r"^[A-Z][\w-]*-(?:[Bb]y|Id|on): .*\n?", re.MULTILINE)
_DEFINED = re.compile(r"^\s*(?:export |pub |async |default )*(?:def|class|func|function|fn|struct) (\w+)", re.MULTILINE)
_MOST_NAMES = 20


@dataclass(frozen=True)
class Commit:
    """A commit, read as a task and its solution."""

    repo: Repo
    id: str
    parent: str
    message: str

    @cached_property
    def changed(self) -> dict[str, int]:
        """By file, the lines that it adds or removes."""
        return self.repo.lines_changed(self.parent, self.id)

    @property
    def tests(self) -> list[str]:
        """The tests, and their helpers and data, that it changes."""
        return list(filter(is_test, self.changed))

    @property
    def code(self) -> list[str]:
        return [name for name in self.changed if not is_test(name) and not _NOT_CODE.search(name)]

    @property
    def is_candidate(self) -> bool:
        is_described = len(self.message.split()) >= LEAST_WORDS
        return is_described and bool(self.tests) and 0 < sum(self.changed[name] for name in self.code) <= MOST_LINES

    def text(self, name: str, *, before: bool = False) -> str:
        return (self.repo.read(self.parent if before else self.id, name) or b"").decode("utf-8", "replace")

    def request(self) -> str:
        """What an agent is asked. Hidden tests would be unfair if it had to guess the new names that they use."""
        words = {word for name in self.tests for word in re.findall(r"\w+", self.text(name))}
        names = []
        for file in self.code:
            new = set(_DEFINED.findall(self.text(file))) - set(_DEFINED.findall(self.text(file, before=True)))
            names += [f"`{name}` in {file}" for name in sorted(new & words) if not name.startswith("__")]
        request = f"Make this change to the project:\n\n{_TRAILER.sub('', self.message).strip()}"
        return f"{request}\n\nUse these new names: {', '.join(names[:_MOST_NAMES])}." if names else request


@dataclass(frozen=True)
class TestCommands:
    """The commands that run a commit's tests."""

    changed: str  # those that it adds or changes
    whole: str  # all in the same files, which also shows that nothing near was broken
    share: float = 1.0  # of the second's tests that the first runs


def candidates(repo: Repo) -> list[Commit]:
    """The newest first."""
    commits = (Commit(repo, *row) for row in repo.history(MOST_COMMITS))
    return [commit for commit in commits if commit.is_candidate]


def commands_for(commit: Commit, template: str | None, carry: Sequence[str]) -> TestCommands | None:
    """By the user's command, or else by pytest or npm. None if the commit has no test that those would run."""
    present = commit.repo.files_at(commit.id, commit.tests)
    python_files = list(filter(_PYTEST_FILE.search, present))
    node_files = list(filter(_NODE_FILE.search, present))
    if not template and python_files:
        return _pytest(commit, python_files, carry)
    if not template and not (node_files and commit.text("package.json")):
        return None
    command = (template or _npm(commit)).replace(FILES, shlex.join(python_files or node_files or present))
    return TestCommands(command, command)


def _npm(commit: Commit) -> str:
    """Node's own runner is asked for a report of each test. For any other, only the exit status is known."""
    command = f"npm test -- {FILES}"
    if not re.search(r'"test":\s*"node [^"]*--test\b(?![^"]*--test-reporter)', commit.text("package.json")):
        return command
    reporters = {"spec": "stdout", "junit": f"${REPORT}"}
    flags = " ".join(f"--test-reporter={name} --test-reporter-destination={place}" for name, place in reporters.items())
    return f'NODE_OPTIONS="{flags}" {command}'


def _pytest(commit: Commit, files: Sequence[str], carry: Sequence[str]) -> TestCommands:
    environment = next((name for name in carry if (commit.repo.root / name / "bin/python").exists()), None)
    python = f"{environment}/bin/python" if environment else "python" if shutil.which("python") else "python3"
    start = f'{shlex.quote(python)} -m pytest -q --tb=short -p no:cacheprovider --junitxml="${REPORT}"'
    changed = []
    total = 0
    for file in files:
        old = _python_tests(commit.text(file, before=True))
        new = _python_tests(commit.text(file))
        changed += [f"{file}::{name}" for name in new if new[name] != old.get(name)]
        total += len(new)
    whole = f"{start} {shlex.join(files)}"
    return (
        TestCommands(f"{start} {shlex.join(changed)}", whole, len(changed) / total)
        if changed
        else TestCommands(whole, whole)
    )


def _python_tests(source: str) -> dict[str, str]:
    """The code of each test, by its name for pytest."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    tested = [
        node for node in classes if node.name.startswith("Test") or any("Test" in ast.dump(base) for base in node.bases)
    ]
    tests = {}
    for prefix, body in (("", module.body), *((f"{node.name}::", node.body) for node in tested)):
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
                tests[prefix + node.name] = ast.dump(node)
    return tests
