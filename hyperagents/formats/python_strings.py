"""Finding the strings in Python, each under the names that lead to it."""

from __future__ import annotations

import ast
import io
import itertools
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator

from hyperagents.formats.literals import KeyedLiterals, Keys, Literal
from hyperagents.spec.variant import lines_of

DOCSTRING = "__doc__"
_Found = Iterator[tuple[Keys, ast.expr]]
_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def in_python(source: str) -> KeyedLiterals:
    lines = list(io.StringIO(source, newline=""))
    line_starts = [0, *itertools.accumulate(map(len, lines))]

    def offset(line_number: int | None, column: int | None) -> int:
        """The index in the source of a position from `ast`, whose columns count bytes."""
        row = (line_number or 1) - 1
        return line_starts[row] + len(lines[row].encode()[:column].decode())

    for keys, node in _named(ast.parse(source)):
        start = offset(node.lineno, node.col_offset)
        end = offset(node.end_lineno, node.end_col_offset)
        starts_line = not lines[node.lineno - 1][: node.col_offset].strip()
        indent = " " * node.col_offset if starts_line else None
        if literal := _python_literal(node, source[start:end], start, indent):
            yield keys, literal


def tool_docstrings(source: str) -> list[str]:
    """The keys of the docstrings of functions that a decorator makes tools, as `@tool` and `@mcp.tool()` do."""
    tree = ast.parse(source)
    docstrings = [
        _docstring(node)
        for node in ast.walk(tree)
        if isinstance(node, _Definition) and any("tool" in ast.unparse(each).lower() for each in node.decorator_list)
    ]
    return [".".join(keys) for keys, node in _named(tree) if node in docstrings]


def _named(tree: ast.Module) -> _Found:
    """Each string with its keys. One that is plainly assigned has first claim on them, and any other gets `@2`."""
    assigned = list(_assigned(tree, ()))
    yield from assigned
    claimed = {node for _, node in assigned}
    uses = Counter({keys for keys, _ in assigned})
    for keys, node in _anywhere(tree, ()):
        if keys and node not in claimed:
            uses[keys] += 1
            yield (keys if uses[keys] == 1 else (*keys[:-1], f"{keys[-1]}@{uses[keys]}")), node


def _assigned(node: ast.AST | None, keys: Keys) -> _Found:
    """Each string that is assigned to a name at or below this node, with the keys that lead to it."""
    match node:
        case ast.Module(body=body):
            for statement in body:
                yield from _assigned(statement, keys)
        case ast.ClassDef(name=name, body=body) | ast.FunctionDef(name=name, body=body):
            for statement in body:
                yield from _assigned(statement, (*keys, name))
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(target=ast.Name(id=name), value=value)
        ):
            yield from _assigned(value, (*keys, name))
        case ast.Dict():
            for key, item in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant):
                    yield from _assigned(item, (*keys, str(key.value)))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            for index, item in enumerate(items):
                yield from _assigned(item, (*keys, str(index)))
        case ast.Call(func=ast.Attribute(value=ast.Constant() | ast.JoinedStr() | ast.Call() as inner)):
            yield from _assigned(inner, keys)  # """...""".strip()
        case ast.Call(args=[inner], keywords=[]):
            yield from _assigned(inner, keys)  # dedent("""...""")
        case ast.Constant(value=str()) | ast.JoinedStr():
            yield keys, node


def _anywhere(node: ast.AST | None, keys: Keys) -> _Found:
    """Each string at or below this node that could be a prompt."""
    match node:
        case None | ast.Raise() | ast.Assert() | ast.Compare() | ast.Subscript():
            return
        case ast.Constant(value=str()) | ast.JoinedStr():
            yield keys, node
        case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
            if docstring := _docstring(node):
                yield (*keys, node.name, DOCSTRING), docstring
            yield from _below(node, (*keys, node.name))
        case ast.arguments():
            yield from _in_arguments(node, keys)
        case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            keys = (*keys, *re.findall(r"\w+", ast.unparse(target)))
            yield from _anywhere(node.value, keys)
            if isinstance(node, ast.AnnAssign):
                yield from _in_calls(node.annotation, keys)
        case ast.Return(value=value):
            yield from _anywhere(value, (*keys, "return"))
        case ast.Expr(value=value):
            yield from _in_calls(value, keys)
        case ast.Call(func=function, args=arguments, keywords=keywords):
            yield from _anywhere(function, keys)
            yield from _in_order(arguments, keys)
            yield from _each(keywords, keys)
        case ast.keyword(arg=name, value=value):
            yield from _anywhere(value, (*keys, name) if name else keys)
        case ast.Dict():
            for key, item in zip(node.keys, node.values, strict=True):
                yield from _anywhere(item, (*keys, str(key.value)) if isinstance(key, ast.Constant) else keys)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            for index, item in enumerate(items):
                yield from _anywhere(item, (*keys, str(index)))
        case _:
            yield from _below(node, keys)


