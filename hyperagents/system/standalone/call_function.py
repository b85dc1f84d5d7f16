"""Call a function once for each entry of a job, and write a line of JSON for each. Arguments: the job, the results."""

from __future__ import annotations

import asyncio
import dataclasses
import enum
import importlib
import inspect
import json
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


def load(name: str) -> Any:
    """The function that `package.module:function` or `path/file.py:function` names."""
    place, _, attributes = name.rpartition(":")
    sys.path[0] = str(Path.cwd())
    if place.endswith(".py"):
        sys.path.insert(1, str(Path(place).parent.absolute()))
    steps = Path(place).with_suffix("").parts if place.endswith(".py") else place.split(".")
    first, *others = attributes.split(".")
    is_importable = all(step.isidentifier() for step in steps)
    found = getattr(importlib.import_module(".".join(steps)), first) if is_importable else runpy.run_path(place)[first]
    for attribute in others:
        is_method = inspect.isclass(found) and inspect.isfunction(inspect.getattr_static(found, attribute))
        found = getattr(found() if is_method else found, attribute)
    return found


def bound(function: Callable[..., Any], call: dict[str, Any]) -> dict[str, Any]:
    """A value for each parameter, by the rules of `Arguments`."""
    named, aliases, in_order = call["named"], call["aliases"], call["in_order"]
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    arguments = {}
    for place, parameter in enumerate(parameters):
        name = parameter.name
        is_required = parameter.default is parameter.empty
        if name in named or (name in aliases and (is_required or not place)):
            arguments[name] = named.get(name, aliases.get(name))
        elif place < len(in_order) and (is_required or not place):
            arguments[name] = in_order[place]
        elif is_required:
            sys.exit(f"nothing is known to give as its {name}. There are: {', '.join({**named, **aliases})}")
    if not parameters:
        sys.exit("it has no parameter, so nothing can be given to it")
    if call["main_names"] and not arguments.keys() & call["main_names"]:
        arguments[parameters[0].name] = in_order[0]
    return arguments


def plain(value: Any) -> Any:
    """What JSON cannot hold, as something that it can."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    return value.tolist() if hasattr(value, "tolist") else str(value)


async def finished(value: Any) -> Any:
    if inspect.isasyncgen(value):
        return "".join([str(piece) async for piece in value])
    return await value


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_bytes())
    function = load(job["function"])
    loop = asyncio.new_event_loop()  # one for all calls, since a client that is made on import keeps to its first
    with Path(sys.argv[2]).open("w", encoding="utf-8") as results:
        for call in job["calls"]:
            arguments = bound(function, call)
            result: dict[str, Any] = {"began": time.time(), "used": list(arguments)}
            try:
                value = function(**arguments)
                if inspect.isawaitable(value) or inspect.isasyncgen(value):
                    value = loop.run_until_complete(finished(value))
                result["value"] = "".join(map(str, value)) if isinstance(value, Iterator) else value
            except AssertionError as error:
                result |= {"error": str(error) or traceback.format_exc(-1), "is_assertion": True}
            except Exception:
                result["error"] = traceback.format_exc(-2)
            results.write(json.dumps(result | {"ended": time.time()}, default=plain) + "\n")
            results.flush()


if __name__ == "__main__":
    main()
