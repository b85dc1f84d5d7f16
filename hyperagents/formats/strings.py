"""One string inside a Python, JSON, YAML or Markdown file: reading it, and writing it back with no other change."""

from __future__ import annotations

import ast
import io
import json
import re
import tokenize
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import yaml

from hyperagents.errors import InputError, Refused
from hyperagents.formats import front_matter
from hyperagents.spec.variant import lines_of

_BOM = "\ufeff"


@dataclass(frozen=True)
class _Literal:
    """A string in a file: where it is written, what it says, and how it could be written anew."""

    start: int
    end: int
    value: str
    spellings: Callable[[str], Iterator[str]]  # ways to write a new value, the most like the present one first
    code: tuple[str, ...] = ()  # the expressions of an f-string
    verbatim: bool = False  # whether the value has the line ends that the file has


def holds_strings(path: str) -> bool:
    """Whether a string target can be in a file of this type."""
    return PurePosixPath(path).suffix.lower() in _FINDERS


def list_strings(path: str, data: bytes) -> dict[str, str]:
    """Every string that has a name, by its dotted key."""
    return {key: literal.value for key, literal in _literals(path, _source(path, data)).items() if literal}


def read_string(path: str, data: bytes, key: str) -> str:
    return _locate(path, _source(path, data), key).value


def write_string(path: str, data: bytes, key: str, value: str) -> bytes:
    """The file's bytes, with the string at `key` changed to `value`.

    Each spelling is parsed again, so the file that is returned holds exactly `value`, and no new code.
    """
    source = _source(path, data)
    old = _locate(path, source, key)
    if value == old.value:
        return data
    for spelling in old.spellings(value):
        if "\r\n" in source and not old.verbatim:
            spelling = spelling.replace("\n", "\r\n")
        written = source[: old.start] + spelling + source[old.end :]
        try:
            new = _locate(path, written, key)
        except InputError:
            continue
        if new.value == value and set(new.code) == set(old.code) and written[new.end :] == source[old.end :]:
            mark = _BOM if data.startswith(_BOM.encode()) else ""
            return (mark + written).encode()
    raise Refused(f"the new text cannot be written as the string {key} of {path}")


def meaning(path: str, data: bytes) -> str:
    """A text that is equal for two files that differ only in layout. Raises `InputError` if the file does not parse."""
    source = _source(path, data)
    _literals(path, source)
    suffix = PurePosixPath(path).suffix.lower()
    if suffix == ".py":
        return ast.dump(ast.parse(source))
    if suffix == ".md":
        fields = [(field.name, field.text) for field in front_matter.fields_of(source)]
        return repr([fields, source[front_matter.body_start(source) :]])
    if suffix == ".json":
        return json.dumps(json.loads(source), sort_keys=True)
    return repr([_plain(document, ()) for document in yaml.compose_all(source, yaml.SafeLoader)])


