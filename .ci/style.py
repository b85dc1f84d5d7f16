"""Refuses two habits that ruff has no rule for: a variable called `own`, and a condition written as a product."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def faults(source: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(id="own", ctx=ast.Store()) | ast.arg(arg="own"):
                yield node.lineno, "name this variable for what it holds"
            case ast.BinOp(op=ast.Mult(), left=left, right=right) if _is_condition(left) or _is_condition(right):
                yield node.lineno, "write this condition as an `if`"
            case ast.BinOp(op=ast.Mult(), left=ast.JoinedStr()):
                yield node.lineno, "write this condition as an `if`"


def _is_condition(node: ast.expr) -> bool:
    match node:
        case (
            ast.Compare()
            | ast.UnaryOp(op=ast.Not())
            | ast.Call(func=ast.Name(id="bool" | "any" | "all" | "isinstance"))
        ):
            return True
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name.startswith(("is_", "has_"))
        case ast.BoolOp(values=values):
            return any(map(_is_condition, values))
    return False


if __name__ == "__main__":
    found = [
        f"{path}:{line}: {advice}"
        for folder in sys.argv[1:]
        for path in sorted(Path(folder).rglob("*.py"))
        for line, advice in faults(path.read_text("utf-8"))
    ]
    sys.exit("\n".join(found) or None)
