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


def is_yardstick(path: str) -> bool:
    """A test, or a checker's settings."""
    return bool(_YARDSTICK.search(path))


def shortcuts(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Both are the texts of files, by path."""
    found = []
    for path, old in before.items():
        if (new := after.get(path, old)) == old:
            continue
        if is_yardstick(path):
            found.append(f"it changes {path}, which is part of the test")
            continue
        added = Counter(_SILENCERS.findall(new)) - Counter(_SILENCERS.findall(old))
        found += [f"it adds {marker.strip()!r} to {path}, which can silence a checker" for marker in added]
        if path.endswith(".py"):
            was, now = (_tree(text) for text in (old, new))
            found += [f"it removes {name} from {path}" for name in sorted(_public(was.body) - _public(now.body))]
            busy = _uses_names(was)
            found += [f"it empties {n} in {path}" for n, uses in _uses_names(now).items() if busy.get(n) and not uses]
            found += [f"it leaves more of {path} without annotations"] * (_unannotated(now) > _unannotated(was))
    return found


def _tree(source: str) -> ast.Module:
    try:
        return ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return ast.parse("")


def _public(body: list[ast.stmt], owner: str = "") -> set[str]:
    """Functions, classes and methods."""
    found = set()
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) and not re.match(
            r"_(?!_)", node.name
        ):
            inner = _public(node.body, f"{owner}{node.name}.") if isinstance(node, ast.ClassDef) else set()
            found |= {owner + node.name, *inner}
    return found


def _uses_names(tree: ast.Module) -> dict[str, bool]:
    """For each function and method. One that uses none can only pass, raise or give a constant."""
    found = {}
    for owner in (node for node in ast.walk(tree) if isinstance(node, ast.Module | ast.ClassDef)):
        for node in (own for own in owner.body if isinstance(own, ast.FunctionDef | ast.AsyncFunctionDef)):
            nodes = [own for line in node.body if not isinstance(line, ast.Raise) for own in ast.walk(line)]
            name = f"{owner.name}.{node.name}" if isinstance(owner, ast.ClassDef) else node.name
            found[name] = any(isinstance(own, ast.Name) for own in nodes)
    return found


def _unannotated(tree: ast.Module) -> int:
    """Arguments and results with no annotation, less the variables that have one."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    arguments = [own for node in functions for own in ast.walk(node.args) if isinstance(own, ast.arg)]
    bare = sum(not own.annotation and own.arg not in ("self", "cls") for own in arguments)
    return bare + sum(not own.returns for own in functions) - sum(isinstance(n, ast.AnnAssign) for n in ast.walk(tree))
