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
_FENCED = re.compile(
    r"^[ \t]*```[ \t]*(?:python3?|py)?[ \t]*\r?\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL | re.I
)
# The tests are read before the reply's code runs, and the last line shows that they ran to their end.
_RUNNER = """
import json, linecache, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
def run(code, tests, passed):
    names = {"__name__": "reply"}
    for name, text in (("reply.py", code), ("tests.py", tests)):
        linecache.cache[name] = (len(text), None, text.splitlines(True), name)
        try:
            exec(compile(text, name, "exec"), names)
        except Exception:
            import traceback
            sys.exit(traceback.format_exc(-1))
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
    if all(isinstance(node, ast.FunctionDef | ast.Import | ast.ImportFrom | ast.Assign) for node in tree.body):
        return 'it has no "test" that runs anything. A function `check` needs an "entry_point"'
    return None


def score(context: TrialContext, task: dict[str, Any], reply: str) -> Scored:
    workspace = context.workspace
    passed = secrets.token_hex()
    job = workspace.scratch / "program.json"
    job.write_bytes(dump_json([_program(task, reply), tests_of(task), passed]))
    argv = [*workspace.confined({}), sys.executable, "-I", "-c", _RUNNER]
    done = context.processes.run(argv, workspace.folder, _SECONDS, stdin=job)
    if passed in done.output:
        return 1.0, ""
    if done.timed_out:
        return 0.0, f"The code did not finish its tests within {_SECONDS:g} s"
    return 0.0, f"The code fails its tests{done.tail()}"


def _program(task: dict[str, Any], reply: str) -> str:
    """The reply's last block that defines the function, after the code that the task began, if it did."""
    blocks = _FENCED.findall(reply) or [reply]
    defining = [block for block in blocks if re.search(rf"\bdef {re.escape(str(task.get('entry_point', '')))}", block)]
    code: str = (defining or blocks)[-1]
    begun = str(task["input"])
    try:
        ast.parse(begun)
    except (SyntaxError, ValueError):
        return code
    if not defining and not code.startswith((" ", "\t")):  # a body that lost its indent
        code = textwrap.indent(code, "    ")
    return f"{begun}\n{code}" if "def " in begun else code
