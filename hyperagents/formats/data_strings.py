"""Finding the strings in JSON, YAML, TOML, Markdown and plain text."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from functools import partial

import yaml

from hyperagents.formats import front_matter
from hyperagents.formats.literals import KeyedLiterals, Keys, Literal
from hyperagents.formats.yaml_text import NodeLoader
from hyperagents.spec.variant import lines_of

_TOML_TOKEN = re.compile(
    r"""\#[^\n]* | "{3}(?:[^\\]|\\.)*?"{3,5} | '{3}.*?'{3,5} | "(?:[^"\\]|\\.)*" | '[^']*' """, re.VERBOSE | re.DOTALL
)
_MARK = "hyperagents string "


def in_json(source: str) -> KeyedLiterals:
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
            yield tuple(map(str, keys)), Literal(token.start(), token.end(), json.loads(text), spellings)


def _json_spellings(value: str, *, escaped: bool) -> Iterator[str]:
    yield json.dumps(value, ensure_ascii=escaped)


def in_yaml(source: str) -> KeyedLiterals:
    for document in yaml.compose_all(source, NodeLoader):
        yield from _yaml_nodes(source, document, (), set())


def _yaml_nodes(source: str, node: yaml.Node, keys: tuple[str, ...], seen: set[int]) -> KeyedLiterals:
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


def _yaml_literal(source: str, node: yaml.Node) -> Literal:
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

    return Literal(start, end, node.value, spellings)


def yaml_content(node: yaml.Node, above: tuple[int, ...]) -> object:
    """A node's content without its layout. `above` has the ids of the nodes around it, since an alias may loop."""
    if isinstance(node, yaml.ScalarNode):
        return node.tag, node.value
    if id(node) in above:
        return node.tag, None
    above = (*above, id(node))
    if isinstance(node, yaml.SequenceNode):
        return [yaml_content(item, above) for item in node.value]
    return sorted(repr((yaml_content(key, above), yaml_content(value, above))) for key, value in node.value)


def in_markdown(source: str) -> KeyedLiterals:
    """An agent's or a skill's `description` and `body`."""
    start = front_matter.body_start(source)
    yield ("body",), Literal(start, len(source), source[start:], lambda value: iter([value]), verbatim=True)
    for field in front_matter.fields_of(source):
        if field.name in ("description", "when_to_use"):
            colon = field.start + field.written.index(":") + 1
            yield (field.name,), Literal(colon, field.end, field.text, partial(_field_spellings, field))


def _field_spellings(field: front_matter.Field, value: str) -> Iterator[str]:
    """Ways to write a field's value: only those that strict YAML reads as it, whatever the present one is."""
    usual = [value] if "\n" not in value and not field.raw.startswith(("'", '"')) else []
    if field.raw.startswith(("|", ">")) and field.parsed and "\t" not in field.raw:
        alone = field.written + "\n"
        _, value_node = next(yaml.compose_all(alone, NodeLoader)).value[0]
        usual = list(_yaml_literal(alone, value_node).spellings(value))
    for spelling in (*usual, front_matter.quoted(value)):
        if front_matter.strict_fields(f"---\nkey: {spelling}\n---\n") == {"key": value}:
            yield f" {spelling}"


def in_text(source: str) -> KeyedLiterals:
    """Each prompt in a text file that has lines of `---` between them, as promptfoo's do."""
    start = 0
    for index, piece in enumerate(re.split(r"(?<=\n)(---[ \t]*\r?\n)", source)):
        if index % 2 == 0:
            text = piece if start + len(piece) == len(source) else piece.removesuffix("\n").removesuffix("\r")
            literal = Literal(start, start + len(text), text, lambda value: iter([value]), verbatim=True)
            yield (str(index // 2),), literal
        start += len(piece)


def in_toml(source: str) -> KeyedLiterals:
    """Each string value in TOML. The parser gives no positions, so it is given a copy with each string numbered."""
    tomllib.loads(source)
    tokens: list[re.Match[str]] = []

    def numbered(token: re.Match[str]) -> str:
        if token[0].startswith("#"):
            return token[0]
        tokens.append(token)
        return f'"{_MARK}{len(tokens) - 1}"'

    def literal_of(mark: str) -> Literal:
        token = tokens[int(mark.removeprefix(_MARK))]
        value = tomllib.loads(f"value = {token[0]}")["value"]
        return Literal(token.start(), token.end(), value, partial(_toml_spellings, token[0]))

    def walk(node: object, keys: Keys) -> KeyedLiterals:
        if isinstance(node, str):
            yield keys, literal_of(node)
        elif isinstance(node, dict):
            for key, value in node.items():
                yield from walk(value, (*keys, literal_of(key).value if key.startswith(_MARK) else key))
        elif isinstance(node, list):
            for index, value in enumerate(node):
                yield from walk(value, (*keys, str(index)))

    return walk(tomllib.loads(_TOML_TOKEN.sub(numbered, source)), ())


def _toml_spellings(written: str, value: str) -> Iterator[str]:
    quote = written[:3] if written.startswith(('"""', "'''")) else written[0]
    starts_below = written.removeprefix(quote).startswith(("\n", "\r\n"))
    text = value if "'" in quote else value.replace("\\", "\\\\")
    yield quote + ("\n" if starts_below else "") + text + quote
    yield json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
