"""YAML in which `007`, `no` and `1.10` stay text."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

import yaml

from hyperagents.errors import InputError


class _Loader(yaml.SafeLoader):
    """A loader that makes every key text, and refuses one that is repeated."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if twice := [key for key in keys if keys.count(key) > 1]:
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
