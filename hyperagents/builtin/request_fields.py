"""A domain's `request`: the fields that an application gives its SDK, beside the messages."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.files import parse_json, to_text
from hyperagents.formats.yaml_text import parse_yaml
from hyperagents.models.chat_format import image_part
from hyperagents.models.messages import Body
from hyperagents.models.openai_requests import read_chat
from hyperagents.spec.targets import file_of, key_of

_KEPT_IN_FILES = ("tools", "response_format", "output_config")
_OF_MESSAGES = {"temperature", "top_p", "top_k", "max_tokens", "tools", "tool_choice", "stop_sequences", "thinking"}
_OF_MESSAGES |= {"output_config", "metadata", "cache_control"}


def references(request: Mapping[str, Any]) -> list[str]:
    """The files, or `file::NAME`s, that hold some of the fields."""
    return [request[name] for name in _KEPT_IN_FILES if isinstance(request.get(name), str)]


def fields_of(request: Mapping[str, Any], read: Callable[[str], bytes]) -> Body:
    """The fields, with those that are kept in files read in. Raises `InputError`."""
    named = references(request)
    return {name: _value_at(value, read) if value in named else value for name, value in request.items()}


def _value_at(reference: str, read: Callable[[str], bytes]) -> Any:
    file = file_of(reference)
    steps = [step for step in key_of(reference).split(".") if step]
    text = to_text(read(file), file)
    try:
        if file.endswith(".py"):
            value = _python_constant(text, steps.pop(0))
        else:
            value = (parse_json if file.endswith(".json") else parse_yaml)(text, file)
        for step in steps:
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, ValueError, TypeError, SyntaxError):
        raise InputError(
            f'{reference} is not plain data that is written in {file}. If code builds it, give the domain "run"'
        ) from None
    return value


def _python_constant(source: str, name: str) -> Any:
    """The value of a module's constant, which may use others by name. No code is run."""
    assigned: dict[str, ast.expr] = {}

    class Inliner(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return assigned.get(node.id, node)

    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)) if (
                statement.value
            ):
                assigned[target] = Inliner().visit(statement.value)
    return ast.literal_eval(assigned[name])


def is_for_openai(fields: Body, turns: list[Body]) -> bool:
    """Whether they are written in a way that only OpenAI's SDK takes."""
    parts = [part for turn in turns if isinstance(turn.get("content"), list) for part in turn["content"]]
    return (
        bool(fields.keys() - _OF_MESSAGES)
        or isinstance(fields.get("tool_choice"), str)
        or any("function" in tool for tool in fields.get("tools") or [])
        or any(turn["role"] == "tool" or "tool_calls" in turn for turn in turns)
        or any(part.get("type") == "image_url" for part in parts)
    )


def as_chat_request(fields: Body, turns: list[Body], max_tokens: int) -> Body:
    """The Messages request that carries a Chat Completions one. Raises `ValueError` if it is not valid."""
    request = read_chat(fields | {"messages": [_with_image_urls(turn) for turn in turns]})
    if request["original"].is_open_ended:
        request |= {"max_tokens": max_tokens, "original": replace(request["original"], is_open_ended=False)}
    return request


def _with_image_urls(turn: Body) -> Body:
    if not isinstance(turn.get("content"), list):
        return turn
    return turn | {"content": [image_part(part) if part["type"] == "image" else part for part in turn["content"]]}