def _source(path: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


def _literals(path: str, source: str) -> dict[str, _Literal | None]:
    """Every string by its dotted key. A key that is set twice maps to none."""
    if not holds_strings(path):
        raise InputError(f"{path}: a string target must be in a .py, .json, .yaml, .yml or .md file")
    literals: dict[str, _Literal | None] = {}
    try:
        for keys, literal in _FINDERS[PurePosixPath(path).suffix.lower()](source):
            key = ".".join(keys)
            literals[key] = None if key in literals else literal
    except (SyntaxError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{path} does not parse: {' '.join(str(error).split())}") from None
    return literals


def _locate(path: str, source: str, key: str) -> _Literal:
    """The string at `key`, in which `a[0]` and `a.0` are the same."""
    literals = _literals(path, source)
    key = re.sub(r"\[(\d+)\]", r".\1", key).lstrip(".")
    if key not in literals:
        lengths = [(len(literal.value), name) for name, literal in literals.items() if literal]
        longest = [name for _, name in sorted(lengths, reverse=True)[:8]]
        raise InputError(f"{path} has no string at {key}. It has: {', '.join(longest) or 'none'}")
    literal = literals[key]
    if not literal:
        raise InputError(f"{path} sets {key} more than once, so it cannot be a target")
    return literal


_KeyedLiterals = Iterator[tuple[tuple[str, ...], _Literal]]


def _in_json(source: str) -> _KeyedLiterals:
    """Each string value in JSON. It is scanned by hand, since the parser gives no positions."""
    json.loads(source)
    keys: list[str | int] = []
    expect_key = False
    for token in re.finditer(r'"(?:[^"\\]++|\\.)*+"|[][{},]', source):
        text = token[0]
        if text in "[{":
            keys.append(0 if text == "[" else "")
            expect_key = text == "{"
        elif text in "]}":
            keys.pop()
            expect_key = False
        elif text == ",":
            last = keys[-1]
            keys[-1] = last + 1 if isinstance(last, int) else ""
            expect_key = not isinstance(last, int)
        elif expect_key:
            keys[-1] = json.loads(text)
            expect_key = False
        else:
            escaped = "\\u" in text and text.isascii()
            spellings = partial(_json_spellings, escaped=escaped)
            yield tuple(map(str, keys)), _Literal(token.start(), token.end(), json.loads(text), spellings)


def _json_spellings(value: str, *, escaped: bool) -> Iterator[str]:
    yield json.dumps(value, ensure_ascii=escaped)


def _in_yaml(source: str) -> _KeyedLiterals:
    for document in yaml.compose_all(source, yaml.SafeLoader):
        yield from _yaml_nodes(source, document, (), set())


def _yaml_nodes(source: str, node: yaml.Node, keys: tuple[str, ...], seen: set[int]) -> _KeyedLiterals:
    """Each string at or below this node."""
    if id(node) in seen:  # an alias: its text is at the anchor
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _yaml_nodes(source, value, (*keys, str(key.value)), seen)
    elif isinstance(node, yaml.SequenceNode):
        for index, value in enumerate(node.value):
            yield from _yaml_nodes(source, value, (*keys, str(index)), seen)
    elif node.tag.endswith(":str"):
        yield keys, _yaml_literal(source, node)


def _yaml_literal(source: str, node: yaml.Node) -> _Literal:
    start = node.start_mark.index
    end = node.end_mark.index
    if properties := re.match(r"(?:[&!]\S*\s+)+", source[start:end]):
        start += properties.end()
    written = source[start:end]
    block = written.startswith(("|", ">"))
    if block:  # blank lines after a block belong to the file, not to the string
        end = start + len(written.rstrip())

    def spellings(value: str) -> Iterator[str]:
        if block and (header := re.match(r"([|>])[-+\d]*([^\r\n]*)\s*\n( +)", written)):
            style, comment, indent = header.groups()
            body = "".join(indent + line if line != "\n" else line for line in lines_of(value.rstrip("\n")))
            for marker in (style, f"{style}-", f"{style}+", "|", "|-", "|+"):
                yield f"{marker}{comment}\n{body}"
        if written.startswith("'") and "\n" not in value:
            yield "'" + value.replace("'", "''") + "'"
        if not written.startswith('"') and "\n" not in value:
            yield value
        yield front_matter.quoted(value)

    return _Literal(start, end, node.value, spellings)


def _plain(node: yaml.Node, above: tuple[int, ...]) -> object:
    """A node's content without its layout. `above` has the ids of the nodes around it, since an alias may loop."""
    if isinstance(node, yaml.ScalarNode):
        return node.tag, node.value
    if id(node) in above:
        return node.tag, None
    above = (*above, id(node))
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, above) for item in node.value]
    return sorted(repr((_plain(key, above), _plain(value, above))) for key, value in node.value)


def _in_markdown(source: str) -> _KeyedLiterals:
    """An agent's or a skill's `description` and `body`."""
    start = front_matter.body_start(source)
    yield ("body",), _Literal(start, len(source), source[start:], lambda value: iter([value]), verbatim=True)
    for field in front_matter.fields_of(source):
        if field.name in ("description", "when_to_use"):
            colon = field.start + field.written.index(":") + 1
            yield (field.name,), _Literal(colon, field.end, field.text, partial(_field_spellings, field))


