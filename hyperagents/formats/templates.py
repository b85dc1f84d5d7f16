"""Prompt templates, filled in as applications fill them: by Jinja, `str.format`, `string.Template` or `replace`."""

from __future__ import annotations

import functools
import json
import re
import string
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from hyperagents.spec.tasks import as_text

if TYPE_CHECKING:
    from jinja2 import Environment

Syntax = Literal["jinja", "promptfoo", "format", "replace", "dollar", "none"]
_NAME = r"[^\W\d]\w*"
_BRACED = re.compile(rf"\{{({_NAME})\}}")
_DOLLAR = re.compile(rf"\$\{{({_NAME})\}}")
_FIELD = re.compile(rf"""({_NAME})(\.\w+|\[['"]?[^\]'"]+['"]?\])*""")
_IN_JINJA = re.compile(rf"\{{\{{-?\s*({_NAME})(?![\w\s]*:)[^{{}}]*\}}\}}|\{{%-?\s*(?:if|for \w+ in)\s+({_NAME})")
_lacking: ContextVar[list[str]] = ContextVar("lacking")


@dataclass(frozen=True)
class Filled:
    text: str
    lacking: Sequence[str] = ()  # the placeholders that had no value


def syntax_of(text: str, keys: Collection[str]) -> Syntax:
    """How a template is filled from these keys. It is "none" if it has a place for none of them."""
    if any((match[1] or match[2]) in keys for match in _IN_JINJA.finditer(text)):
        return "jinja"
    if {name in keys for name in _DOLLAR.findall(text)} == {True} and text.count("${") == len(_BRACED.findall(text)):
        return "dollar"
    if not parse_error(text, "format") and any(name in keys for name in names_in(text, "format")):
        return "format"
    return "replace" if any(name in keys for name in _BRACED.findall(text)) else "none"


@functools.lru_cache(64)
def names_in(text: str, syntax: Syntax) -> Set[str]:
    """The variables that a template reads. It must have no `parse_error`."""
    if syntax in ("jinja", "promptfoo"):
        from jinja2 import meta

        return meta.find_undeclared_variables(_environment(syntax).parse(text))
    if syntax == "format":
        return {re.split(r"[.\[]", field)[0] for field in _fields(text)}
    if syntax == "dollar":
        return set(string.Template(text).get_identifiers())
    return set(_BRACED.findall(text)) if syntax == "replace" else set()


def parse_error(text: str, syntax: Syntax) -> str | None:
    """Why the text is no template of this kind, if it is not."""
    if syntax in ("jinja", "promptfoo"):
        from jinja2 import TemplateSyntaxError

        try:
            _compiled(text, syntax)
        except TemplateSyntaxError as error:
            return f"line {error.lineno}: {error.message}"
    if syntax == "format":
        try:
            odd = [field for field in _fields(text) if not _FIELD.fullmatch(field)]
        except ValueError as error:
            return str(error)
        return f"{{{odd[0][:40]}}} names no value. A brace that is only text must be doubled" if odd else None
    return None


def fill(text: str, syntax: Syntax, values: Mapping[str, Any]) -> Filled:
    """Raises `ValueError` if the template cannot be filled with these values."""
    if syntax == "none":
        return Filled(text)
    if syntax == "replace":
        filled = _BRACED.sub(lambda match: as_text(values.get(match[1], match[0])), text)
        return Filled(filled, [name for name in _BRACED.findall(text) if name not in values])
    if syntax == "dollar":
        return Filled(string.Template(text).safe_substitute(values), sorted(names_in(text, syntax) - values.keys()))
    _lacking.set([])
    try:
        if syntax == "format":
            filled = _Formatter().vformat(text, (), values)
        else:
            filled = _compiled(text, syntax).render(values)
    except Exception as error:  # a template is a small program, and may raise anything
        raise ValueError(f"{type(error).__name__}: {error}") from None
    return Filled(filled, _lacking.get())


def _fields(text: str) -> list[str]:
    return [field for _, field, _, _ in string.Formatter().parse(text) if field is not None]


class _Formatter(string.Formatter):
    """`str.format`, but `{a.b}` is the key `b` of `a`, so that a template can reach nothing but its values."""

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        value: Any = kwargs
        try:
            for step in re.findall(r"""[^.\[\]'"]+""", field_name):
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            _lacking.get().append(field_name)
            return "", field_name
        return value, field_name


@functools.lru_cache(64)
def _compiled(text: str, syntax: Syntax) -> Any:
    return _environment(syntax).from_string(text)


@functools.cache
def _environment(syntax: Syntax) -> Environment:
    """Jinja in its sandbox. For promptfoo it prints values, and keeps the last line end, as Nunjucks does there."""
    from jinja2 import ChainableUndefined, DictLoader
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Noted(ChainableUndefined):
        """A value that is lacking. To test for one is no fault, so it is noted only where it is used."""

        def __str__(self) -> str:
            _lacking.get().append(str(self._undefined_name))
            return ""

        def __iter__(self) -> Iterator[Any]:
            return iter(str(self))

    environment = ImmutableSandboxedEnvironment(
        undefined=Noted, loader=DictLoader({}), extensions=["jinja2.ext.loopcontrols"]
    )
    if syntax == "promptfoo":
        environment.finalize = _as_javascript_prints
        environment.keep_trailing_newline = True
        environment.filters["dump"] = compact_json
    return environment


def _as_javascript_prints(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_javascript_prints, value))
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def fill_strings(data: Any, syntax: Syntax, values: Mapping[str, Any], lacking: list[str]) -> Any:
    """JSON data with each of its strings filled in. The placeholders that had no value are added to `lacking`."""
    if isinstance(data, dict):
        return {key: fill_strings(value, syntax, values, lacking) for key, value in data.items()}
    if isinstance(data, list):
        return [fill_strings(item, syntax, values, lacking) for item in data]
    if not isinstance(data, str):
        return data
    filled = fill(data, syntax, values)
    lacking += filled.lacking
    return filled.text


def strings_in(data: object) -> Iterator[str]:
    """Each string in JSON data."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings_in(item)
