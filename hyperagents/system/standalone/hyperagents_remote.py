"""Lets tests use code that runs in a sandbox, as if they had imported it. Run as a program, it is the sandbox's end.

Tests hold the answers, and say what passed, so they cannot share a process with code that is not trusted. Plain values
are copied across. Any other object stays in the sandbox, and the tests get a `Remote` for it. Comparisons are always
made on the tests' side, so the code is never shown what it is compared with.
"""

from __future__ import annotations

import asyncio
import builtins
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import importlib
import inspect
import json
import operator
import os
import subprocess
import sys
import threading
import traceback
import types
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_LONGEST_REPLY = 64 * 1024 * 1024  # bytes
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
# Each kind of value that travels as text: its class, how it is written, and how it is read.
_TEXTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "fraction": (fractions.Fraction, str, fractions.Fraction),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "span": (
        datetime.timedelta,
        lambda span: repr(span.total_seconds()),
        lambda text: datetime.timedelta(0, float(text)),
    ),
    "path": (Path, str, Path),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def _encode(value: Any, other: Callable[[Any], Any]) -> Any:
    """A value as JSON. `other` writes whatever is not plain."""
    if isinstance(value, (enum.Enum, Remote)):
        return other(value)
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, dict):
        return ["dict", [[_encode(key, other), _encode(item, other)] for key, item in value.items()]]
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return ["named", _encode(value._asdict(), other)]
    for tag, kind in _CONTAINERS.items():
        if isinstance(value, kind):
            return [tag, [_encode(item, other) for item in value]]
    for tag, (kind, write, _) in _TEXTS.items():
        if isinstance(value, kind):
            return [tag, write(value)]
    return other(value)


def _decode(data: Any, other: Callable[[str, Any], Any]) -> Any:
    if not isinstance(data, list):
        return data
    tag, content = data
    if tag == "dict":
        return {_decode(key, other): _decode(item, other) for key, item in content}
    if tag == "named":
        fields = _decode(content, other)
        return collections.namedtuple("Record", fields)(**fields)
    if tag in _CONTAINERS:
        return _CONTAINERS[tag](_decode(item, other) for item in content)
    return _TEXTS[tag][2](content) if tag in _TEXTS else other(tag, content)


# The tests' end


class _Connection:
    """The program in the sandbox."""

    def __init__(self) -> None:
        start = json.loads(os.environ["HYPERAGENTS_ISOLATED"])
        self._log = Path(start["log"]).open("w+b")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._child: Any = subprocess.Popen(start["argv"], cwd=start["cwd"], pass_fds=start["fds"], **pipes)  # type: ignore[call-overload]
        self._lock = threading.Lock()
        self._objects: dict[int, Any] = {}

    def ask(self, operation: str, *arguments: Any) -> Any:
        changed = dict(os.environ.items() - _FIRST_VARIABLES.items())
        changed.pop("PYTEST_CURRENT_TEST", None)  # a test's id may hold its answer
        request = json.dumps([operation, _encode(arguments, self._reference), changed])
        if f"{os.sep}pytest-of-" in request:
            raise TypeError('with "isolate", the code cannot see a test\'s temporary folder')
        with self._lock:
            try:
                self._child.stdin.write(f"{request}\n".encode())
                self._child.stdin.flush()
                outcome, content = json.loads(self._child.stdout.readline(_LONGEST_REPLY))
            except (OSError, ValueError):
                self._log.seek(0)
                raise RuntimeError(f"the isolated code stopped: {self._log.read()[-600:]!r}") from None
        return _awaitable(self._result, *content) if outcome == "awaited" else self._result(outcome, content)

    def _result(self, outcome: str, content: Any) -> Any:
        value = _decode(content, self._object)
        if outcome != "raised":
            return value
        kind, message, trace = value
        raise kind(message) from RuntimeError(f"in the isolated code:\n{trace}")

    def _reference(self, value: Any) -> Any:
        if not isinstance(value, Remote):
            raise TypeError(f'with "isolate", a test can give the code only plain values, not a {type(value).__name__}')
        return ["object", vars(value)["_number"]]

    def _object(self, tag: str, content: Any) -> Any:
        if tag == "object":
            return self._objects.setdefault(content, Remote(content))
        number, name, base = content  # of a class of errors
        if number is None:
            known = getattr(builtins, name, None)
            return known if isinstance(known, type) and issubclass(known, Exception) else RuntimeError
        parent = self._object(*base)
        return self._objects.setdefault(number, type(name, (parent if isinstance(parent, type) else Exception,), {}))


_FIRST_VARIABLES = dict(os.environ)


async def _awaitable(result: Callable[[str, Any], Any], outcome: str, content: Any) -> Any:
    return result(outcome, content)


@functools.cache
def _connection() -> _Connection:
    return _Connection()


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *arguments: _connection().ask(operation, self, *arguments)


