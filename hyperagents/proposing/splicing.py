"""Putting the Python that a model wrote into the file where it belongs, by the names that it defines."""

from __future__ import annotations

import ast
import re
import symtable
import textwrap
from collections.abc import Iterator, Sequence

from hyperagents.errors import Refused
from hyperagents.proposing.syntax import parse_error
from hyperagents.spec.variant import Variant, lines_of

_FUNCTION = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORT = (ast.Import, ast.ImportFrom)


def spliced(variant: Variant, paths: Sequence[str], code: str) -> Variant:
    """The variant with each function, class and constant of `code` in place of the one of its name in these files.

    New names and imports go to the file of the first that is changed. Other statements, such as a model's own tests,
    are left out. Raises `Refused` if it changes nothing that is there.
    """
    code = textwrap.dedent(code)
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError) as error:
        raise Refused(f"its code does not parse: {error}") from None
    texts = {path: _as_parsed(variant.texts[path]) for path in paths}
    changed: dict[str, str] = {}  # by file, the first name that was replaced in it
    new = []
    for statement in statements:
        name = _name_of(statement)
        home = next(((path, old) for path in texts for old in _definitions(texts[path]) if _name_of(old) == name), None)
        if name and home:
            path, old = home
            if ast.dump(old) != ast.dump(statement):
                texts[path] = _replaced(texts[path], old, _source(code, statement))
                changed.setdefault(path, name)
        elif name or isinstance(statement, _IMPORT):
            new.append(statement)
    if not changed:
        raise Refused("its code changes none of the program's functions")
    for path, name in changed.items():
        if problem := parse_error(path, texts[path]):
            raise Refused(problem)
        for statement in reversed(new):
            texts[path] = _with_needed(texts[path], statement, _source(code, statement), name)
    return variant.with_texts({path: _saved_like(variant.texts[path], texts[path]) for path in changed})


def falling_back(before: Variant, after: Variant) -> Variant:
    """`after`, but a changed function that ends by giving up, as `return 0` does, goes on to its old body instead."""
    texts = {}
    for path in before.differs_in(after):
        was, text = (_as_parsed(side.texts[path]) for side in (before, after))
        for old in _definitions(was):
            new = next((each for each in _definitions(text) if _name_of(each) == _name_of(old)), None)
            if isinstance(old, _FUNCTION) and isinstance(new, _FUNCTION) and ast.dump(old) != ast.dump(new):
                body = old.body[1:] if ast.get_docstring(old) else old.body
                if body and body[0].lineno > old.lineno and _gives_up(new):
                    source = textwrap.dedent("".join(lines_of(was)[body[0].lineno - 1 : old.end_lineno]))
                    if not source[0].isspace():  # a line at the margin, as in a long string, keeps it from being moved
                        text = _replaced(text, new.body[-1], source.rstrip("\n") + "\n")
        texts[path] = _saved_like(after.texts[path], text)
    return after.with_texts(texts)


def _gives_up(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    last = function.body[-1]
    return (
        last.lineno > function.body[0].lineno and isinstance(last, ast.Return) and isinstance(last.value, ast.Constant)
    )


def _name_of(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _definitions(text: str) -> Iterator[ast.stmt]:
    """A file's named statements, and then its classes' methods."""
    body = ast.parse(text).body
    yield from filter(_name_of, body)
    for statement in body:
        if isinstance(statement, ast.ClassDef):
            yield from (member for member in statement.body if isinstance(member, _FUNCTION))


def _span(statement: ast.stmt) -> slice:
    """Its lines, with its decorators."""
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return slice(first - 1, statement.end_lineno)


def _source(code: str, statement: ast.stmt) -> str:
    return "".join(lines_of(code)[_span(statement)]).rstrip("\n") + "\n"


def _replaced(text: str, old: ast.stmt, source: str) -> str:
    lines = lines_of(text)
    indent = lines[old.lineno - 1][: old.col_offset]
    lines[_span(old)] = [textwrap.indent(source, indent)]
    return "".join(lines)


def _with_needed(text: str, statement: ast.stmt, source: str, user: str) -> str:
    """The text with an import or a new definition, if it uses that and lacks it. A definition goes above `user`."""
    body = ast.parse(text).body
    lines = lines_of(text)
    if not isinstance(statement, _IMPORT):
        if _name_of(statement) not in _globals_in(symtable.symtable(text, "code", "exec")):
            return text
        holder = next(
            top for top in body if any(_name_of(node) == user for node in ast.walk(top) if isinstance(node, ast.stmt))
        )
        lines.insert(_span(holder).start, f"{source}\n\n")
        return "".join(lines)
    imports = [top for top in body if isinstance(top, _IMPORT)]
    known = {*map(_name_of, body), *(name for top in imports for name in _bound_by(top))}
    if not any(re.search(rf"\b{re.escape(name)}\b", text) for name in _bound_by(statement) - known):
        return text
    if imports:
        lines.insert(_span(imports[-1]).stop, source)
    elif isinstance(body[0], ast.Expr):  # a docstring
        lines.insert(_span(body[0]).stop, f"\n{source}")
    else:
        lines.insert(_span(body[0]).start, f"{source}\n\n")
    return "".join(lines)


def _globals_in(scope: symtable.SymbolTable) -> set[str]:
    """The global names that are read in it, at any depth."""
    names = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return names.union(*map(_globals_in, scope.get_children()))


def _bound_by(statement: ast.Import | ast.ImportFrom) -> set[str]:
    return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}


def _as_parsed(text: str) -> str:
    return text.replace("\r\n", "\n").removeprefix("\ufeff")


def _saved_like(original: str, text: str) -> str:
    """The text with the original's line ends and byte order mark."""
    if "\r\n" in original:
        text = text.replace("\n", "\r\n")
    return f"\ufeff{text}" if original.startswith("\ufeff") else text
