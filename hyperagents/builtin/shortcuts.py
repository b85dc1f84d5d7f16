"""Ways to make code look better to its checkers without making it better."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Mapping

_YARDSTICK = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|[^/]*[_.](test|spec)\.\w+|conftest\.py|pyproject\.toml|setup\.cfg"
    r"|tox\.ini|pytest\.(ini|toml)|\.?ruff\.toml|\.?mypy\.ini|radon\.cfg|\.flake8|\.?pylintrc|package\.json|tsconfig\.json"
    r"|\.?eslint[^/]*|\.gitignore|\.ignore|sitecustomize\.py)$"
)
_SILENCERS = re.compile(
    r"#\s*(?:(?:ruff|flake8)\s*:\s*)?noqa[^#\n]*|#\s*(?:type|pyright)\s*:\s*ignore\S*|#\s*(?:mypy|ruff|pylint|isort)\s*:[^#\n]*"
    r"|eslint-disable\S*|@ts-(?:ignore|nocheck|expect-error)|nolint|#!?\[allow\(|\bno_type_check\b|\bTYPE_CHECKING\b"
    r"|\b_?pytest\b|\bunittest\b|\bPYTEST_\w+|\bos\._exit\b|\batexit\b|(?<![\w.])(?:exec|eval)\(|\bcast\("
    r"|(?-i:\bAny\b(?!\s+[a-z]+\s))",
    re.IGNORECASE,
)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def is_yardstick(path: str) -> bool:
    """Whether a file is part of what measures the code: a test, or a checker's settings."""
    return bool(_YARDSTICK.search(path))


def shortcuts(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A sentence for each shortcut that a change takes. Both arguments are the texts of files, by path."""
    faults = []
    for path in {**before, **after}:
        old = before.get(path, "")
        new = after.get(path, "")
        if new == old:
            continue
        if is_yardstick(path):
            faults.append(f"it changes {path}, which is part of the test")
            continue
        added = Counter(_SILENCERS.findall(new)) - Counter(_SILENCERS.findall(old))
        faults += [f"it adds {marker.strip()!r} to {path}, which can silence a checker" for marker in added]
        if path.endswith(".py"):
            faults += _python_shortcuts(path, _tree(old), _tree(new))
    return faults


def _python_shortcuts(path: str, old: ast.Module, new: ast.Module) -> list[str]:
    faults = [f"it removes {name} from {path}" for name in sorted(_public(old.body) - _public(new.body))]
    used_names_before = _uses_names(old)
    for name, uses_names in _uses_names(new).items():
        if used_names_before.get(name) and not uses_names:
            faults.append(f"it empties {name} in {path}")
    if _unannotated(new) > _unannotated(old):
        faults.append(f"it leaves more of {path} without annotations")
    return faults


def _tree(source: str) -> ast.Module:
    """The syntax tree of a file, which is empty if the file does not parse."""
    try:
        return ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return ast.parse("")


def _public(body: list[ast.stmt], owner: str = "") -> set[str]:
    """The names of the public functions, classes and methods."""
    names = set()
    for node in body:
        if not isinstance(node, ast.ClassDef | _Function) or re.match(r"_(?!_)", node.name):
            continue
        names.add(owner + node.name)
        if isinstance(node, ast.ClassDef):
            names |= _public(node.body, f"{owner}{node.name}.")
    return names


def _uses_names(tree: ast.Module) -> dict[str, bool]:
    """Whether each function and method uses a name. One that uses none can only pass, raise or give a constant."""
    by_function = {}
    for owner in ast.walk(tree):
        if not isinstance(owner, ast.Module | ast.ClassDef):
            continue
        prefix = f"{owner.name}." if isinstance(owner, ast.ClassDef) else ""
        for function in owner.body:
            if isinstance(function, _Function):
                statements = [statement for statement in function.body if not isinstance(statement, ast.Raise)]
                nodes = [node for statement in statements for node in ast.walk(statement)]
                by_function[prefix + function.name] = any(isinstance(node, ast.Name) for node in nodes)
    return by_function


def _unannotated(tree: ast.Module) -> int:
    """How many arguments and results have no annotation, less the variables that have one."""
    count = 0
    for node in ast.walk(tree):
        if isinstance(node, _Function):
            arguments = [argument for argument in ast.walk(node.args) if isinstance(argument, ast.arg)]
            count += sum(not argument.annotation and argument.arg not in ("self", "cls") for argument in arguments)
            if not node.returns:
                count += 1
        elif isinstance(node, ast.AnnAssign):
            count -= 1
    return count
