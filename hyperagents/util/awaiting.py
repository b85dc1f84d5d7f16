"""Calling functions that may be async, from threads that are not."""

from __future__ import annotations

import asyncio
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import Any


def blocking(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, made to wait for its result if that has to be awaited."""

    async def awaited(result: Awaitable[Any]) -> Any:
        return await result

    def call(*arguments: Any) -> Any:
        result = function(*arguments)
        if inspect.isawaitable(result):
            return asyncio.run_coroutine_threadsafe(awaited(result), _loop()).result()
        return result

    return call


_STARTING = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    """One loop for all calls, since an async client keeps to its first. A notebook's own is busy with our caller."""
    with _STARTING:
        return _started_loop()


@functools.cache
def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