def _each(nodes: Iterable[ast.AST], keys: Keys) -> _Found:
    for node in nodes:
        yield from _anywhere(node, keys)


def _below(node: ast.AST, keys: Keys) -> _Found:
    return _each(ast.iter_child_nodes(node), keys)


def _in_order(arguments: list[ast.expr], keys: Keys) -> _Found:
    """A call's only argument takes the call's keys. Several are numbered."""
    for index, argument in enumerate(arguments):
        yield from _anywhere(argument, keys if len(arguments) == 1 else (*keys, str(index)))


def _in_calls(node: ast.AST | None, keys: Keys) -> _Found:
    """Where nothing is assigned, only strings that have a name of their own count, so not that of a `print`."""
    match node:
        case ast.Subscript(slice=ast.Tuple(elts=items)):  # Annotated[str, Field(...)]
            strings = _each(items, keys)
        case _:
            strings = _anywhere(node, keys)
    for found_keys, found in strings:
        if not all(map(str.isdecimal, found_keys[len(keys) :])):
            yield found_keys, found


def _in_arguments(node: ast.arguments, keys: Keys) -> _Found:
    """The strings in a function's defaults, and in its annotations, where `Field(description=...)` may be."""
    positional = [*node.posonlyargs, *node.args]
    defaults = [*(None for _ in positional[len(node.defaults) :]), *node.defaults, *node.kw_defaults]
    for argument, default in zip([*positional, *node.kwonlyargs], defaults, strict=True):
        yield from _anywhere(default, (*keys, argument.arg))
        yield from _in_calls(argument.annotation, (*keys, argument.arg))


def _docstring(definition: _Definition) -> ast.expr | None:
    match definition.body[0]:
        case ast.Expr(value=ast.Constant(value=str()) as docstring):
            return docstring
    return None


def _python_literal(node: ast.expr, written: str, start: int, indent: str | None) -> Literal | None:
    """Describe a Python string, or give none for an f-string in several pieces.

    `indent` is set where the literal starts its line, as the pieces of a string in parentheses do.
    """
    opening = re.match(r"(\w*)('''|\"\"\"|'|\")(\\\r?\n)?", written)
    assert opening
    prefix = opening[1]
    quote = opening[2]
    head = opening[0].replace("\r", "")
    end = start + len(written)
    if isinstance(node, ast.JoinedStr):  # its value is not known until it runs, so its source is the text
        if not written.endswith(quote) or re.search(rf"(?<!\\){quote}", written[opening.end() : -len(quote)]):
            return None
        text = written[opening.end() : -len(quote)].replace("\r\n", "\n")
        code = tuple(ast.dump(part) for part in node.values if isinstance(part, ast.FormattedValue))
        return Literal(start, end, text, lambda value: iter([head + value + quote, f'{prefix}"""{value}"""']), code)

    def spellings(value: str) -> Iterator[str]:
        tokens = tokenize.generate_tokens(io.StringIO(f"({written})", newline=None).readline)
        in_pieces = sum(token.type == tokenize.STRING for token in tokens) > 1
        if in_pieces and indent is not None:
            yield f"\n{indent}".join(_quoted(line, quote[0]) for line in lines_of(value))
        if len(quote) == 3:
            escaped = value if "r" in prefix.lower() else value.replace("\\", "\\\\")
            yield head + escaped.replace(quote, ("\\" + quote[0]) * 3) + quote
        yield _quoted(value, quote[0])

    assert isinstance(node, ast.Constant)
    return Literal(start, end, str(node.value), spellings)


def _quoted(text: str, quote: str) -> str:
    """The text as a Python string on one line, between these quotation marks."""
    return quote + "".join(_escaped(character, quote) for character in text) + quote


def _escaped(character: str, quote: str) -> str:
    if character == quote:
        return f"\\{character}"
    if character in "'\"":
        return character
    return repr(character)[1:-1]
