"""YAML in which `007`, `no` and `1.10` stay text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from itertools import chain
from typing import Any

import yaml

from hyperagents.errors import InputError
from hyperagents.util import limits

_NODE_BYTES = 50  # about what each value takes, beside its text


class _BoundedComposer(yaml.composer.Composer):
    """Refuses a document whose aliases would make it huge, or endless, once they are written out."""

    allows_loops = False

    def compose_document(self) -> yaml.Node | None:
        document = super().compose_document()
        if document and self._size_of(document, {}) > limits.TABLE_BYTES:
            raise yaml.MarkedYAMLError(
                problem=f"its aliases expand to over the limit of {limits.TABLE_BYTES // limits.MB} MB"
            )
        return document

    def _size_of(self, node: yaml.Node, sizes: dict[int, int]) -> int:
        """`sizes` has each node that has been reached. It is 0 for one that this node is inside."""
        if isinstance(node, yaml.ScalarNode):
            return _NODE_BYTES + len(node.value)
        if sizes.get(id(node)) == 0 and not self.allows_loops:
            raise yaml.MarkedYAMLError(
                problem="an alias refers to the value that it is in", problem_mark=node.start_mark
            )
        if id(node) not in sizes:
            sizes[id(node)] = 0
            children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
            sizes[id(node)] = _NODE_BYTES + sum(self._size_of(child, sizes) for child in children)
        return sizes[id(node)]


class SafeLoader(_BoundedComposer, yaml.SafeLoader):
    pass


class TextLoader(_BoundedComposer, yaml.BaseLoader):
    """Every scalar stays text."""


class NodeLoader(SafeLoader):
    """For a reader of nodes, which minds loops itself."""

    allows_loops = True


class _Loader(SafeLoader):
    """A loader that makes every key text, and refuses one that is repeated."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := [key for key in keys if keys[key] > 1]:
            raise yaml.MarkedYAMLError(problem=f'the key "{twice[0]}" appears twice', problem_mark=node.start_mark)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "bool": "true|false|True|False|TRUE|FALSE",
    "null": "null|~|",
    "int": r"0|-?[1-9]\d{0,14}",
    "float": r"-?(0|[1-9]\d{0,6})\.\d{0,3}[1-9]",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def parse_yaml(text: str, name: str) -> Any:
    """Parse YAML. Several documents come as a list."""
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        line = f"line {mark.line + 1}: " if mark else ""
        raise InputError(f"{name}: {line}not valid YAML: {problem}") from None
    return documents[0] if len(documents) == 1 else documents