class Remote:
    """An object in the sandbox."""

    def __init__(self, number: int) -> None:
        vars(self)["_number"] = number

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__doc__"):
            raise AttributeError(name)
        return _connection().ask("getattr", self, name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return _connection().ask("call", self, arguments, keywords)

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        value = _connection().ask("value", self)
        other = _connection().ask("value", other) if isinstance(other, Remote) else other
        return not isinstance(value, Remote) and not isinstance(other, Remote) and bool(value == other)

    def __hash__(self) -> int:
        value = _connection().ask("value", self)
        return hash(value) if isinstance(value, (str, int)) else 0

    def __iter__(self) -> Iterator[Any]:
        iterator = _connection().ask("iter", self)
        while True:
            try:
                yield next(iterator)
            except StopIteration:
                return

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Remote) and bool(_connection().ask("isinstance", value, self))

    def __exit__(self, *error: object) -> None:
        _connection().ask("exit", self)

    __setattr__ = _forwarded("setattr")
    __getitem__ = _forwarded("getitem")
    __setitem__ = _forwarded("setitem")
    __next__ = _forwarded("next")
    __len__ = _forwarded("len")
    __bool__ = _forwarded("bool")
    __float__ = _forwarded("float")
    __str__ = _forwarded("str")
    __repr__ = _forwarded("repr")
    __enter__ = _forwarded("enter")


class _StandIn(types.ModuleType):
    """A module whose names are those of the one in the sandbox."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__all__", "__version__"):
            raise AttributeError(name)
        return _connection().ask("names" if name == "__all__" else "getattr", vars(self)["__remote__"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__") or isinstance(value, types.ModuleType):
            vars(self)[name] = value
        else:
            vars(self).setdefault("__before__", {}).setdefault(name, getattr(self, name, None))
            _connection().ask("setattr", vars(self)["__remote__"], name, value)

    def __delattr__(self, name: str) -> None:
        """A patch is undone so, since it did not find the name in this module's own dictionary."""
        setattr(self, name, vars(self)["__before__"][name])


def enum_id(value: object) -> Any:
    return _connection().ask("enum_id", value) if isinstance(value, Remote) else None


def stand_in(name: str) -> None:
    """Make the module that is being imported stand for the one of its name in the sandbox."""
    if name not in sys.modules or name == "__main__":
        raise RuntimeError('with "isolate", a test must import the target. It cannot run it as a program')
    top = Path(os.environ["HYPERAGENTS_VARIANT_DIR"])
    folders = [str(Path(path).relative_to(top)) for path in sys.path if Path(path).is_relative_to(top)]
    module = sys.modules[name]
    vars(module)["__remote__"] = _connection().ask("import", name, folders)
    module.__class__ = _StandIn


# The sandbox's end


def _import(name: str, folders: list[str]) -> Any:
    sys.path[:0] = [path for folder in folders if (path := str(Path(folder).absolute())) not in sys.path]
    return importlib.import_module(name)


def _value(thing: Any) -> Any:
    """What it is compared by. For an object that is equal only to itself, that is the object."""
    name = type(thing).__qualname__
    if isinstance(thing, enum.Enum):
        return thing.value if isinstance(thing, (str, int)) else (name, thing.name)
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        return name, {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing) if field.compare}
    if hasattr(type(thing), "model_dump"):
        return name, dict(thing)
    if hasattr(type(thing), "tolist"):
        return thing.tolist()
    return (name, vars(thing)) if "__eq__" in vars(type(thing)) and hasattr(thing, "__dict__") else thing


def _enum_id(thing: Any) -> str | None:
    if not isinstance(thing, enum.Enum):
        return None
    return thing.encode("unicode_escape").decode() if isinstance(thing, str) else str(thing)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (getattr, setattr, isinstance, iter, next, len, repr)},
    **{"bool": bool, "float": float, "str": str, "getitem": operator.getitem, "setitem": operator.setitem},
    "call": lambda function, arguments, keywords: function(*arguments, **keywords),
    "names": lambda module, _: getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"]),
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager: manager.__exit__(None, None, None),
    "import": _import,
    "value": _value,
    "enum_id": _enum_id,
}


def main() -> None:
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the code prints must not be taken for a reply
    loop = asyncio.new_event_loop()
    objects: dict[int, Any] = {}

    def reference(value: Any) -> Any:
        objects[id(value)] = value
        if not (isinstance(value, type) and issubclass(value, BaseException)):
            return ["object", id(value)]
        if value.__module__ == "builtins":
            return ["error", [None, value.__name__, None]]
        base = next(base for base in value.__bases__ if issubclass(base, BaseException))
        return ["error", [id(value), value.__name__, reference(base)]]

    def outcome(work: Callable[..., Any], *arguments: Any) -> list[Any]:
        try:
            value = work(*arguments)
            if inspect.isawaitable(value):
                return ["awaited", outcome(loop.run_until_complete, value)]
            return ["returned", _encode(value, reference)]
        except BaseException as error:
            return ["raised", _encode((type(error), str(error), traceback.format_exc(-3)), reference)]

    first_variables = dict(os.environ)
    changed: dict[str, str] = {}
    for line in requests:
        for name in changed:
            os.environ.pop(name, None)
        os.environ.update({name: first_variables[name] for name in changed if name in first_variables})
        operation, arguments, changed = json.loads(line)
        os.environ.update(changed)
        reply = outcome(_OPERATIONS[operation], *_decode(arguments, lambda _, number: objects[number]))
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
