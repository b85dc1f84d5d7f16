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
    r"|\b_?pytest\b|\bunittest\b|\bPYTEST_\w+|\bos\._exit\b|\batexit\b|\b(?:exec|eval)\(|\bcast\(|\bAny\b(?!\s+[a-z]+\s)",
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
            was, now = _public(old), _public(new)
            found += [f"it removes {name} from {path}" for name in was if name not in now]
            found += [
                f"it removes annotations from {name} in {path}" for name in now if now[name] > was.get(name, now[name])
            ]
    return found


def _public(source: str) -> dict[str, int]:
    """Each public function, class and method, with how many annotations it lacks."""
    try:
        pending = [("", node) for node in ast.parse(source.removeprefix("\ufeff")).body]
    except (SyntaxError, ValueError):
        return {}
    found = {}
    for owner, node in pending:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            found[owner + node.name] = 0
            pending += [(f"{owner}{node.name}.", inner) for inner in node.body]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not re.match(r"_(?!_)", node.name):
            arguments = [own for own in ast.walk(node.args) if isinstance(own, ast.arg)]
            found[owner + node.name] = sum(not own.annotation for own in arguments) + (not node.returns)
    return found