def _field_spellings(field: front_matter.Field, value: str) -> Iterator[str]:
    """Ways to write a field's value: only those that strict YAML reads as it, whatever the present one is."""
    usual = [value] if "\n" not in value and not field.raw.startswith(("'", '"')) else []
    if field.raw.startswith(("|", ">")) and field.parsed and "\t" not in field.raw:
        alone = field.written + "\n"
        _, value_node = next(yaml.compose_all(alone, yaml.SafeLoader)).value[0]
        usual = list(_yaml_literal(alone, value_node).spellings(value))
    for spelling in (*usual, front_matter.quoted(value)):
        if front_matter.strict_fields(f"---\nkey: {spelling}\n---\n") == {"key": value}:
            yield f" {spelling}"


def _in_python(source: str) -> _KeyedLiterals:
    lines = list(io.StringIO(source, newline=""))
    for keys, node in _python_nodes(ast.parse(source), ()):
        start = _offset(lines, node.lineno, node.col_offset)
        end = _offset(lines, node.end_lineno, node.end_col_offset)
        starts_line = not lines[node.lineno - 1][: node.col_offset].strip()
        indent = " " * node.col_offset if starts_line else None
        if literal := _python_literal(node, source[start:end], start, indent):
            yield keys, literal


def _offset(lines: list[str], line_number: int | None, column: int | None) -> int:
    """The index in the source of a position from `ast`, whose columns count bytes."""
    row = (line_number or 1) - 1
    return sum(map(len, lines[:row])) + len(lines[row].encode()[:column].decode())


def _python_nodes(node: ast.AST | None, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], ast.expr]]:
    """Each string that is assigned to a name at or below this node, with the keys that lead to it."""
    match node:
        case ast.Module(body=body):
            for statement in body:
                yield from _python_nodes(statement, keys)
        case ast.ClassDef(name=name, body=body) | ast.FunctionDef(name=name, body=body):
            for statement in body:
                yield from _python_nodes(statement, (*keys, name))
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(target=ast.Name(id=name), value=value)
        ):
            yield from _python_nodes(value, (*keys, name))
        case ast.Dict():
            for key, item in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant):
                    yield from _python_nodes(item, (*keys, str(key.value)))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            for index, item in enumerate(items):
                yield from _python_nodes(item, (*keys, str(index)))
        case ast.Call(func=ast.Attribute(value=ast.Constant() | ast.JoinedStr() | ast.Call() as inner)):
            yield from _python_nodes(inner, keys)  # """...""".strip()
        case ast.Call(args=[inner], keywords=[]):
            yield from _python_nodes(inner, keys)  # dedent("""...""")
        case ast.Constant(value=str()) | ast.JoinedStr():
            yield keys, node


def _python_literal(node: ast.expr, written: str, start: int, indent: str | None) -> _Literal | None:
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
        return _Literal(start, end, text, lambda value: iter([head + value + quote, f'{prefix}"""{value}"""']), code)
    tokens = tokenize.generate_tokens(io.StringIO(f"({written})", newline=None).readline)
    in_pieces = sum(token.type == tokenize.STRING for token in tokens) > 1

    def spellings(value: str) -> Iterator[str]:
        if in_pieces and indent is not None:
            yield f"\n{indent}".join(_quoted(line, quote[0]) for line in lines_of(value))
        if len(quote) == 3:
            escaped = value if "r" in prefix.lower() else value.replace("\\", "\\\\")
            yield head + escaped.replace(quote, ("\\" + quote[0]) * 3) + quote
        yield _quoted(value, quote[0])

    assert isinstance(node, ast.Constant)
    return _Literal(start, end, str(node.value), spellings)


def _quoted(text: str, quote: str) -> str:
    """The text as a Python string on one line, between these quotation marks."""
    return quote + "".join(_escaped(character, quote) for character in text) + quote


def _escaped(character: str, quote: str) -> str:
    if character == quote:
        return f"\\{character}"
    if character in "'\"":
        return character
    return repr(character)[1:-1]


_FINDERS: dict[str, Callable[[str], _KeyedLiterals]] = {
    ".py": _in_python,
    ".json": _in_json,
    ".yaml": _in_yaml,
    ".yml": _in_yaml,
    ".md": _in_markdown,
}
