"""The `code` scorer: the Python in a reply is run against the task's tests, in the sandbox."""

from __future__ import annotations

import ast
import re
import secrets
import sys
import textwrap
from typing import Any

from hyperagents.builtin.scoring import Scored
from hyperagents.evaluation.domain import TrialContext
from hyperagents.formats.files import dump_json
from hyperagents.spec.config import listed

TEST_KEYS = ("test", "tests", "test_list", "test_imports", "test_setup_code", "entry_point")
_SECONDS = 10.0
_FENCED = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
# The last line shows that the tests ran to their end.
_RUNNER = """
import json, linecache, resource, sys, traceback, types, unittest
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
def run(files, passed):
    module = sys.modules["reply"] = types.ModuleType("reply")
    unittest.main = lambda *arguments, **options: None
    for name, text in files:
        if name == "tests.py":
            theirs = set(map(id, vars(module).values()))
            module.__name__ = "__main__"
        linecache.cache[name] = (len(text), None, text.splitlines(True), name)
        try:
            exec(compile(text, name, "exec"), vars(module))
        except Exception:
            sys.exit(traceback.format_exc(-1))
    cases = [each for each in vars(module).values() if isinstance(each, type) and issubclass(each, unittest.TestCase)]
    suite = unittest.TestSuite(unittest.TestLoader().loadTestsFromTestCase(c) for c in cases if id(c) not in theirs)
    if unittest.TextTestRunner().run(suite).wasSuccessful():
        print(passed, file=sys.__stdout__)
run(*json.load(sys.stdin))
"""


def tests_of(task: dict[str, Any]) -> str:
    """The task's tests as a program: HumanEval's `test` and `entry_point`, or MBPP's `test_list`."""
    tests = [line for key in ("test", "tests", "test_list") for line in listed(task.get(key))]
    if not tests:
        return ""
    program = "\n".join([*listed(task.get("test_imports")), *listed(task.get("test_setup_code")), *tests])
    names = re.findall(r"^def (test\w*)\(\)", program, re.MULTILINE)
    calls = [f"{name}()" for name in names]
    if task.get("entry_point") and re.search(r"^def check\(", program, re.MULTILINE):
        calls.append(f"check({task['entry_point']})")
    return "\n".join([program, *calls])


def problem(task: dict[str, Any]) -> str | None:
    """Why the task's tests could never pass, or never fail."""
    try:
        tree = ast.parse(tests_of(task))
    except (SyntaxError, TypeError) as error:
        return f"its tests are not Python: {error}"
    running = [node for node in tree.body if not isinstance(node, ast.FunctionDef | ast.Assign)]
    if not any(isinstance(inner, ast.Assert | ast.Call) for node in running for inner in ast.walk(node)):
        return 'it has no "test" that runs anything. A function `check` needs an "entry_point"'
    return None


def score(context: TrialContext, task: dict[str, Any], reply: str) -> Scored:
    workspace = context.workspace
    passed = secrets.token_hex()
    job = workspace.scratch / "program.json"
    job.write_bytes(dump_json([[*_files(task, reply), ("tests.py", tests_of(task))], passed]))
    argv = [*workspace.confined({}), sys.executable, "-I", "-c", _RUNNER]
    done = context.processes.run(argv, workspace.folder, _SECONDS, stdin=job)
    if passed in done.output:
        return 1.0, ""
    if done.timed_out:
        return 0.0, f"The code did not finish its tests within {_SECONDS:g} s"
    return 0.0, f"The code fails its tests{done.tail()}"


def _files(task: dict[str, Any], reply: str) -> list[tuple[str, str]]:
    """What is run before the tests: any code that the task began, and then the reply's blocks that define things."""
    blocks = [text for language, text in _FENCED.findall(reply) if language.lower() in ("", "py", "python", "python3")]
    defining = [textwrap.dedent(block) for block in blocks or [reply] if _defines(textwrap.dedent(block))]
    begun = str(task["input"])
    name = re.escape(str(task.get("entry_point", "")))
    if not _defines(begun):
        return [("reply.py", block) for block in defining]
    if any(re.search(rf"^(async )?(def|class) {name}", block, re.MULTILINE) for block in defining):
        return [("task.py", begun), *(("reply.py", block) for block in defining)]
    body = textwrap.indent(textwrap.dedent((blocks or [reply])[-1]), "    ")  # of the function that the task began
    return [("reply.py", f"{begun}\n{body}")]


def _defines(code: str) -> bool:
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError):
        return bool(re.match(r"\s*(def|class|import|from \w+ import) ", code))  # running it will say what is wrong
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    return any(isinstance(statement, kinds) for statement in statements)
